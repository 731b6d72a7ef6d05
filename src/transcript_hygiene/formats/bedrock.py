"""Amazon Bedrock's Converse API. New media is raw bytes, as boto3 wants it."""

import re
from typing import Final

from ..core.changes import rule
from ..core.model import (
    ASSISTANT,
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
from ..core.values import (
    Json,
    as_data,
    as_dict,
    as_id,
    as_list,
    as_text,
    clone,
    dicts,
    present,
    to_base64,
    to_bytes,
    to_json,
    without,
)
from ..policy import Policy
from ..rules.media import attachments
from . import anthropic_rules
from .base import MALFORMED, NO_PARAMETERS, Reply, Settings, Tool, text_of, type_by_name
from .blocks import BlockFormat

TOOLS_MISSING: Final = rule(
    "tools-missing",
    "refused",
    "The history has tool calls, but the request declares no tools.",
    "One tool that does nothing is declared.",
    r"toolConfig field must be defined",
)
DOCUMENT_NAME: Final = rule(
    "document-name",
    "refused",
    "A document's name is missing, repeated, or has characters that Converse refuses.",
    "It is rewritten.",
    r"can't contain duplicate document names",
    r"document file name can only contain",
)
DOCUMENT_ALONE: Final = rule(
    "document-without-text",
    "refused",
    "A document has no text beside it.",
    "A short text is added.",
    r"text block must be included when using documents",
)

_UNUSED_TOOL: Final = Tool("no_tool", "No tool is available now. Never call this.", NO_PARAMETERS)
_OWN_BLOCKS: Final = frozenset(
    {"toolUse", "toolResult", "reasoningContent", "cachePoint", "guardContent", "citationsContent"}
)
_MEDIA_KINDS: Final = ("image", "document", "video", "audio")
_FORMATS: Final = {
    "application/pdf": "pdf", "text/plain": "txt", "text/csv": "csv", "text/html": "html", "text/markdown": "md",
    "application/msword": "doc", "application/vnd.ms-excel": "xls", "video/mp4": "mp4", "video/webm": "webm",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}  # fmt: skip
_TYPES: Final = {suffix: media_type for media_type, suffix in _FORMATS.items()}
_STOPS: Final = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "toolUse",
    "malformed_model_output": "error",
    "malformed_tool_use": "error",
}
_BAD_IN_NAME: Final = re.compile(r"[^\w\s()\[\]-]|\s\s")
_EXTRA: Final = "additionalModelRequestFields"


def _read_media(kind: str, spec: Json) -> Media:
    suffix, source = as_text(spec.get("format")), as_dict(spec.get("source"))
    media = Media(kind, f"image/{suffix}" if kind == "image" else _TYPES.get(suffix) or type_by_name(suffix))
    media.name = as_text(spec.get("name"))
    if source.get("s3Location"):
        media.url = as_text(as_dict(source["s3Location"]).get("uri"))
    elif "text" in source or "content" in source:
        media.media_type = "text/plain"
        media.data = "\n".join([as_text(part.get("text")) for part in [source, *dicts(source.get("content"))]]).encode()
    else:
        media.data = as_data(source.get("bytes"))
    return media


def _shown_text(raw: Json) -> str:
    guarded = as_text(as_dict(as_dict(raw.get("guardContent")).get("text")).get("text"))
    parts = dicts(as_dict(raw.get("citationsContent") or raw.get("searchResult")).get("content"))
    return guarded or "".join([as_text(part.get("text")) for part in parts])


