"""OpenAI's Chat Completions, and the dialects of the hosts that copy it."""

from typing import Any, Final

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
from ..core.values import Json, as_data, as_dict, as_id, as_list, as_text, dicts, present, to_base64, to_json, without
from ..policy import Policy
from . import chat_rules
from .base import (
    MALFORMED,
    ROLE_INVALID,
    WRONG_ROLE,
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
    type_by_name,
)
from .openai_parts import arguments_text, only_text, read_tools, system_role, tool_names, write_tools

_TEXT_FIELDS: Final = ("reasoning_content", "reasoning")
_SIGNED_FIELDS: Final = ("reasoning_details", "thinking_blocks")
_OWN_PARTS: Final = frozenset({"image_url", "input_audio", "file", "video_url", "document_url"})
_AUDIO_FORMATS: Final = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_STOPS: Final = {"length": "length", "model_length": "length", "tool_calls": "toolUse", "error": "error"}
_BEYOND_TEXT: Final = ("function_call", "audio", "refusal")


def _read_part(history: History, raw: Json) -> Block:
    kind = as_text(raw.get("type"))
    if kind == "text":
        return text_of(history, raw)
    value = raw.get(kind)
    spec = as_dict(value)
    if kind.endswith("_url"):
        media = media_from_url(kind.removesuffix("_url"), as_text(value) or as_text(spec.get("url")))
        media.detail = as_text(spec.get("detail"))
        return media if media.kind in ("image", "video", "audio", "document") else Opaque("openai-chat")
    if kind == "input_audio":
        media = Media("audio", type_by_name(as_text(spec.get("format"))))
        media.data = as_data(spec.get("data") or value)
        return media
    if kind == "file":
        media = media_from_url("document", as_text(spec.get("file_data")))
        media.name = as_text(spec.get("filename"))
        return media
    if kind == "thinking":
        text = as_text(value) or "".join([as_text(part.get("text")) for part in dicts(value)])
        thought = Reasoning(text)
        thought.native = {"openai-chat": {"part": raw}}
        return thought
    return Opaque("openai-chat", as_text(raw.get("refusal")) or as_text(raw.get("text")))


def _read_call(raw: Json) -> Call:
    spec = raw.get("function")
    if isinstance(spec, dict):
        call = Call(as_id(raw.get("id")), as_text(spec.get("name")), spec.get("arguments"))
    else:
        spec = as_dict(raw.get("custom"))
        call = Call(as_id(raw.get("id")), as_text(spec.get("name")), spec.get("input"))
        call.freeform = bool(spec)
    if len(raw) > 3:
        call.signature = as_text(as_dict(as_dict(raw.get("extra_content")).get("google")).get("thought_signature"))
    return call


