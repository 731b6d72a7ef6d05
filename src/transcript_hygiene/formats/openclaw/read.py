"""Reads OpenClaw's messages."""

import re
from typing import Final

from ...core.dialect import DIALECTS
from ...core.history import History
from ...core.model import (
    ASSISTANT,
    CARRIER,
    NOTE,
    SYSTEM,
    TOOL,
    USER,
    Block,
    Call,
    Data,
    Opaque,
    Origin,
    Reasoning,
    Result,
    Text,
    Turn,
)
from ...core.rule import Example, rule
from ...core.values import Json, as_count, as_dict, as_id, as_text, dicts, without
from .. import usage
from ..private import without_private
from ..reading import MALFORMED, ROLES, WRONG_ROLE, content_list, mend_role, message_at, read_provenance, stray_block
from .read_blocks import NAME as NAME
from .read_blocks import is_json_value, read_block

EXCLUDED: Final = rule(
    "message-excluded",
    "tidy",
    "The message is flagged as not for the model.",
    "It is left out.",
    example=Example(
        "openai/gpt-4.1",
        """
    - {"role": "bashExecution", "command": "cat notes", "excludeFromContext": true}
      {"role": "user", "content": "Hi"}
    """,
    ),
)

CARRIER_TYPE: Final = "openclaw.runtime-context"
PIECE: Final = "pieceOfReply"
OWN_ROLES: Final = frozenset(
    {"toolResult", "custom", "hookMessage", "compactionSummary", "branchSummary", "bashExecution"}
)
STAND_IN_FLAG: Final = "openclawSyntheticMissingToolResult"
_RESULT_ID_KEYS: Final = ("toolUseId", "tool_call_id", "tool_use_id", "callId", "call_id")


def recognises(message: Json) -> bool:
    if as_text(message.get("role")) in OWN_ROLES or "stopReason" in message or "__openclaw" in message:
        return True
    for block in dicts(message.get("content")):
        if block.get("type") == "toolCall" or "thinkingSignature" in block or ("mimeType" in block and "type" in block):
            return True
    return False


def is_unbilled(turn: Turn) -> bool:
    return usage.is_zero(as_dict(turn.raw).get("usage"))


def read(history: History, start: int, end: int) -> None:
    mark_compacted(history, read_messages(history, start, end))


def read_messages(history: History, start: int, end: int) -> int:
    """Returns the index of the last summary of a compaction among them, or -1."""
    origin: Origin | None = None
    summary = -1
    for index in range(start, end):
        message = message_at(history, index)
        if message is None:
            continue
        role = as_text(message.get("role"))
        turn = Turn(role, [], message, index)
        if role == "toolResult":
            _read_result(history, turn, message)
        elif role == ASSISTANT:
            origin = read_origin(message, origin)
            _read_reply(history, turn, message, origin)
        elif message.get("excludeFromContext"):
            history.omit(EXCLUDED, history.where(turn), index)
            continue
        else:
            _read_prompt(history, turn, message)
            summary = index if role == "compactionSummary" else summary
        if "speaker" in message:
            turn.speaker = as_text(message["speaker"])
        if role == ASSISTANT and _continues_reply(history, turn):
            history.turns[-1].blocks += turn.blocks
        elif turn.role:
            history.turns.append(turn)
    return summary


def _read_content(history: History, turn: Turn, content: object, blocks: list[Block]) -> None:
    if isinstance(content, str):
        blocks.append(Text(content).at(None, turn.index, "content"))
        return
    for slot, raw in enumerate(
        content if isinstance(content, list) else content_list(history, turn, content, "content")
    ):
        if not isinstance(raw, dict):
            text = stray_block(history, turn, raw, "content", slot)
            blocks += [text] if text else []
            continue
        block = read_block(history, raw, turn.origin)
        if block.native is not None and history.on_wire:
            block.native = without_private(block.native)
        block.at(raw if block.raw is None else block.raw, turn.index, "content", slot)
        if turn.role != ASSISTANT and isinstance(block, (Call, Reasoning)):
            history.rewrite(WRONG_ROLE, turn, at=block)
        else:
            blocks.append(block)


def _read_reply(history: History, turn: Turn, message: Json, origin: Origin | None) -> None:
    turn.role = ASSISTANT  # equal already, but the rules compare our own constant faster
    turn.origin = origin
    turn.stop = as_text(message.get("stopReason"))
    _read_content(history, turn, message.get("content"), turn.blocks)
    turn.may_be_empty = not history.on_wire and "providerReplay" in message


