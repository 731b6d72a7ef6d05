"""Writes OpenClaw's messages."""

from typing import Any

from ...core.history import History
from ...core.model import ASSISTANT, NOTE, TOOL, USER, Block, Call, Origin, Result, Turn
from ...core.values import Json, as_dict, as_text, present
from ...policy import Policy
from .. import usage
from ..writing import goes_as_it_came
from .write_blocks import call_id, write_block


def write(history: History, policy: Policy, turns: list[Turn]) -> list[Any]:
    messages: list[Any] = []
    owners: dict[Block, Call] = {}  # a result repeats both halves of its call's id
    for turn in turns:
        if turn.role == TOOL:
            for block in turn.blocks:
                messages.append(_write_result(history, block, owners.pop(block, None) if owners else None))
            continue
        for call in turn.blocks:
            if isinstance(call, Call) and call.result is not None and (call.item_id or call.edited):
                owners[call.result] = call
        messages.append(turn.raw if goes_as_it_came(history, turn) else _write_message(history, turn))
    return messages


def _write_message(history: History, turn: Turn) -> Json:
    given: Json | None = None if history.converting else turn.raw
    if given is not None and turn.kind == NOTE and "content" not in given:
        return given
    if given is not None and not turn.content_edited and (turn.kind or turn.role == as_text(given.get("role"))):
        return given
    message = _new_message(history, turn) if given is None else given.copy()
    if not turn.kind:
        message["role"] = turn.role
    message["content"] = [write_block(history, block) for block in turn.blocks]
    return message


def _write_result(history: History, result: Block, call: Call | None) -> Any:
    if not isinstance(result, Result):  # a built-in tool's output
        return {"role": USER, "content": [write_block(history, result)]}
    if goes_as_it_came(history, result) and not (call is not None and call.edited):
        return result.raw
    fresh = history.converting or result.raw is None
    message: Json = {"role": "toolResult"} if fresh else as_dict(result.raw).copy()
    message["toolCallId"] = call_id(result.id, call.item_id if call else "")
    message["toolName"] = result.name
    message["isError"] = result.is_error
    if result.content_edited or not isinstance(message.get("content"), list):
        message["content"] = [write_block(history, inner) for inner in result.content]
    return message


def _new_message(history: History, turn: Turn) -> Json:
    message = present({"role": turn.role, "speaker": turn.speaker, "provenance": turn.provenance})
    if turn.role == ASSISTANT and turn.raw is not None:
        origin = history.origin or Origin("", "", "")
        api = (*history.source.aliases, history.source.name)[0]
        message.update(present({"api": api, "provider": origin.provider, "model": origin.model}))
    if turn.role == ASSISTANT and history.tidy:
        message["usage"] = usage.normalised(None)
    return message
