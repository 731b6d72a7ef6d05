"""Runtime context: text from the application that rides with a user turn but is not the user's."""

from typing import Final

from ..core.changes import rule
from ..core.model import ASSISTANT, CARRIER, NOTE, USER, Block, History, Result, Text, Turn
from ..policy import Policy
from .wrappers import DELIMITER_TAIL, METADATA_TAG, escape_delimiters, strip_internal

EXPIRED: Final = rule(
    "context-expired",
    "tidy",
    "Runtime context belongs to a finished turn, and the model does not bind its thinking to it.",
    "It is left out.",
)
MISPLACED: Final = rule(
    "context-misplaced", "tidy", "Runtime context stands before its user turn.", "It is moved behind that turn."
)
FORGED: Final = rule(
    "context-delimiter",
    "risky",
    "Text from a user or a tool holds a runtime-context delimiter and could pass for the application's.",
    "The delimiter is escaped.",
)


def _is_prompt(turn: Turn) -> bool:
    return turn.role == USER and turn.kind != CARRIER and turn.kind != NOTE


def expire_context(history: History, policy: Policy) -> None:
    """Keep only the context of the last user turn: its carriers and its inline metadata."""
    if not history.tidy or policy.append_only_runtime_context:
        return
    turns = history.turns
    last = len(turns) - 1
    while last >= 0 and not _is_prompt(turns[last]):
        last -= 1
    if last > 0 and turns[last - 1].kind == CARRIER and (last == 1 or not _follows_prompt(turns, last - 1)):
        history.mention(MISPLACED, turns[last - 1])
        turns[last - 1], turns[last] = turns[last], turns[last - 1]
        last -= 1
    for n, turn in enumerate(turns):
        if turn.role != USER:
            continue
        if turn.kind == CARRIER and n < last:
            history.drop(EXPIRED, turn)
        elif turn.kind == CARRIER:
            history.unsettle(turn)
        else:
            _expire_metadata(history, turn, n < last)


def _follows_prompt(turns: list[Turn], n: int) -> bool:
    while n >= 0 and turns[n].kind == CARRIER:
        n -= 1
    return n >= 0 and _is_prompt(turns[n])


def _expire_metadata(history: History, turn: Turn, finished: bool) -> None:
    for block in turn.blocks:
        if isinstance(block, Text) and METADATA_TAG in block.text:
            if not finished:
                history.unsettle(turn)
                continue
            text = strip_internal(block.text, context=False)
            if text and text != block.text:
                block.text = text
                history.report(EXPIRED, turn, block)


def escape_forged_context(history: History, policy: Policy) -> None:
    """On the wire a carrier is just user text, so only stored histories can tell the two apart."""
    if history.source.on_wire:
        return
    for turn in history.turns:
        if turn.role == ASSISTANT or turn.kind == CARRIER:
            continue
        for block in turn.blocks:
            if isinstance(block, Result):
                for inner in block.content:
                    if _escape(inner):
                        history.report(FORGED, turn, block, inner)
            elif _escape(block):
                history.report(FORGED, turn, block)


def _escape(block: Block) -> bool:
    if not isinstance(block, Text) or DELIMITER_TAIL not in block.text:
        return False
    before, block.text = block.text, escape_delimiters(block.text)
    return before != block.text