class Bedrock(BlockFormat):
    name = "bedrock"
    model_key = "modelId"
    system_keys: tuple[str, ...] = ("system",)
    result_field = "toolResult.content"
    body_keys: tuple[str, ...] = ("modelId", "inferenceConfig", "toolConfig", _EXTRA)
    annotations: tuple[str, ...] = ("cachePoint",)

    def recognises(self, message: Json) -> bool:
        for block in dicts(message.get("content")):
            if "type" not in block and (
                "text" in block or any(key in _OWN_BLOCKS or key in _MEDIA_KINDS for key in block)
            ):
                return True
        return False

    def carries(self, block: Block) -> bool:
        if isinstance(block, Media):
            return block.data is not None and (block.kind == "image" or block.media_type in _FORMATS)
        return block.native is None

    def read_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        if raw.get("toolUse") is not None:
            use = as_dict(raw["toolUse"])
            if use.get("type") != "server_tool_use" or history.converting:
                return Call(as_id(use.get("toolUseId")), as_text(use.get("name")), use.get("input"))
            served = Opaque(self.name)
            served.opens = as_id(use.get("toolUseId"))
            return served
        if raw.get("toolResult") is not None:
            return self._read_result(history, as_dict(raw["toolResult"]), turn)
        if raw.get("reasoningContent") is not None:
            return self._read_reasoning(history, as_dict(raw["reasoningContent"]))
        if raw.get("cachePoint") is not None and turn.blocks and turn.blocks[-1].marker is None:
            turn.blocks[-1].marker = raw
            return None
        return self.read_inner_block(history, raw, turn) or Opaque(self.name)

    def read_inner_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        if raw.get("text") is not None:
            return text_of(history, raw)
        if raw.get("json") is not None:
            return Data(raw["json"])
        for kind in _MEDIA_KINDS:
            if raw.get(kind) is not None:
                return _read_media(kind, as_dict(raw[kind]))
        return text_of(history, raw) if "text" in raw else Opaque(self.name, _shown_text(raw))

    def _read_result(self, history: History, spec: Json, turn: Turn) -> Block:
        id = as_id(spec.get("toolUseId"))
        if turn.role == ASSISTANT and as_text(spec.get("type")) and not history.converting:
            served = Opaque(self.name)
            served.closes = id
            return served
        result = Result(id, [])
        result.is_error = spec.get("status") == "error"
        content = spec.get("content")
        self.read_inner(history, result, content if isinstance(content, list) else [content], turn)
        return result

    def _read_reasoning(self, history: History, spec: Json) -> Reasoning:
        if spec.get("redactedContent"):
            hidden = Reasoning("", to_base64(as_data(spec["redactedContent"])))
            hidden.redacted = True
            return hidden
        inner = as_dict(spec.get("reasoningText"))
        reasoning = Reasoning(as_text(inner.get("text")), as_text(inner.get("signature")))
        if not isinstance(inner.get("text"), str):
            history.malformed.append(reasoning)
        return reasoning

    def write_block(self, history: History, block: Block) -> Json:
        own = self.own(history, block)
        if isinstance(block, Text):
            return {"text": block.text}
        if isinstance(block, Call):
            return {
                "toolUse": {
                    **as_dict(own.get("toolUse")),
                    "toolUseId": block.id,
                    "name": block.name,
                    "input": block.arguments,
                }
            }
        if isinstance(block, Result):
            spec = {**as_dict(own.get("toolResult")), "toolUseId": block.id}
            if block.reshaped or not own:
                spec["content"] = self.write_blocks(history, block.content)
            if block.is_error:
                spec["status"] = "error"
            return {"toolResult": spec}
        if isinstance(block, Reasoning):
            if block.redacted:
                return own or {"reasoningContent": {"redactedContent": to_bytes(block.signature)}}
            return {
                "reasoningContent": {"reasoningText": {"text": block.text, **present({"signature": block.signature})}}
            }
        if isinstance(block, Media):
            return {block.kind: _write_media(block, as_dict(own.get(block.kind)))}
        if isinstance(block, Data):
            return {"json": block.value} if isinstance(block.value, dict) else {"text": to_json(block.value)}
        return as_dict(block.raw)

    def read_settings(self, body: Json) -> Settings:
        inference, config = as_dict(body.get("inferenceConfig")), as_dict(body.get("toolConfig"))
        settings = Settings(inference.get("maxTokens"))
        settings.leave(body, "", "modelId", "messages", "system", "toolConfig", "inferenceConfig")
        settings.leave(inference, "inferenceConfig", "maxTokens")
        for n, block in enumerate(dicts(body.get("system"))):
            settings.system.append(Text(as_text(block.get("text")) or _shown_text(block)))
            settings.leave(block, f"system.{n}", "text")
        for n, tool in enumerate(dicts(config.get("tools"))):
            spec, where = as_dict(tool.get("toolSpec")), f"toolConfig.tools.{n}"
            if not spec:
                settings.left.append(where)
            elif spec.get("name") != _UNUSED_TOOL.name:
                settings.add_tool(
                    spec, as_dict(spec.get("inputSchema")).get("json"), f"{where}.toolSpec", "inputSchema"
                )
        choice = as_dict(config.get("toolChoice"))
        settings.choice = next(iter(choice), "").replace("any", "required")
        settings.chosen = as_text(as_dict(choice.get("tool")).get("name"))
        return settings

    def write_settings(self, settings: Settings, policy: Policy) -> Json:
        body: Json = {"modelId": policy.model}
        if settings.limit:
            body["inferenceConfig"] = {"maxTokens": settings.limit}
        # Converse cannot forbid tools except by declaring none.
        if settings.choice == "none":
            settings.left.append("tools")
        elif settings.tools:
            body["toolConfig"] = {"tools": [_tool_spec(tool) for tool in settings.tools]}
            if settings.choice:
                body["toolConfig"]["toolChoice"] = {
                    settings.choice.replace("required", "any"): present({"name": settings.chosen})
                }
        return body

    def with_system(self, history: History, blocks: list[Block]) -> Json:
        return {
            **history.envelope,
            "system": as_list(history.envelope.get("system")) + self.write_blocks(history, blocks),
        }

    def facts(self, body: Json) -> Facts:
        tools = dicts(as_dict(body.get("toolConfig")).get("tools"))
        return Facts(
            thinking=as_text(as_dict(as_dict(body.get(_EXTRA)).get("thinking")).get("type")),
            tools=frozenset([as_text(as_dict(tool.get("toolSpec")).get("name")) for tool in tools]),
        )

    def read_reply(self, response: Json) -> Reply | None:
        message = as_dict(response.get("output")).get("message")
        if message is None:
            return None
        return Reply(
            [message], "", _STOPS.get(as_text(response.get("stopReason")), "stop"), as_dict(response.get("usage"))
        )

    def prepare(self, history: History, policy: Policy) -> None:
        anthropic_rules.drop_blank_system_text(history)
        for turn in history.turns:
            if len(turn.blocks) == 1 and isinstance(turn.blocks[0], Opaque) and "cachePoint" in turn.blocks[0].raw:
                history.drop(MALFORMED, turn, turn.blocks[0])

    def finish(self, history: History, policy: Policy) -> None:
        _fix_documents(history)
        _declare_a_tool(history)
        if policy.family == "claude" and not history.converting:
            _limit_cache_points(history)
        if anthropic_rules.lacks_required_thinking(history, policy, f"{_EXTRA}.thinking"):
            history.envelope = {**history.envelope, _EXTRA: without(history.envelope[_EXTRA], "thinking")}


