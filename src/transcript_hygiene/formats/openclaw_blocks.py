"""OpenClaw's content blocks, with two of our own (`media`, `native`) so that a store loses nothing a wire can send."""

from typing import Final

from ..core.model import Block, Call, Data, History, Media, Opaque, Origin, Reasoning, Text
from ..core.values import (
    Json,
    as_data,
    as_dict,
    as_id,
    as_text,
    dicts,
    parse_json,
    present,
    to_base64,
    to_json,
    without,
)
from .base import kind_of, text_of
from .private import without_private
from .responses import NAME as RESPONSES
from .responses import read_reasoning_item

NAME: Final = "openclaw"
CALL_TYPES: Final = frozenset({"toolCall", "toolUse", "functionCall", "tool_call", "tool_use", "function_call"})
_SIGNATURE_KEYS: Final = ("thoughtSignature", "thought_signature")
_MEDIA_TYPES: Final = frozenset({"image", "media", "audio", "video", "attachment", "attachment_error"})


def content_blocks(content: object) -> list[Json]:
    """Stored content is a string or a block, or a list of them."""
    listed = content if isinstance(content, list) else [content]
    return dicts([{"type": "text", "text": each} if isinstance(each, str) else each for each in listed])


def read_block(history: History, raw: Json, origin: Origin | None) -> Block:
    kind = as_text(raw.get("type"))
    block: Block
    if kind == "text":
        block = text_of(history, raw)
        if len(raw) == 2:
            return block
        _read_text_signature(block, as_text(raw.get("textSignature")), origin)
    elif kind == "toolCall" or kind in CALL_TYPES:
        block = _read_call(raw, origin)
        if len(raw) == 4:
            return block
    elif kind == "thinking" or kind == "redacted_thinking":
        return _read_reasoning(raw, origin)
    elif kind in _MEDIA_TYPES:
        block = _read_media(kind, raw)
    elif kind == "native" and history.output.on_wire:
        return _read_native(raw)
    else:
        return Opaque(NAME)
    block.signature = block.signature or as_text(raw.get("thoughtSignature")) or as_text(raw.get("thought_signature"))
    block.native = as_dict(raw.get("native")) or None
    return block


def _read_text_signature(text: Text, signature: str, origin: Origin | None) -> None:
    if origin is not None and origin.api == "gemini":
        text.signature = signature
    elif signature.startswith("{"):
        fields = as_dict(parse_json(signature))
        text.item_id = as_text(fields.get("id"))
        text.phase = fields["phase"] if fields.get("phase") in ("commentary", "final_answer") else ""
    else:
        text.item_id = signature


def _read_call(raw: Json, origin: Origin | None) -> Call:
    arguments = raw.get("arguments")
    call = Call(as_id(raw.get("id")), as_text(raw.get("name")), raw.get("input") if arguments is None else arguments)
    if "|" in call.id:
        call.id, _, call.item_id = call.id.partition("|")
        call.item_id = call.item_id.strip()
    if len(raw) > 4:
        call.owes_result = not raw.get("async")
        call.freeform = bool(raw.get("freeform")) and isinstance(call.arguments, str)
        fragment = as_text(raw.get("partialJson"))
        call.partial = "partialJson" in raw and not isinstance(parse_json(fragment or "{}"), dict)
    return call


def _read_reasoning(raw: Json, origin: Origin | None) -> Reasoning:
    redacted = raw["type"] == "redacted_thinking"
    signature = as_text(
        raw.get("data")
        if redacted
        else raw.get("thinkingSignature") or raw.get("signature") or raw.get("thought_signature")
    )
    item = as_dict(parse_json(signature)) if signature.startswith("{") else {}
    if as_text(item.get("type")).startswith("reasoning"):
        reasoning = read_reasoning_item(item)
        reasoning.text = as_text(raw.get("thinking"))
        return reasoning
    # On Chat Completions the slot holds the name of the key that the text came in.
    if signature in ("reasoning_content", "reasoning", "reasoning_text"):
        signature = ""
    reasoning = Reasoning(as_text(raw.get("thinking")), signature)
    reasoning.redacted = redacted or raw.get("redacted") is True
    reasoning.native = as_dict(raw.get("native")) or None
    if reasoning.native is not None:
        reasoning.signature = to_json(next(iter(as_dict(next(iter(reasoning.native.values()))).values()), None))
    return reasoning


