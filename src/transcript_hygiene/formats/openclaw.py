"""The message shape of OpenClaw and pi, which our store also uses."""

import re
from typing import Any, Final

from ..core.changes import rule
from ..core.model import (
    ASSISTANT,
    CARRIER,
    NOTE,
    SYSTEM,
    TOOL,
    USER,
    Block,
    Call,
    History,
    Opaque,
    Origin,
    Reasoning,
    Result,
    Text,
    Turn,
)
from ..core.values import Json, as_count, as_dict, as_id, as_text, dicts, patched, present, without
from ..policy import Policy
from ..policy.target import API_ALIASES
from . import usage
from .base import (
    ROLES,
    WRONG_ROLE,
    Format,
    Settings,
    content_list,
    drained,
    mend_role,
    message_at,
    read_provenance,
    report_malformed,
    stray_block,
)
from .openclaw_blocks import NAME, call_id, read_block, write_block
from .private import PRIVATE_FIELD, without_private

EXCLUDED: Final = rule("message-excluded", "tidy", "The message is flagged as not for the model.", "It is left out.")
DETAILS: Final = rule(
    "result-details", "tidy", "A result has details that are for the application alone.", "They are removed."
)
USAGE: Final = rule(
    "usage-incomplete",
    "tidy",
    "Usage is incomplete, or counts a context from before compaction.",
    "It is filled in or zeroed.",
)

CARRIER_TYPE: Final = "openclaw.runtime-context"
PIECE: Final = "pieceOfReply"
OWN_ROLES: Final = frozenset(
    {"toolResult", "custom", "hookMessage", "compactionSummary", "branchSummary", "bashExecution"}
)
_STAND_IN_FLAG: Final = "openclawSyntheticMissingToolResult"
_RESULT_ID_KEYS: Final = ("toolUseId", "tool_call_id", "tool_use_id", "callId", "call_id")
_API_NAMES: Final = {api: alias for alias, api in reversed(API_ALIASES.items())} | {
    "bedrock": "bedrock-converse-stream"
}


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


