"""Blocks that only one format understands, and calls of the provider's built-in tools."""

from typing import Final

from ..core.changes import rule
from ..core.model import TOOL, USER, Block, History, Opaque, Result, Text, Turn
from ..policy import Policy

NOT_CARRIED: Final = rule(
    "not-carried",
    "refused",
    "The target's format has no place for this block, field or setting.",
    "It is left out; any text that it shows is kept.",
)
SERVER_CALL_UNANSWERED: Final = rule(
    "server-call-unanswered",
    "refused",
    "A call of a built-in tool has no result, and the conversation has moved on.",
    "The call is removed.",
    r"was found without a corresponding `\w+_tool_result` block",
    r"server_tool_use\.id: String should match",
)
SERVER_RESULT_ORPHAN: Final = rule(
    "server-result-orphan",
    "refused",
    "The result of a built-in tool has no call.",
    "It is removed.",
    r"unexpected `tool_use_id` found in `\w+_tool_result`",
)


def drop_foreign_blocks(history: History, policy: Policy) -> None:
    if not (history.has_opaque and history.converting and history.output.on_wire):
        return
    for turn in history.turns:
        turn.blocks = _carried(history, turn, None, turn.blocks)
        for block in turn.blocks:
            if isinstance(block, Result):
                block.content = _carried(history, turn, block, block.content)


def _carried(history: History, turn: Turn, holder: Result | None, blocks: list[Block]) -> list[Block]:
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, Opaque) and block.format != history.output.name:
            history.report(NOT_CARRIED, turn, holder or block, block if holder else None)
            if block.text and (holder or turn.role != TOOL):
                kept.append(Text(block.text).at(None, block.index, block.field, block.slot))
        else:
            kept.append(block)
    return kept


def pair_server_calls(history: History, policy: Policy) -> None:
    if not history.has_opaque:
        return
    waiting: dict[str, tuple[int, Opaque]] = {}
    called: set[str] = set()
    last_prompt = -1
    unseen = history.bare and not history.converting  # the server may hold the first call
    for n, turn in enumerate(history.turns):
        if turn.role == USER:
            last_prompt = n
        for block in turn.blocks:
            if not isinstance(block, Opaque):
                continue
            if block.opens:
                called.add(block.opens)
                waiting[block.opens] = (n, block)
            elif block.closes in called:
                waiting.pop(block.closes, None)
            elif block.closes and not history.facts.held and not (unseen and turn.role == TOOL and not called):
                history.drop(SERVER_RESULT_ORPHAN, turn, block)
    for n, call in waiting.values():
        if n < last_prompt:
            history.drop(SERVER_CALL_UNANSWERED, history.turns[n], call)
        else:
            history.unsettle(history.turns[n])