def _read_media(kind: str, raw: Json) -> Media:
    media_type = as_text(raw.get("mimeType"))
    named = raw.get("kind") if kind == "media" else kind
    media = Media(named if named in ("image", "audio", "video", "document") else kind_of(media_type), media_type)
    media.url, media.name, media.detail = as_text(raw.get("url")), as_text(raw.get("name")), as_text(raw.get("detail"))
    if "data" in raw or (kind == "image" and not media.url):
        media.data = as_data(raw.get("data"))
    return media


def _read_native(raw: Json) -> Opaque:
    other = Opaque(as_text(raw.get("format")), as_text(raw.get("text")))
    other.opens, other.closes = as_text(raw.get("opens")), as_text(raw.get("closes"))
    other.signature, other.item_id = as_text(raw.get("signature")), as_text(raw.get("itemId"))
    other.resumable = bool(raw.get("resumable"))
    other.raw = without_private(as_dict(raw.get("block")))
    return other


def call_id(id: str, item_id: str) -> str:
    return f"{id}|{item_id}" if item_id else id


def write_block(history: History, block: Block) -> Json:
    if not (history.converting or block.edited or block.raw is None):
        return as_dict(block.raw)
    own = {} if history.converting else as_dict(block.raw)
    written: Json
    if isinstance(block, Text):
        written = _write_text(block, own)
    elif isinstance(block, Call):
        written = without(own, "input", "partialJson", *_SIGNATURE_KEYS) if len(own) > 4 or "input" in own else {}
        written["type"], written["id"] = "toolCall", call_id(block.id, block.item_id)
        written["name"], written["arguments"] = block.name, block.arguments
        if history.converting:
            parsed = parse_json(block.arguments) if isinstance(block.arguments, str) and not block.freeform else None
            written["arguments"] = parsed if isinstance(parsed, dict) else block.arguments
            written.update(present({"freeform": block.freeform or None, "async": not block.owes_result or None}))
    elif isinstance(block, Reasoning):
        return own or _write_reasoning(block)
    elif isinstance(block, Media):
        written = _write_media(block, own)
    elif isinstance(block, Opaque):
        return own or _write_native(block)
    else:
        return {"type": "text", "text": to_json(block.value if isinstance(block, Data) else None)}
    if block.signature and written.get("textSignature") != block.signature:
        written["thoughtSignature"] = block.signature
    replayed = history.source.replayed if history.converting else ()
    if replayed:
        kept = {key: value for key, value in as_dict(block.raw).items() if key in replayed and value}
        if kept:
            written["native"] = {history.source.name: kept}
    return written


def _write_text(text: Text, own: Json) -> Json:
    written = {**without(own, "textSignature", *_SIGNATURE_KEYS), "type": "text", "text": text.text}
    if text.phase:
        written["textSignature"] = to_json(present({"v": 1, "id": text.item_id, "phase": text.phase}))
    elif text.item_id or (text.signature and own.get("textSignature") == text.signature):
        written["textSignature"] = text.item_id or text.signature
    return written


def _write_reasoning(block: Reasoning) -> Json:
    written: Json = {"type": "thinking", "thinking": block.text}
    if block.native is None:
        return {**written, **present({"thinkingSignature": block.signature, "redacted": block.redacted or None})}
    if RESPONSES in block.native:
        return {**written, "thinkingSignature": to_json(block.native[RESPONSES])}
    return {**written, "native": block.native}


def _write_media(media: Media, own: Json) -> Json:
    fields = present({"mimeType": media.media_type, "url": media.url, "name": media.name, "detail": media.detail})
    if media.data is not None:
        fields["data"] = to_base64(media.data)
    inline_image = media.kind == "image" and media.data is not None
    return {
        **({"type": "image"} if inline_image else {"type": "media", "kind": media.kind}),
        **without(own, *_SIGNATURE_KEYS),
        **fields,
    }


def _write_native(block: Opaque) -> Json:
    fields = {
        "format": block.format,
        "block": block.raw,
        "text": block.text,
        "opens": block.opens,
        "closes": block.closes,
    }
    marks = {"signature": block.signature, "itemId": block.item_id, "resumable": block.resumable or None}
    return present({"type": "native", **fields, **marks})
