"""OpenAI's Responses API. The items of one reply are read as one turn."""

from typing import Any, Final

from ..core.errors import InputError
from ..core.model import (
    ASSISTANT,
    SYSTEM,
    TOOL,
    USER,
    Block,
    Call,
    Data,
    Facts,
    History,
    Media,
    Opaque,
    Reasoning,
    Result,
    Text,
    Turn,
)
from ..core.values import Json, as_dict, as_id, as_list, as_text, dicts, present, to_json, without
from ..policy import Policy
from . import responses_rules
from .base import (
    MALFORMED,
    Format,
    Reply,
    Settings,
    content_list,
    drained,
    is_pdf,
    joined_text,
    media_from_url,
    media_url,
    mend_role,
    message_at,
    on_web,
    report_malformed,
    stray_block,
    text_of,
)
from .openai_parts import arguments_text, only_text, read_tools, system_role, write_tools

NAME: Final = "openai-responses"
_OWN_PARTS: Final = frozenset({"input_text", "output_text", "input_image", "input_file"})
_OWN_ITEMS: Final = ("_call", "_output", "reasoning", "item_reference", "compaction")
# Built-in tools that the client runs. Their outputs have shapes of their own, so no stand-in can be made.
_CLIENT_RUN: Final = frozenset({"computer_call", "apply_patch_call"})
_FROM_CLIENT: Final = frozenset(
    {
        "mcp_approval_response",
        "compaction_trigger",
        "additional_tools",
        "configuration_update",
        "reasoning_deadline",
        "current_time_reminder",
    }
)


def _read_part(history: History, raw: Json) -> Block:
    kind = as_text(raw.get("type"))
    if kind == "input_text" or kind == "output_text" or kind == "text":
        return text_of(history, raw)
    if kind == "input_image":
        media = media_from_url("image", as_text(raw.get("image_url")))
        media.detail = as_text(raw.get("detail"))
        return media
    if kind == "input_file":
        media = media_from_url("document", as_text(raw.get("file_data") or raw.get("file_url")))
        media.name = as_text(raw.get("filename"))
        return media
    return Opaque(NAME, as_text(raw.get("refusal")) or as_text(raw.get("text")))


def read_reasoning_item(item: Json) -> Reasoning:
    texts = [as_text(part.get("text")) for part in dicts(item.get("summary")) + dicts(item.get("content"))]
    reasoning = Reasoning("\n\n".join(texts), as_text(item.get("encrypted_content")) or as_text(item.get("id")))
    reasoning.item_id = as_text(item.get("id"))
    reasoning.native = {NAME: item}
    return reasoning