def _write_media(media: Media, own: Json) -> Json:
    spec = dict(own)
    if media.data is not None and (media.kind == "image" or (not own and media.media_type in _FORMATS)):
        spec["format"] = media.media_type.partition("/")[2] if media.kind == "image" else _FORMATS[media.media_type]
        as_json = isinstance(as_dict(own.get("source")).get("bytes"), str)
        spec["source"] = {"bytes": to_base64(media.data) if as_json else to_bytes(media.data)}
    if media.kind == "document":
        spec["name"] = media.name
    return spec


def _tool_spec(tool: Tool) -> Json:
    return {
        "toolSpec": present({"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}})
    }


def _declare_a_tool(history: History) -> None:
    if history.facts.tools or (history.bare and not history.converting):
        return
    if history.earlier.ids or any(turn.role == TOOL for turn in history.turns):
        history.note(TOOLS_MISSING, "toolConfig", len(history.messages))
        history.envelope = {**history.envelope, "toolConfig": {"tools": [clone(_tool_spec(_UNUSED_TOOL))]}}


def _fix_documents(history: History) -> None:
    names: set[str] = set()
    described: set[Turn] = set()
    for found in attachments(history):
        media, turn = found.media, found.turn
        if media.kind != "document":
            continue
        name = media.name
        if _BAD_IN_NAME.search(name):
            name = " ".join(_BAD_IN_NAME.sub(" ", name).split())
        name = name[:180].strip() or "document"  # the limit is 200, and a number may follow
        while name in names:
            name = f"{name} ({len(names) + 1})"
        names.add(name)
        if name != media.name:
            media.name = name
            found.report(history, DOCUMENT_NAME)
        if found.result is None and turn.role == USER and turn not in described:
            described.add(turn)
            if not any(isinstance(block, Text) for block in turn.blocks):
                turn.blocks.append(Text("(See the document.)"))
                history.report(DOCUMENT_ALONE, turn)


def _limit_cache_points(history: History) -> None:
    outside = dicts(history.envelope.get("system")) + dicts(as_dict(history.envelope.get("toolConfig")).get("tools"))
    marked = [(turn, block) for turn in history.turns for block in turn.blocks if block.marker is not None]
    excess = len(marked) + sum(["cachePoint" in block for block in outside]) - anthropic_rules.MAX_MARKERS
    for turn, block in marked[: max(excess, 0)]:
        block.marker = None
        history.report(anthropic_rules.MARKER_LIMIT, turn)
