"""The order of turns: the first turn, alternation and the last turn."""

from typing import Final

from ..core.changes import Rule, rule
from ..core.findings import NO_MESSAGE
from ..core.model import ASSISTANT, SYSTEM, TOOL, USER, History, Opaque, Reasoning, Text, Turn, said
from ..policy import Policy

FIRST_NOT_USER: Final = rule(
    "first-not-user",
    "refused",
    "The history does not start with the user.",
    "A short user turn is put first.",
    r"conversation must start with a user (or system )?message",
    r"function call turn comes immediately after a user turn",
    r"No user query found in messages",
)
NOT_ALTERNATING: Final = rule(
    "roles-not-alternating",
    "refused",
    "Two turns of one role are neighbours.",
    "They are merged.",
    r"must alternate",
    r"Cannot have 2 or more assistant messages at the end",
)
USER_AFTER_TOOL: Final = rule(
    "user-after-tool",
    "risky",
    "User content directly follows tool results.",
    "A short assistant turn is put between them.",
    r"Unexpected role 'user' after role 'tool'",
    r"Conversation blocks and tool result blocks cannot be provided in the same turn",
)
RESULT_MIXED: Final = rule(
    "result-mixed-content",
    "refused",
    "Other content follows the results in the last message.",
    "It gets a message of its own.",
)
PREFILL: Final = rule(
    "prefill-unsupported",
    "refused",
    "The history ends with the assistant, and the model takes no prefill.",
    "A short user turn is added; under tidy, a prefill that no model wrote is removed instead.",
    r"does not support assistant message prefill",
    r"Requests ending with a model turn are not supported",
    r"Expected last role User or Tool",
)
PREFILL_SPACE: Final = rule(
    "prefill-trailing-whitespace",
    "refused",
    "The prefill ends in whitespace.",
    "It is trimmed.",
    r"final assistant content cannot end with trailing whitespace",
)
FILLER_RESTORED: Final = rule(
    "prefill-filler",
    "risky",
    "Thinking was signed over the user turn that was added after the reply before it.",
    "That turn is added again.",
)

OPENER: Final = "(The conversation starts here.)"
GO_ON: Final = "(Please continue.)"
BRIDGE: Final = "(Tool results received.)"


def strip_prefill(history: History, policy: Policy) -> None:
    if not history.tidy:
        return
    for turn in reversed(history.turns):
        by_hand = turn.origin is None and history.origin is None and not turn.stop
        plain = all(isinstance(block, Text) and not (block.signature or block.item_id) for block in turn.blocks)
        if not (by_hand and plain and _is_refused_prefill(history, policy, turn)):
            return
        history.drop(PREFILL, turn)


def _is_refused_prefill(history: History, policy: Policy, turn: Turn) -> bool:
    if turn.role != ASSISTANT or history.facts.any_ending:
        return False
    if policy.prefill == "flagged":
        return not turn.continues
    last = turn.blocks[-1] if turn.blocks else None
    if last is None or (isinstance(last, Opaque) and last.resumable):
        return False
    return policy.prefill == "refused" or (policy.prefill == "unless-thinking" and history.facts.thinking == "enabled")


def open_with_user(history: History, policy: Policy) -> None:
    if history.earlier.turns or history.facts.held:
        return
    turns = history.turns
    at = 0
    while at < len(turns) and turns[at].role == SYSTEM:
        at += 1
    if at < len(turns) and turns[at].role != ASSISTANT:
        return
    if at == len(turns):
        needed = not turns or policy.needs_user_turn or policy.first_turn == "user"
        wanted = False
    else:
        first = turns[at].blocks[0] if turns[at].blocks else None
        if isinstance(first, Opaque) and first.resumable:
            return
        needed = policy.first_turn == "user" or (policy.first_turn == "not-call" and _opens_with_call(turns, at))
        if policy.needs_user_turn and not any(turn.role == USER for turn in turns):
            history.unsettle(turns[at])
            needed = True
        wanted = history.tidy and policy.apply_google_turn_ordering
    if (needed or wanted) and (turns or history.output.on_wire):
        opener = said(USER, OPENER)
        _mention_before(history, FIRST_NOT_USER, turns[at] if at < len(turns) else opener, needed)
        turns.insert(at, opener)


def _mention_before(history: History, why: Rule, turn: Turn, needed: bool = True) -> None:
    """For a turn that we add before this one."""
    history.mention(why, turn, None, needed).position = max(turn.index - 1, NO_MESSAGE)


def _opens_with_call(turns: list[Turn], at: int) -> bool:
    for turn in turns[at:]:
        if turn.role != ASSISTANT or turn.has_calls():
            return turn.role == ASSISTANT
    return False