class OpenClaw(Format):
    name = NAME
    on_wire = False
    body_keys: tuple[str, ...] = ("systemPrompt",)

    def recognises(self, message: Json) -> bool:
        if as_text(message.get("role")) in OWN_ROLES or "stopReason" in message or "__openclaw" in message:
            return True
        for block in dicts(message.get("content")):
            if (
                block.get("type") == "toolCall"
                or "thinkingSignature" in block
                or ("mimeType" in block and "type" in block)
            ):
                return True
        return False

    def carries(self, block: Block) -> bool:
        return True

    def shows_media_in(self, role: str) -> bool:
        return True

    def read(self, history: History, start: int) -> None:
        origin: Origin | None = None
        summary: Turn | None = None
        for index in range(start, len(history.messages)):
            message = message_at(history, index)
            if message is None:
                continue
            role = as_text(message.get("role"))
            turn = Turn(role, [], message, index)
            if role == "toolResult":
                self._read_result(history, turn, message)
            elif role == ASSISTANT:
                origin = _read_origin(message, origin)
                self._read_reply(history, turn, message, origin)
            elif message.get("excludeFromContext"):
                history.report(EXCLUDED, turn)
                continue
            else:
                self._read_prompt(history, turn, message)
                summary = turn if role == "compactionSummary" else summary
            if history.malformed:
                report_malformed(history, turn)
            if role == ASSISTANT and _continues_reply(history, turn):
                history.turns[-1].blocks += turn.blocks
            elif turn.role:
                history.turns.append(turn)
        if summary is not None:
            _mark_stale(history, summary)

    def _read_content(self, history: History, turn: Turn, content: object, blocks: list[Block]) -> None:
        if isinstance(content, str):
            blocks.append(Text(content).at(None, turn.index, "content"))
            return
        for slot, raw in enumerate(
            content if isinstance(content, list) else content_list(history, turn, content, "content")
        ):
            if not isinstance(raw, dict):
                text = stray_block(history, turn, raw, turn.index, "content", slot)
                blocks += [text] if text else []
                continue
            block = read_block(history, raw, turn.origin)
            if block.native is not None and history.output.on_wire:
                block.native = without_private(block.native)
            block.at(raw if block.raw is None else block.raw, turn.index, "content", slot)
            if turn.role != ASSISTANT and isinstance(block, (Call, Reasoning)):
                history.report(WRONG_ROLE, turn, block)
            else:
                blocks.append(block)

    def _read_reply(self, history: History, turn: Turn, message: Json, origin: Origin | None) -> None:
        turn.role = ASSISTANT  # equal already, but the rules compare our own constant faster
        turn.origin = origin
        turn.stop = as_text(message.get("stopReason"))
        turn.unbilled = turn.stop == "stop" and usage.is_zero(message.get("usage"))
        self._read_content(history, turn, message.get("content"), turn.blocks)
        turn.may_be_empty = not history.output.on_wire and "providerReplay" in message

    def _read_result(self, history: History, turn: Turn, message: Json) -> None:
        turn.role = TOOL
        id = as_id(message.get("toolCallId")) or _aliased_result_id(message)
        result = Result(id.partition("|")[0] if "|" in id else id, [])
        result.name = as_text(message.get("toolName"))
        result.is_error = message.get("isError") is True
        details = message.get("details")
        result.stand_in = isinstance(details, dict) and details.get(_STAND_IN_FLAG) is True
        turn.blocks.append(result.at(message, turn.index))
        self._read_content(history, turn, message.get("content"), result.content)
        result.edited = result.reshaped = turn.edited or bool(history.malformed)

    def _read_prompt(self, history: History, turn: Turn, message: Json) -> None:
        role = turn.role
        if role in OWN_ROLES:
            turn.role = USER
            turn.kind = CARRIER if message.get("customType") == CARRIER_TYPE else NOTE
            if role != "custom" and role != "hookMessage":
                shown = Text(rendered(message)) if history.output.on_wire else Opaque(NAME)
                turn.blocks.append(shown.at(None, turn.index))
                return
        elif role != USER and role != SYSTEM:
            mend_role(history, turn, role)
            if role.strip().lower() not in ROLES:  # an application's own kind of message, not for the model
                turn.role = ""
                return
        self._read_content(history, turn, message.get("content"), turn.blocks)
        read_provenance(turn, message)
        if not history.output.on_wire and as_dict(message.get("__openclaw")).get("media"):
            turn.may_be_empty = True

    def finish(self, history: History, policy: Policy) -> None:
        if history.converting or not history.tidy:
            return
        for turn in history.turns:
            if turn.role == ASSISTANT and turn.raw is not None:
                _complete_usage(history, turn, turn.raw)
            for block in turn.blocks:
                raw = block.raw
                if isinstance(block, Result) and isinstance(raw, dict) and "details" in raw:
                    if not (block.stand_in and list(raw["details"]) == [_STAND_IN_FLAG]):
                        block.raw = without(raw, "details")
                        history.report(DETAILS, turn, block)
                elif isinstance(block, Call) and isinstance(raw, dict) and len(raw) > 4 and "partialJson" in raw:
                    history.report(PRIVATE_FIELD, turn, block, needed=False)

    def write(self, history: History, policy: Policy, turns: list[Turn]) -> list[Any]:
        messages: list[Any] = []
        item_ids: dict[Block, str] = {}  # a result repeats both halves of its call's id
        for turn in drained(turns):
            if turn.role == TOOL:
                for block in turn.blocks:
                    messages.append(self._write_result(history, block, item_ids.get(block, "") if item_ids else ""))
                continue
            for call in turn.blocks:
                if isinstance(call, Call) and call.result is not None:
                    call.result.edited = call.result.edited or call.edited
                    if call.item_id:
                        item_ids[call.result] = call.item_id
            if turn.raw is not None and not (history.converting or turn.edited):
                messages.append(turn.raw if turn.usage is None else patched(turn.raw, "usage", turn.usage))
            else:
                messages.append(self._write_message(history, turn))
        return messages

    def _write_message(self, history: History, turn: Turn) -> Json:
        own = None if history.converting else turn.raw
        if own is not None and turn.kind == NOTE and "content" not in own:
            return own
        message = _new_message(history, turn) if own is None else own.copy()
        if turn.kind != NOTE and turn.kind != CARRIER:
            message["role"] = turn.role
        if turn.usage is not None:
            message["usage"] = turn.usage
        message["content"] = [write_block(history, block) for block in turn.blocks]
        return message

    def _write_result(self, history: History, result: Block, item_id: str) -> Any:
        if not isinstance(result, Result):  # a built-in tool's output
            return {"role": USER, "content": [write_block(history, result)]}
        if not (history.converting or result.edited or result.raw is None):
            return result.raw
        fresh = history.converting or result.raw is None
        message: Json = {"role": "toolResult"} if fresh else as_dict(result.raw).copy()
        message["toolCallId"] = call_id(result.id, item_id)
        message["toolName"] = result.name
        message["isError"] = result.is_error
        if result.reshaped or not isinstance(message.get("content"), list):
            message["content"] = [write_block(history, inner) for inner in result.content]
        return message

    def read_settings(self, body: Json) -> Settings:
        """pi's context. Any other key of the body is taken to be in the target's format already."""
        settings = Settings()
        prompts = [key for key in ("systemPrompt", "system") if isinstance(body.get(key), str)]
        settings.system = [Text(body[key]) for key in prompts]
        for n, tool in enumerate(dicts(body.get("tools"))):
            if "parameters" in tool and "type" not in tool:
                settings.add_tool(tool, tool["parameters"], f"tools.{n}", "parameters")
        settings.passed = without(body, self.key, *prompts, *(["tools"] if settings.tools else []))
        return settings

    def write_settings(self, settings: Settings, policy: Policy) -> Json:
        settings.left += [*(["tool_choice"] if settings.choice else []), *(["max_tokens"] if settings.limit else [])]
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema} for tool in settings.tools
        ]
        return {"tools": tools} if tools else {}