class Responses(Format):
    name = NAME
    key = "input"
    result_field = "output"
    arguments_as_text = True
    may_start_with_results = True
    annotations: tuple[str, ...] = ("annotations", "namespace")
    replayed: tuple[str, ...] = ("namespace", "caller")

    def recognises(self, message: Json) -> bool:
        kind = as_text(message.get("type"))
        if kind.endswith(_OWN_ITEMS) or (kind == "message" and "usage" not in message):
            return True
        return any(as_text(part.get("type")) in _OWN_PARTS for part in dicts(message.get("content")))

    def carries(self, block: Block) -> bool:
        if not isinstance(block, Media):
            return block.native is not None and NAME in block.native
        return (block.kind == "image" or is_pdf(block)) and (block.data is not None or on_web(block))

    def messages_of(self, body: Json) -> list[Any]:
        given = body.get(self.key)
        return (
            [{"role": USER, "content": given}]
            if isinstance(given, str)
            else []
            if given is None
            else super().messages_of(body)
        )

    def read(self, history: History, start: int) -> None:
        turns = history.turns
        built_in: set[str] = set()  # ids of calls that are not plain function calls
        for index in range(start, len(history.messages)):
            item = message_at(history, index)
            if item is None:
                continue
            kind = as_text(item.get("type"))
            turn = Turn(ASSISTANT, [], item, index)
            if kind == "message" or (not kind and "role" in item):
                self._read_message(history, turn, item)
            else:
                turn.blocks.append(self._read_item(history, turn, kind, item, built_in).at(item, index))
            if history.malformed:
                report_malformed(history, turn)
            last = turns[-1] if turns else turn
            if last is not turn and last.role == turn.role == ASSISTANT and last.blocks and turn.blocks:
                last.blocks += turn.blocks
                last.edited = last.edited or turn.edited
            else:
                turns.append(turn)

    def _read_message(self, history: History, turn: Turn, item: Json) -> None:
        role = as_text(item.get("role"))
        turn.role = SYSTEM if role == "developer" else role
        if turn.role != USER and turn.role != ASSISTANT and turn.role != SYSTEM:
            mend_role(history, turn, role)
        content = item.get("content")
        if isinstance(content, str):
            if content:
                turn.blocks.append(Text(content).at(None, turn.index, "content"))
        else:
            if not isinstance(content, list):
                content = content_list(history, turn, content, "content")
                history.report(MALFORMED, turn)
            for slot, raw in enumerate(content):
                if isinstance(raw, dict):
                    turn.blocks.append(_read_part(history, raw).at(raw, turn.index, "content", slot))
                elif (text := stray_block(history, turn, raw, turn.index, "content", slot)) is not None:
                    turn.blocks.append(text)
        for block in turn.blocks:
            block.edited = block.edited or turn.edited
            if turn.role == ASSISTANT:
                block.item_id = as_id(item.get("id"))
                if isinstance(block, Text):
                    block.phase = as_text(item.get("phase"))

    def _read_item(self, history: History, turn: Turn, kind: str, item: Json, built_in: set[str]) -> Block:
        call_id = as_id(item.get("call_id"))
        if kind == "function_call" or kind == "custom_tool_call":
            call = Call(
                call_id, as_text(item.get("name")), item.get("arguments" if kind == "function_call" else "input")
            )
            call.freeform = kind == "custom_tool_call"
            call.owes_result = not item.get("async")
            call.item_id = as_id(item.get("id"))
            return call
        if kind == "function_call_output" or kind == "custom_tool_call_output":
            turn.role = TOOL
            result = self._read_result(history, turn, call_id, item.get("output"))
            result.free = not history.converting and (call_id in built_in or item.get("call_id") is None)
            result.name = as_text(item.get("name"))
            return result
        if kind == "reasoning":
            return read_reasoning_item(item)
        if not kind and "id" not in item:
            raise InputError("the item has neither a type nor a role", history.where(turn))
        if kind in ("", "item_reference", "compaction") and history.facts.held == "":
            history.facts = history.facts._replace(held=history.where(turn))
        other = Opaque(NAME)
        other.item_id = as_id(item.get("id"))
        other.resumable = True
        if kind.endswith("_output") and kind != "tool_search_output" and kind != "program_output":
            turn.role = TOOL
            other.closes = call_id if kind.removesuffix("_output") in _CLIENT_RUN else ""
        elif kind in _FROM_CLIENT or (kind == "tool_search_output" and item.get("execution") == "client"):
            turn.role = TOOL
        elif call_id:
            built_in.add(call_id)
            other.opens = call_id if kind in _CLIENT_RUN else ""
        return other

    def _read_result(self, history: History, turn: Turn, call_id: str, output: object) -> Result:
        result = Result(call_id, [])
        if isinstance(output, str):
            result.content.append(Text(output))
        elif isinstance(output, list) and all(isinstance(part, dict) and "type" in part for part in output):
            result.content = [_read_part(history, raw).at(raw, turn.index, "", slot) for slot, raw in enumerate(output)]
        else:
            result.content += [] if output is None else [Data(output)]
            history.malformed.append(result)
        if history.malformed:
            history.malformed = [result]
            result.reshaped = True
        return result

    def prepare(self, history: History, policy: Policy) -> None:
        responses_rules.prepare(history, policy)

    def finish(self, history: History, policy: Policy) -> None:
        responses_rules.finish(history, policy)

    def write(self, history: History, policy: Policy, turns: list[Turn]) -> list[Any]:
        items: list[Any] = []
        freeform: set[str] = set()
        for turn in drained(turns):
            if not turn.blocks:
                items.append(self._write_message(history, policy, turn, []) if turn.edited else turn.raw)
            parts: list[Block] = []
            for block in turn.blocks:
                whole = _is_item(block)
                if parts and (whole or (turn.role == ASSISTANT and not _same_message(parts[-1], block))):
                    items.append(self._write_message(history, policy, turn, parts))
                    parts = []
                if whole:
                    items.append(self._write_item(history, policy, block, freeform))
                else:
                    parts.append(block)
            if parts:
                items.append(self._write_message(history, policy, turn, parts))
        return items

    def _write_item(self, history: History, policy: Policy, block: Block, freeform: set[str]) -> Any:
        if isinstance(block, Call) and block.freeform:
            freeform.add(block.id)
        if isinstance(block, Opaque) or not (history.converting or block.edited or block.raw is None):
            return block.raw
        own = self.own(history, block)
        if isinstance(block, Result):
            item = {"type": "custom_tool_call_output" if block.id in freeform else "function_call_output", **own}
            if block.id:
                item["call_id"] = block.id
            if block.reshaped or not own:
                rich = any(isinstance(inner, (Media, Opaque)) for inner in block.content)
                item["output"] = (
                    [self._write_part(history, inner, "input_text") for inner in block.content]
                    if rich
                    else block.text()
                )
            return item
        item = without(own, "id") if own else {}
        if isinstance(block, Call):
            item["type"] = "custom_tool_call" if block.freeform else "function_call"
            item["call_id"] = block.id
            item["name"] = block.name
            item["input" if block.freeform else "arguments"] = arguments_text(block)
            if not block.owes_result and policy.async_calls:
                item["async"] = True
        elif "summary" not in item:
            item["summary"] = []
        if block.item_id:
            item["id"] = block.item_id
        return item

    def _write_message(self, history: History, policy: Policy, turn: Turn, parts: list[Block]) -> Any:
        reply = turn.role == ASSISTANT
        own = {} if history.converting else _source_item(history, turn, parts)
        if own and (reply or not turn.edited) and _is_intact(own, parts):
            return own
        role = system_role(own, policy) if turn.role == SYSTEM else turn.role
        item_id = parts[0].item_id if reply and parts else ""
        message: Json = {**own, "role": role} if own else {"role": role}
        if reply:
            message.pop("id", None)
        if item_id:
            message.update({"type": "message", "id": item_id, "status": own.get("status") or "completed"})
        if only_text(parts) and not item_id and (history.converting or all(part.raw is None for part in parts)):
            message["content"] = joined_text(parts)
        else:
            message["content"] = [
                self._write_part(history, part, "output_text" if reply else "input_text") for part in parts
            ]
        if reply and parts and isinstance(parts[0], Text) and parts[0].phase:
            message["phase"] = parts[0].phase
        return message

    def _write_part(self, history: History, block: Block, text_type: str) -> Any:
        own = self.own(history, block)
        if isinstance(block, (Text, Data)):
            text = block.text if isinstance(block, Text) else to_json(block.value)
            if text_type == "output_text":
                return {"annotations": [], **own, "type": text_type, "text": text}
            return {**without(own, "annotations", "logprobs"), "type": text_type, "text": text}
        if not isinstance(block, Media) or (own and (block.kind != "image" or not block.edited)):
            return block.raw
        if block.kind == "image":
            return {"type": "input_image", "detail": block.detail or "auto", **own, "image_url": media_url(block)}
        if block.url:
            return {"type": "input_file", "file_url": block.url}
        return {"type": "input_file", "filename": block.name or "document.pdf", "file_data": media_url(block)}

    def read_settings(self, body: Json) -> Settings:
        settings = Settings(body.get("max_output_tokens"))
        settings.leave(body, "", "model", "input", "instructions", "tools", "tool_choice", "max_output_tokens")
        settings.system = [Text(as_text(body.get("instructions")))]
        read_tools(settings, body)
        return settings

    def write_settings(self, settings: Settings, policy: Policy) -> Json:
        return present(
            {"model": policy.model, "max_output_tokens": settings.limit, **write_tools(settings, nested=False)}
        )

    def facts(self, body: Json) -> Facts:
        held = next((key for key in ("previous_response_id", "conversation", "prompt") if body.get(key)), "")
        return Facts(stored=body.get("store") is not False, held=held)

    def read_reply(self, response: Json) -> Reply | None:
        if not isinstance(response.get("output"), list) or "call_id" in response:
            return None
        stop = {"incomplete": "length", "failed": "error", "cancelled": "aborted"}.get(
            as_text(response.get("status")), "stop"
        )
        return Reply(as_list(response["output"]), as_text(response.get("model")), stop, as_dict(response.get("usage")))


def _source_item(history: History, turn: Turn, parts: list[Block]) -> Json:
    """A reply spans several items, so there its parts say which one they came from."""
    if turn.role != ASSISTANT or not parts:
        return as_dict(turn.raw)
    return as_dict(history.messages[parts[0].index]) if parts[0].index >= 0 else {}


def _is_intact(item: Json, parts: list[Block]) -> bool:
    content = item.get("content")
    listed = isinstance(content, list)
    if len(parts) != (len(content) if isinstance(content, list) else 1):
        return False
    return not any(part.edited or part.index < 0 or (listed and part.raw is None) for part in parts)


def _is_item(block: Block) -> bool:
    """Is it an item of its own, rather than a part of a message?"""
    if isinstance(block, Opaque):
        return block.resumable  # set for items only
    return isinstance(block, (Call, Result, Reasoning))


def _same_message(block: Block, later: Block) -> bool:
    return later.index < 0 or (block.index == later.index and block.item_id == later.item_id)