class Chat(Format):
    name = "openai-chat"
    reasoning_apart = True
    arguments_as_text = True
    body_keys: tuple[str, ...] = (
        "max_completion_tokens",
        "response_format",
        "stream_options",
        "reasoning_effort",
        "parallel_tool_calls",
        "n",
    )
    annotations: tuple[str, ...] = ("cache_control",)

    def recognises(self, message: Json) -> bool:
        if "type" in message or "parts" in message:
            return False
        role = message.get("role")
        if role == "tool" or role == "function" or "tool_calls" in message or "reasoning_content" in message:
            return True
        if "function_call" in message or "reasoning_details" in message or "prefix" in message:
            return True
        return any(as_text(part.get("type")) in _OWN_PARTS for part in dicts(message.get("content")))

    def carries(self, block: Block) -> bool:
        if not isinstance(block, Media):
            return self.name in block.native if block.native is not None else not block.signature
        if block.kind == "image":
            return block.data is not None or on_web(block)
        return bool(block.data) and (is_pdf(block) or block.media_type in _AUDIO_FORMATS)

    def read(self, history: History, start: int) -> None:
        turns = history.turns
        for index in range(start, len(history.messages)):
            message = message_at(history, index)
            if message is None:
                continue
            role = as_text(message.get("role"))
            turn = Turn(role, [], message, index)
            if (
                role == TOOL
                or (role == "function" and history.converting)
                or (role != USER and role != ASSISTANT and role.lower() == TOOL)
            ):
                self._read_result(history, turn, message)
            else:
                self._read_message(history, turn, message)
            if history.malformed:
                report_malformed(history, turn)
            turns.append(turn)

    def _read_content(self, history: History, turn: Turn, content: object, blocks: list[Block]) -> None:
        if isinstance(content, str):
            if content:
                blocks.append(Text(content).at(None, turn.index, "content"))
            return
        if content is None:
            return
        if not isinstance(content, list):
            content = content_list(history, turn, content, "content")
            history.report(MALFORMED, turn)
        for slot, raw in enumerate(content):
            if isinstance(raw, dict):
                blocks.append(_read_part(history, raw).at(raw, turn.index, "content", slot))
            elif (text := stray_block(history, turn, raw, turn.index, "content", slot)) is not None:
                blocks.append(text)

    def _read_result(self, history: History, turn: Turn, message: Json) -> None:
        result = Result(as_id(message.get("tool_call_id")), [])
        turn.blocks.append(result.at(message, turn.index))
        if turn.role != TOOL and not history.converting:
            history.report(ROLE_INVALID, turn, result)
        turn.role = TOOL
        content = message.get("content")
        if isinstance(content, str):
            result.content.append(Text(content))
        elif isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
            self._read_content(history, turn, content, result.content)
            result.reshaped = result.edited = result.edited or bool(history.malformed)
        else:
            result.content += [] if content is None else [Data(content)]
            result.reshaped = True
            history.report(MALFORMED, turn, result)
        result.name = as_text(message.get("name"))

    def _read_message(self, history: History, turn: Turn, message: Json) -> None:
        role = turn.role
        if role == "developer":
            turn.role = SYSTEM
        elif role == "function":  # the result of a legacy function_call
            turn.role = TOOL
            turn.blocks.append(Opaque(self.name).at(message, turn.index))
            return
        elif role != USER and role != ASSISTANT and role != SYSTEM:
            mend_role(history, turn, role)
        calls = message.get("tool_calls")
        if len(message) > 1 + ("content" in message) + (calls is not None):
            self._read_extras(history, turn, message)
        self._read_content(history, turn, message.get("content"), turn.blocks)
        if calls is None:
            return
        if not isinstance(calls, list):
            calls = [calls]
            history.report(MALFORMED, turn)
        for slot, raw in enumerate(calls):
            if isinstance(raw, dict):
                turn.blocks.append(_read_call(raw).at(raw, turn.index, "tool_calls", slot))
            else:
                history.report(MALFORMED, turn)
        if turn.role != ASSISTANT and turn.has_calls():
            turn.role = ASSISTANT
            history.report(WRONG_ROLE, turn)

    def _read_extras(self, history: History, turn: Turn, message: Json) -> None:
        if turn.role != ASSISTANT:
            return
        turn.continues = bool(message.get("prefix"))
        for field in _TEXT_FIELDS:
            if isinstance(message.get(field), str):
                turn.blocks.append(Reasoning(message[field]).at(None, turn.index, field))
        for field in _SIGNED_FIELDS:
            if message.get(field):
                signed = Reasoning("", to_json(message[field]))
                signed.native = {self.name: {field: message[field]}}
                turn.blocks.append(signed.at(None, turn.index, field))
        legacy = as_dict(message.get("function_call"))
        if not history.converting:
            turn.blocks += [Opaque(self.name).at({}, turn.index, field) for field in _BEYOND_TEXT if message.get(field)]
            return
        words = as_text(message.get("refusal")) or as_text(as_dict(message.get("audio")).get("transcript"))
        if words:
            turn.blocks.append(Text(words).at(None, turn.index))
        if legacy:
            call = Call("", as_text(legacy.get("name")), legacy.get("arguments"))
            turn.blocks.append(call.at(None, turn.index, "function_call"))

    def prepare(self, history: History, policy: Policy) -> None:
        chat_rules.prepare(history, policy)

    def finish(self, history: History, policy: Policy) -> None:
        chat_rules.finish(history, policy)

    def write(self, history: History, policy: Policy, turns: list[Turn]) -> list[Any]:
        messages: list[Any] = []
        for turn in drained(turns):
            if turn.role == TOOL:
                for block in turn.blocks:
                    messages.append(self._write_result(history, policy, block))
            elif turn.edited or history.converting or turn.raw is None:
                messages.append(self._write_message(history, policy, turn))
            else:
                messages.append(turn.raw)
        return messages

    def _write_result(self, history: History, policy: Policy, result: Block) -> Any:
        if not isinstance(result, Result) or not (history.converting or result.edited or result.raw is None):
            return result.raw
        own = self.own(history, result)
        if not own:
            return {"role": TOOL, "tool_call_id": result.id, "content": result.text()}
        message = {**own, "role": TOOL, "tool_call_id": result.id}
        if result.reshaped:
            plain = not any(isinstance(inner.raw, dict) for inner in result.content)
            message["content"] = (
                result.text() if plain else [self._write_part(history, policy, inner) for inner in result.content]
            )
        if own.get("name"):
            message["name"] = result.name
        return message

    def _write_message(self, history: History, policy: Policy, turn: Turn) -> Json:
        role = turn.role
        own = turn.raw if turn.raw is not None and not history.converting else None
        if role == SYSTEM:
            role = system_role(own or {}, policy)
        message: Json = {"role": role} if own is None else {**_without_blocks(own, turn), "role": role}
        parts: list[Block] = []
        calls: list[Json] = []
        for block in turn.blocks:
            if isinstance(block, Call):
                calls.append(self._write_call(history, block))
            elif isinstance(block, Reasoning) and not chat_rules.is_part(block):
                _write_reasoning(history, policy, block, message)
            elif not (isinstance(block, Opaque) and block.field in _BEYOND_TEXT):
                parts.append(block)
        if parts:
            plain = only_text(parts) and (history.converting or all(part.raw is None for part in parts))
            message["content"] = (
                joined_text(parts) if plain else [self._write_part(history, policy, part) for part in parts]
            )
        elif own is None or own.get("content") or not calls:
            message["content"] = None if calls else ""
        if calls:
            message["tool_calls"] = calls
        return message

    def _write_call(self, history: History, call: Call) -> Json:
        own = self.own(history, call)
        if own and not call.edited:
            return own
        if call.freeform and own:
            written = {**own, "id": call.id, "custom": {**own["custom"], "name": call.name}}
        else:
            arguments = to_json({"input": call.arguments}) if call.freeform else arguments_text(call)
            written = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
            if own:
                written = {**own, **written, "function": {**as_dict(own.get("function")), **written["function"]}}
        if call.signature:
            written["extra_content"] = {"google": {"thought_signature": call.signature}}
        elif own and "google" in as_dict(own.get("extra_content")):
            del written["extra_content"]
        return written

    def _write_part(self, history: History, policy: Policy, block: Block) -> Any:
        own = self.own(history, block)
        if isinstance(block, Text):
            return {**own, "type": "text", "text": block.text}
        if isinstance(block, Reasoning):
            return as_dict(as_dict(block.native).get(self.name)).get("part")
        if not isinstance(block, Media) or (own and (block.kind != "image" or not block.edited)):
            return block.raw
        if block.kind == "image":
            detail = block.detail if block.detail in ("low", "high", "auto") else ""
            spec = {**present({"detail": detail}), **as_dict(own.get("image_url")), "url": media_url(block)}
            return {**own, "type": "image_url", "image_url": spec}
        if block.kind == "audio":
            return {
                "type": "input_audio",
                "input_audio": {"data": to_base64(block.data), "format": _AUDIO_FORMATS[block.media_type]},
            }
        if policy.documents_as_urls:
            return {"type": "document_url", "document_url": media_url(block)}
        return {"type": "file", "file": {"filename": block.name or "document.pdf", "file_data": media_url(block)}}

    def read_settings(self, body: Json) -> Settings:
        settings = Settings(body.get("max_completion_tokens") or body.get("max_tokens"))
        settings.leave(body, "", "model", "messages", "tools", "tool_choice", "max_tokens", "max_completion_tokens")
        read_tools(settings, body)
        return settings

    def write_settings(self, settings: Settings, policy: Policy) -> Json:
        return present(
            {"model": policy.model, policy.output_limit_key: settings.limit, **write_tools(settings, nested=True)}
        )

    def facts(self, body: Json) -> Facts:
        thinking = as_text(as_dict(body.get("thinking") or as_dict(body.get("extra_body")).get("thinking")).get("type"))
        reasoning = as_dict(body.get("reasoning"))
        if (
            body.get("reasoning_effort") == "none"
            or reasoning.get("enabled") is False
            or reasoning.get("effort") == "none"
        ):
            thinking = "disabled"
        elif not thinking and (reasoning or body.get("reasoning_effort")):
            thinking = "enabled"
        return Facts(thinking=thinking, tools=tool_names(body))

    def read_reply(self, response: Json) -> Reply | None:
        if "choices" not in response:
            return None
        first = as_dict(next(iter(as_list(response["choices"])), None))
        message = {**as_dict(first.get("message")), "role": ASSISTANT}
        stop = _STOPS.get(as_text(first.get("finish_reason")), "stop")
        return Reply([message], as_text(response.get("model")), stop, as_dict(response.get("usage")))


def _without_blocks(own: Json, turn: Turn) -> Json:
    """A message's keys that the turn's blocks will not write again."""
    gone = [key for key in (*_TEXT_FIELDS, *_SIGNED_FIELDS) if own.get(key) is not None]
    if own.get("tool_calls") is not None:
        gone.append("tool_calls")
    if own.get("prefix") and not turn.continues:
        gone.append("prefix")
    return without(own, *gone)


def _write_reasoning(history: History, policy: Policy, block: Reasoning, message: Json) -> None:
    if block.native is not None:
        message.update(as_dict(block.native.get("openai-chat")))
        return
    field = block.field if block.field in _TEXT_FIELDS and not history.converting else policy.reasoning_field
    message[field] = as_text(message.get(field)) + block.text
