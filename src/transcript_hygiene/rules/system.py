"""Where system messages may stand."""

from typing import Final

from ..core.changes import rule
from ..core.model import ASSISTANT, SYSTEM, TOOL, USER, Block, History, Opaque, Text, Turn
from ..policy import Policy

SYSTEM_POSITION: Final = rule(
    "system-position",
    "refused",
    "A system message stands where the target takes none.",
    "Leading ones become the system prompt; a later one is moved, or becomes labelled user text.",
    r"role 'system' (is not supported|must precede)",
    r"Unexpected role .{0,2}system",
    r"does not support '(system|developer)' with this model",
    r"System message must be at the beginning",
    r"System role not supported",
    r"Only user, assistant and tool roles are supported, got system",
)
SYSTEM_LABEL: Final = "[System note]"


def place_system_turns(history: History, policy: Policy) -> None:
    turns = history.turns
    if not (history.output.on_wire and any(turn.role == SYSTEM for turn in turns)):
        return
    position = policy.system_position
    leading = 0
    while leading < len(turns) and turns[leading].role == SYSTEM and position != "nowhere" and not history.facts.held:
        leading += 1
    out = _place_leading(history, position, turns[:leading])
    deferred: list[Turn] = []
    overtaken = 0
    for turn in turns[leading:]:
        if turn.role != SYSTEM or _only_configures(turn):
            if turn.role == ASSISTANT and deferred:
                _settle_deferred(history, out, deferred)
                overtaken = 0
            elif deferred and turn.role != SYSTEM:
                for waiting in deferred[overtaken:]:
                    history.report(SYSTEM_POSITION, waiting)
                overtaken = len(deferred)
            out.append(turn)
        elif position == "after-user":
            deferred.append(turn)
        else:
            after_reply = bool(out) and (out[-1].role == ASSISTANT or out[-1].role == TOOL)
            if position != "anywhere" and (position != "not-after-reply" or after_reply):
                _make_user_text(history, turn)
            out.append(turn)
    _settle_deferred(history, out, deferred)
    history.turns = out


def _only_configures(turn: Turn) -> bool:
    return turn.may_be_empty and not turn.blocks


def _place_leading(history: History, position: str, leading: list[Turn]) -> list[Turn]:
    if history.output.system_apart:
        for turn in leading:
            if not (history.converting or _only_configures(turn)):
                history.report(SYSTEM_POSITION, turn)
        history.system = [turn for turn in leading if turn.blocks]
        return [turn for turn in leading if _only_configures(turn)]
    if position == "first":
        for turn in leading[1:]:
            leading[0].absorb(turn)
            history.report(SYSTEM_POSITION, turn)
        return leading[:1]
    return leading


def _settle_deferred(history: History, out: list[Turn], deferred: list[Turn]) -> None:
    """Such system turns are valid just before a reply or at the end, if they follow the user or a built-in tool."""
    before = next((turn for turn in reversed(out) if turn.role != SYSTEM), None)
    if before is not None and before.role == ASSISTANT:
        last = before.blocks[-1] if before.blocks else None
        valid = isinstance(last, Opaque) and bool(last.closes)
    else:
        valid = before is not None or bool(history.facts.held)
    for turn in deferred:
        if not valid:
            _make_user_text(history, turn)
        out.append(turn)
    deferred.clear()


def _make_user_text(history: History, turn: Turn) -> None:
    history.report(SYSTEM_POSITION, turn)
    turn.role = USER
    label: Block = Text(SYSTEM_LABEL)
    turn.blocks = [label, *[block for block in turn.blocks if not isinstance(block, Opaque)]]