def separate_turns(history: History, policy: Policy) -> None:
    """Add the short turns that some targets need between two others."""
    bridges, fillers = policy.refuses_user_after_tool, policy.prefix_bound and history.has_reasoning
    if not (bridges or fillers):
        return
    out: list[Turn] = []
    calling = False  # nothing may come between a call and its result
    for turn in history.turns:
        previous = out[-1] if out else turn
        if bridges and turn.role == USER and previous.role == TOOL:
            history.report(USER_AFTER_TOOL, turn)
            out.append(said(ASSISTANT, BRIDGE))
        elif fillers and not calling and previous is not turn and _was_signed_over_filler(previous, turn):
            _mention_before(history, FILLER_RESTORED, turn)
            out.append(said(USER, GO_ON))
        calling = turn.role == ASSISTANT and (calling or turn.has_calls())
        out.append(turn)
    history.turns = out


def _was_signed_over_filler(previous: Turn, turn: Turn) -> bool:
    if not (previous.role == turn.role == ASSISTANT and previous.blocks and turn.blocks):
        return False
    return isinstance(previous.blocks[-1], Text) and isinstance(turn.blocks[0], Reasoning)


def merge_neighbours(history: History, policy: Policy) -> None:
    alternation = policy.alternation
    strict = alternation == "strict"
    tidy_replies = history.tidy and (policy.validate_gemini_turns or policy.validate_anthropic_turns)
    # Merging would change a turn that later thinking is bound to.
    tidy_prompts = history.tidy and policy.validate_anthropic_turns and not policy.append_only_runtime_context
    if alternation == "free" and not tidy_replies and policy.prefill != "single":
        return
    turns = history.turns
    pressed = _replies_to_merge(turns, policy)
    joins_results = history.output.joins_turns and (strict or tidy_prompts)
    kept: Turn | None = None
    for turn in turns:
        if kept is not None and kept.role == turn.role and turn.role != SYSTEM and _can_merge(history, kept, turn):
            if turn.role == ASSISTANT:
                needed = strict or turn in pressed
                wanted = tidy_replies
            else:
                needed = strict and (turn.role == USER or (history.output.joins_turns and not history.converting))
                wanted = tidy_prompts and turn.role == USER
            if needed or wanted:
                kept.absorb(turn)
                history.drop(NOT_ALTERNATING, turn, needed=needed)
                continue
        if joins_results and kept is not None and kept.role == TOOL and turn.role == USER and not turn.joins:
            turn.joins = True
            if not history.converting:
                history.report(NOT_ALTERNATING, turn, needed=strict)
        kept = turn


def _replies_to_merge(turns: list[Turn], policy: Policy) -> set[Turn]:
    """The assistant turns that may not follow another: those at the end, or those that lead up to a call."""
    before_call = policy.alternation == "before-call"
    found: set[Turn] = set()
    pressing = policy.prefill == "single"
    for n in range(len(turns) - 1, 0, -1):
        turn = turns[n]
        if turn.role != ASSISTANT or turns[n - 1].role != ASSISTANT:
            if not before_call:
                break
            pressing = False
        elif pressing or (before_call and turn.has_calls()):
            pressing = True
            found.add(turn)
    return found


def _can_merge(history: History, turn: Turn, later: Turn) -> bool:
    """A stored message has one author and one outcome, so unlike ones stay apart until they reach the wire."""
    if history.output.on_wire:
        return True
    return not (turn.kind or later.kind or turn.failed() or later.failed()) and turn.origin == later.origin


def end_with_user(history: History, policy: Policy) -> None:
    turns = history.turns
    if not turns:
        return
    last = turns[-1]
    if _is_refused_prefill(history, policy, last) and history.output.on_wire:
        history.mention(PREFILL, last)
        turns.append(said(USER, GO_ON))
    elif last.role == ASSISTANT and policy.trims_prefill and not history.facts.any_ending:
        _trim_prefill(history, last)
    elif policy.results_end_alone and last.joins and len(turns) > 1 and _trails_results(last, turns[-2]):
        last.joins = False
        history.report(RESULT_MIXED, last)


def _trails_results(rest: Turn, results: Turn) -> bool:
    """A message that is written again has its results first, wherever they stood."""
    if results.role != TOOL or not (rest.blocks and results.blocks):
        return False
    rewritten = rest.edited or results.edited or any(block.edited for block in results.blocks)
    return rewritten or rest.blocks[-1].slot > results.blocks[-1].slot


def _trim_prefill(history: History, turn: Turn) -> None:
    for block in reversed(turn.blocks):
        if not isinstance(block, Text) or not block.text[-1:].isspace():
            return
        block.text = block.text.rstrip()
        if block.text:
            history.report(PREFILL_SPACE, turn, block)
            return
        history.drop(PREFILL_SPACE, turn, block)