def _read_result(history: History, turn: Turn, message: Json) -> None:
    turn.role = TOOL
    id = as_id(message.get("toolCallId")) or _aliased_result_id(message)
    result = Result(id.partition("|")[0] if "|" in id else id, [])
    result.name = as_text(message.get("toolName"))
    result.is_error = message.get("isError") is True
    details = message.get("details")
    result.stand_in = isinstance(details, dict) and details.get(STAND_IN_FLAG) is True
    content = message.get("content")
    if is_json_value(content):
        result.content.append(Data(content))
        if not history.converting:
            history.rewrite(MALFORMED, turn)
    else:
        _read_content(history, turn, content, result.content)
    change = turn.change
    turn.blocks.append(result.at(message, turn.index))
    if change is not None:  # the message is written from its result
        history.rewrite(change, result)


def _read_prompt(history: History, turn: Turn, message: Json) -> None:
    role = turn.role
    if role in OWN_ROLES:
        turn.role = USER
        turn.kind = CARRIER if message.get("customType") == CARRIER_TYPE else NOTE
        if role != "custom" and role != "hookMessage":
            shown = Text(rendered(message)) if history.on_wire else Opaque(NAME)
            turn.blocks.append(shown.at(None, turn.index))
            return
    elif role != USER and role != SYSTEM:
        mend_role(history, turn, role)
        if role.strip().lower() not in ROLES:  # an application's own kind of message, not for the model
            turn.role = ""
            return
    _read_content(history, turn, message.get("content"), turn.blocks)
    read_provenance(turn, message)
    if not history.on_wire and as_dict(message.get("__openclaw")).get("media"):
        turn.may_be_empty = True


def rendered(message: Json) -> str:
    """How a summary or a shell run reads to the model. Its text cannot close the wrapper around it."""
    role = message.get("role")
    if role == "bashExecution":
        body = f"$ {as_text(message.get('command'))}\n{as_text(message.get('output'))}"
        fence = "`" * max([3, *[len(run) + 1 for run in re.findall("`+", body)]])
        ending = (
            "It was cancelled."
            if message.get("cancelled")
            else f"Exit code: {as_id(message.get('exitCode')) or 'unknown'}."
        )
        return f"The user ran a shell command:\n{fence}\n{body}\n{fence}\n{ending}" + (
            " The output is cut short." if message.get("truncated") else ""
        )
    what = "the conversation so far" if role == "compactionSummary" else "a branch that the conversation has left"
    summary = re.sub(r"(?i)<(?=\s*+/?\s*+summary)", "&lt;", as_text(message.get("summary")))
    return f"A summary of {what}:\n<summary>\n{summary}\n</summary>"


def _aliased_result_id(message: Json) -> str:
    return next((as_id(message[key]) for key in _RESULT_ID_KEYS if message.get(key)), "")


def _continues_reply(history: History, turn: Turn) -> bool:
    """Responses items that were stored one by one are still one reply."""
    if not (history.turns and history.turns[-1].role == ASSISTANT and history.on_wire):
        return False
    last = history.turns[-1]
    return PIECE in as_dict(turn.raw) and PIECE in as_dict(last.raw) and last.origin == turn.origin


def read_origin(message: Json, previous: Origin | None) -> Origin | None:
    provider, model, api = as_text(message.get("provider")), as_text(message.get("model")), as_text(message.get("api"))
    api = DIALECTS[api].name if api in DIALECTS else api
    alias = as_text(message.get("requestedModel"))
    if (
        previous is not None
        and previous.model == model
        and previous.provider == provider
        and previous.api == api
        and previous.alias == alias
    ):
        return previous
    return Origin(provider, model, api, alias) if provider or model or api else None


def _leading_summary(history: History) -> int:
    """The index of a summary that only a system prompt precedes, or -1."""
    for index, message in enumerate(history.messages):
        fields = as_dict(message)
        if fields.get("role") != SYSTEM and fields.get("role") != "developer":
            return index if fields.get("role") == "compactionSummary" and not fields.get("excludeFromContext") else -1
    return -1


def mark_compacted(history: History, summary: int) -> None:
    """Kept turns follow the summary but are older. We count them (`keptMessages`); OpenClaw compares times."""
    leading = _leading_summary(history)  # a replay may have sealed it
    summary = max(summary, leading if leading < history.past.start else -1)
    if summary < 0:
        return
    fields = as_dict(history.messages[summary])
    kept, time = as_count(fields.get("keptMessages")), fields.get("timestamp")
    if summary != leading or kept is None:
        history.past.need_everything()
    shown_at = history.shown_at
    for turn in history.turns:
        written = as_dict(turn.raw).get("timestamp")
        if kept is not None:
            turn.before_compaction = (
                shown_at[turn.index] - shown_at[summary] if shown_at else turn.index - summary
            ) <= kept
            if turn.index == summary and not history.on_wire:
                turn.raw = without(fields, "keptMessages")
        elif isinstance(time, (int, float)) and isinstance(written, (int, float)):
            turn.before_compaction = written < time
        else:
            turn.before_compaction = turn.index < summary
