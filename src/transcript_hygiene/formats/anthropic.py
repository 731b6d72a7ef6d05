"""Anthropic's Messages API."""

from typing import Any, Final

from ..core.model import (
    ASSISTANT,
    SYSTEM,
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
from ..core.values import (
    Json,
    as_data,
    as_dict,
    as_id,
    as_list,
    as_text,
    dicts,
    present,
    to_base64,
    to_bytes,
    to_json,
    without,
)
from ..policy import Policy
from . import anthropic_rules
from .base import Reply, Settings, is_pdf, on_web, text_of, type_by_name
from .blocks import BlockFormat

DEFAULT_LIMIT: Final = 4096  # the API demands one, and every Claude allows this much
_OWN_BLOCKS: Final = frozenset(
    {"tool_use", "tool_result", "redacted_thinking", "server_tool_use", "mcp_tool_use", "compaction", "search_result"}
)
_STOPS: Final = {"max_tokens": "length", "model_context_window_exceeded": "length", "tool_use": "toolUse"}


def _shown_text(raw: Json) -> str:
    """The words in a block that other formats lack."""
    kind = raw.get("type")
    if kind == "compaction":
        return as_text(raw.get("content"))
    if kind == "tool_reference":
        return f"[Tool: {as_text(raw.get('tool_name'))}]"
    if kind == "search_result" or kind == "document":
        parts = dicts(raw.get("content") or as_dict(raw.get("source")).get("content"))
        lines = [as_text(raw.get("title")), as_text(raw.get("source")), *[as_text(part.get("text")) for part in parts]]
        return "\n".join([line for line in lines if line])
    return as_text(raw.get("text"))


def _read_media(kind: str, raw: Json) -> Block:
    source = as_dict(raw.get("source"))
    how = source.get("type")
    if how == "content":
        return Opaque("anthropic", _shown_text(raw))
    media = Media(kind, as_text(source.get("media_type")))
    media.name = as_text(raw.get("title"))
    if how == "text":
        media.data = as_text(source.get("data")).encode()
    elif how == "url":
        media.url = as_text(source.get("url"))
        media.media_type = type_by_name(media.url, "application/pdf" if kind == "document" else "")
    elif how != "file":
        media.data = as_data(source.get("data"))
    return media


def _source(media: Media) -> Json:
    if media.url:
        return {"type": "url", "url": media.url}
    if media.media_type.startswith("text/"):
        return {"type": "text", "media_type": "text/plain", "data": to_bytes(media.data).decode(errors="replace")}
    return {"type": "base64", "media_type": media.media_type, "data": to_base64(media.data)}


class Anthropic(BlockFormat):
    name = "anthropic"
    takes_strings = True
    system_keys: tuple[str, ...] = ("system",)
    body_keys: tuple[str, ...] = ("system", "anthropic_version", "stop_sequences", "output_config", "thread")
    annotations: tuple[str, ...] = ("cache_control", "citations")
    replayed: tuple[str, ...] = ("citations", "caller")

    def recognises(self, message: Json) -> bool:
        for block in dicts(message.get("content")):
            kind = as_text(block.get("type"))
            if kind in _OWN_BLOCKS or (kind == "thinking" and "signature" in block):
                return True
            if (kind == "image" or kind == "document") and "source" in block:
                return True
        return False

    def carries(self, block: Block) -> bool:
        if not isinstance(block, Media):
            return block.native is None
        if block.kind == "image" or is_pdf(block):
            return block.data is not None or on_web(block)
        return block.media_type.startswith("text/") and bool(block.data)

    def read_extras(self, history: History, turn: Turn, message: Json) -> None:
        if (
            history.given is not history.messages and "usage" in history.given[turn.index]
        ):  # a whole response object was put in the list
            turn.raw = {"role": message.get("role"), "content": message.get("content")}
        turn.may_be_empty = turn.role == SYSTEM and "output_config" in message

    def read(self, history: History, start: int) -> None:
        super().read(history, start)
        if history.turns and history.turns[-1].role == ASSISTANT:
            history.turns[-1].may_be_empty = True

    def read_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        kind = as_text(raw.get("type"))
        if kind == "text":
            return text_of(history, raw)
        if kind == "tool_use":
            return Call(as_id(raw.get("id")), as_text(raw.get("name")), raw.get("input"))
        if kind == "tool_result":
            return self._read_result(history, raw, turn)
        if kind == "thinking":
            return Reasoning(as_text(raw.get("thinking")), as_text(raw.get("signature")))
        if kind == "redacted_thinking":
            hidden = Reasoning("", as_text(raw.get("data")))
            hidden.redacted = True
            return hidden
        if kind == "image" or kind == "document":
            return _read_media(kind, raw)
        other = Opaque(self.name, _shown_text(raw))
        other.resumable = True
        if kind == "server_tool_use" or kind == "mcp_tool_use":
            other.opens = as_id(raw.get("id")) or "?"
        elif kind.endswith("_tool_result"):
            other.closes = as_id(raw.get("tool_use_id")) or "?"
        return other

    def read_inner_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        kind = as_text(raw.get("type"))
        if kind == "text":
            return text_of(history, raw)
        if kind == "image" or kind == "document":
            return _read_media(kind, raw)
        return Opaque(self.name, _shown_text(raw)) if kind else None

    def _read_result(self, history: History, raw: Json, turn: Turn) -> Result:
        result = Result(as_id(raw.get("tool_use_id")), [])
        result.is_error = raw.get("is_error") is True
        if raw.get("status") == "running":
            result.interim = not history.converting
            result.stand_in = history.converting
        content = raw.get("content")
        if isinstance(content, str):
            if content:
                result.content.append(Text(content))
        elif isinstance(content, list):
            self.read_inner(history, result, content, turn)
        elif content is not None:
            result.content.append(Data(content))
            result.reshaped = True
            history.malformed.append(result)
        return result

    def write_block(self, history: History, block: Block) -> Json:
        if isinstance(block, Opaque):
            return as_dict(block.raw)
        own = self.own(history, block)
        written: Json
        if isinstance(block, Text):
            written = {"type": "text", "text": block.text}
        elif isinstance(block, Call):
            written = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
        elif isinstance(block, Result):
            written = self._write_result(history, block, own)
        elif isinstance(block, Reasoning):
            if block.redacted:
                written = {"type": "redacted_thinking", "data": block.signature}
            else:
                written = {"type": "thinking", "thinking": block.text, "signature": block.signature}
        elif isinstance(block, Media):
            written = {"type": block.kind}
            if block.url or block.data is not None:
                written["source"] = _source(block)
            if block.name and block.kind == "document":
                written["title"] = block.name
        else:
            return {"type": "text", "text": to_json(block.value if isinstance(block, Data) else None)}
        return {**own, **written} if own else written

    def _write_result(self, history: History, result: Result, own: Json) -> Json:
        written: Json = {"type": "tool_result", "tool_use_id": result.id}
        if result.reshaped or not own:
            content = result.content
            if len(content) == 1 and isinstance(content[0], Text) and (history.converting or content[0].raw is None):
                written["content"] = content[0].text
            else:
                written["content"] = self.write_blocks(history, content)
        if result.is_error:
            written["is_error"] = True
        return written

    def read_settings(self, body: Json) -> Settings:
        settings = Settings(body.get("max_tokens"))
        settings.leave(
            body, "", "model", "messages", "system", "tools", "tool_choice", "max_tokens", "anthropic_version"
        )
        settings.system = [Text(as_text(block.get("text"))) for block in _system_blocks(body)]
        for n, block in enumerate(_system_blocks(body)):
            settings.leave(block, f"system.{n}", "type", "text")
        for n, tool in enumerate(dicts(body.get("tools"))):
            if "input_schema" in tool:
                settings.add_tool(tool, tool["input_schema"], f"tools.{n}", "input_schema")
            else:
                settings.left.append(f"tools.{n}")
        choice = as_dict(body.get("tool_choice"))
        settings.choice = as_text(choice.get("type")).replace("any", "required")
        settings.chosen = as_text(choice.get("name"))
        settings.leave(choice, "tool_choice", "type", "name")
        return settings

    def write_settings(self, settings: Settings, policy: Policy) -> Json:
        body: Json = {"model": policy.model, "max_tokens": settings.limit or DEFAULT_LIMIT}
        if settings.tools:
            body["tools"] = [
                present({"name": t.name, "description": t.description, "input_schema": t.schema})
                for t in settings.tools
            ]
        if settings.choice:
            body["tool_choice"] = present({"type": settings.choice.replace("required", "any"), "name": settings.chosen})
        return body

    def with_system(self, history: History, blocks: list[Block]) -> Json:
        system: list[Any] = [*_system_blocks(history.envelope), *self.write_blocks(history, blocks)]
        return {
            **history.envelope,
            "system": system[0]["text"] if len(system) == 1 and len(system[0]) == 2 and "text" in system[0] else system,
        }

    def facts(self, body: Json) -> Facts:
        return Facts(
            thinking=as_text(as_dict(body.get("thinking")).get("type")),
            tools=frozenset([as_text(tool.get("name")) for tool in dicts(body.get("tools"))]),
            held="thread" if as_dict(body.get("thread")).get("type") == "continue" else "",
            any_ending=bool(body.get("compaction")),
        )

    def read_reply(self, response: Json) -> Reply | None:
        if (
            response.get("type") != "message"
            or "usage" not in response
            or ("stop_reason" not in response and "model" not in response)
        ):
            return None
        message = {"role": ASSISTANT, "content": as_list(response.get("content"))}
        stop = _STOPS.get(as_text(response.get("stop_reason")), "stop")
        return Reply([message], as_text(response.get("model")), stop, as_dict(response.get("usage")))

    def prepare(self, history: History, policy: Policy) -> None:
        anthropic_rules.prepare(history, policy)

    def finish(self, history: History, policy: Policy) -> None:
        anthropic_rules.fix_cache_markers(history, policy)
        if anthropic_rules.lacks_required_thinking(history, policy, "thinking"):
            history.envelope = without(history.envelope, "thinking")


def _system_blocks(body: Json) -> list[Json]:
    system = body.get("system")
    return [{"type": "text", "text": system}] if isinstance(system, str) and system else dicts(system)
