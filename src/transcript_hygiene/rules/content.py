"""Blank text, empty turns and empty results."""

from typing import Final

from ..core.changes import rule
from ..core.model import ASSISTANT, SYSTEM, TOOL, USER, History, Reasoning, Result, Text, Turn
from ..core.values import is_blank
from ..policy import Policy

TEXT_BLANK: Final = rule(
    "text-blank",
    "refused",
    "A text block is empty, or a message has no text but whitespace.",
    "The block is removed.",
    r"text content blocks must (be non-empty|contain non-whitespace)",
    r"text field in the ContentBlock object .{0,80}is blank",
    r"has an empty text parameter",
)
MESSAGE_EMPTY: Final = rule(
    "message-empty",
    "refused",
    "A message has no content.",
    "It is removed, or gets a placeholder where the turn is needed.",
    r"messages must have non-empty content",
    r"content field in the Message object .{0,80}is empty",
    r"contents\.parts must not be empty",
    r"with role '\w+' must not be empty",
    r"must have at least one content element",
    r"Assistant message must have (a string or a list of chunks|either content)",
)
RESULT_EMPTY: Final = rule(
    "result-empty",
    "refused",
    "A tool result has no content.",
    "It gets a short text that says so.",
    r"content cannot be empty if `is_error` is true",
    r"cannot be empty when status value is error",
)

EMPTY_MESSAGE: Final = "(empty message)"
NO_OUTPUT: Final = "(no output)"
REASONING_LEFT_OUT: Final = "[Reasoning left out.]"


def drop_blank_text(history: History, policy: Policy) -> None:
    if not (history.tidy or policy.refuses_blank_text or history.converting):
        return
    for turn in history.turns:
        has_words: bool | None = None
        for block in turn.blocks:
            # Gemini signs empty text.
            if isinstance(block, Text) and is_blank(block.text) and not block.signature:
                if has_words is None:
                    has_words = any(isinstance(other, Text) and not is_blank(other.text) for other in turn.blocks)
                needed = policy.refuses_blank_text and not (block.text and has_words)
                needed = needed or (history.converting and not block.text and not history.tidy)
                if needed or history.tidy:
                    history.drop(TEXT_BLANK, turn, block, needed=needed)


def fill_empty_results(history: History, policy: Policy) -> None:
    no_blanks = policy.refuses_blank_in_results
    errors_need_text = policy.refuses_blank_text
    if not (history.tidy or no_blanks or errors_need_text):
        return
    for turn in history.turns:
        if turn.role != TOOL:
            continue
        for result in turn.blocks:
            if not isinstance(result, Result):
                continue
            left = len(result.content)
            for inner in result.content:
                if isinstance(inner, Text) and is_blank(inner.text):
                    needed = no_blanks and not inner.text
                    if needed or history.tidy:
                        history.drop(TEXT_BLANK, turn, result, inner, needed)
                        left -= 1
            needed = errors_need_text and result.is_error
            if left == 0 and (needed or history.tidy or result.content):
                result.content.append(Text(NO_OUTPUT))
                result.reshaped = True
                history.report(RESULT_EMPTY, turn, result, needed=needed or not history.tidy)


def drop_empty_turns(history: History, policy: Policy) -> None:
    refused = policy.refuses_empty_messages or history.converting
    previous = ""
    blank_prompt: Turn | None = None
    reasoning_is_nothing = policy.refuses_empty_messages and history.output.reasoning_apart and history.has_reasoning
    for turn in history.turns:
        if reasoning_is_nothing and turn.blocks and all(isinstance(block, Reasoning) for block in turn.blocks):
            history.drop(MESSAGE_EMPTY, turn)
            continue
        if not turn.blocks and turn.lost_reasoning and history.tidy and policy.preserve_signatures:
            turn.blocks.append(Text(REASONING_LEFT_OUT))
        if turn.blocks or not (turn.edited or history.tidy or refused) or _may_stay_empty(history, turn):
            if turn.role != SYSTEM:
                previous = turn.role
                blank_prompt = None
            continue
        if turn.edited:
            history.discard(turn)
        else:
            history.drop(MESSAGE_EMPTY, turn, needed=refused)
        if turn.role == USER and previous != USER and previous != TOOL:
            blank_prompt = turn
    # The user did ask for a reply; without this turn the assistant's last words would become a prefill.
    if blank_prompt is not None:
        blank_prompt.dropped = False
        blank_prompt.blocks.append(Text(EMPTY_MESSAGE))


def _may_stay_empty(history: History, turn: Turn) -> bool:
    if not turn.may_be_empty or history.converting:
        return False
    return turn.role != ASSISTANT or not (history.output.on_wire and (history.tidy or turn.edited))