def _aliased_result_id(message: Json) -> str:
    return next((as_id(message[key]) for key in _RESULT_ID_KEYS if message.get(key)), "")


def _complete_usage(history: History, turn: Turn, raw: Json) -> None:
    given = raw.get("usage")
    complete = usage.normalised(None if turn.stale and not usage.is_zero(given) else given)
    if complete is not given:
        turn.usage = complete
        history.mention(USAGE, turn)


def _new_message(history: History, turn: Turn) -> Json:
    message = present({"role": turn.role, "provenance": turn.provenance})
    if turn.role == ASSISTANT and turn.raw is not None:
        origin = history.origin or Origin("", "", "")
        api = _API_NAMES.get(history.source.name, history.source.name)
        message.update(present({"api": api, "provider": origin.provider, "model": origin.model}))
    if turn.role == ASSISTANT and history.tidy:
        message["usage"] = usage.normalised(None)
    return message


def _continues_reply(history: History, turn: Turn) -> bool:
    """Responses items that were stored one by one are still one reply."""
    if not (history.turns and history.turns[-1].role == ASSISTANT and history.output.on_wire):
        return False
    last = history.turns[-1]
    return PIECE in as_dict(turn.raw) and PIECE in as_dict(last.raw) and last.origin == turn.origin


def _read_origin(message: Json, previous: Origin | None) -> Origin | None:
    provider, model, api = as_text(message.get("provider")), as_text(message.get("model")), as_text(message.get("api"))
    api = API_ALIASES.get(api, api)
    if previous is not None and previous.model == model and previous.provider == provider and previous.api == api:
        return previous
    return Origin(provider, model, api) if provider or model or api else None


def _mark_stale(history: History, summary: Turn) -> None:
    """Kept turns follow the summary but are older. We count them (`keptMessages`); OpenClaw compares times."""
    fields = as_dict(summary.raw)
    kept, time = as_count(fields.get("keptMessages")), fields.get("timestamp")
    if summary.index or not isinstance(kept, int):
        history.unsettled = 0
    if isinstance(kept, int) and not history.output.on_wire:
        summary.raw = without(fields, "keptMessages")
    for turn in history.turns:
        written = as_dict(turn.raw).get("timestamp")
        if isinstance(kept, int):
            turn.stale = turn.index <= summary.index + kept
        elif isinstance(time, (int, float)) and isinstance(written, (int, float)):
            turn.stale = written < time
        else:
            turn.stale = turn.index < summary.index
