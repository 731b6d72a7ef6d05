"""Reads OpenClaw's content blocks, and two of our own (`media`, `native`) with which a store loses nothing."""

from typing import Final

from ...core.dialect import DIALECTS
from ...core.history import History
from ...core.model import MINTED, Block, Call, Media, Opaque, Origin, Reasoning, Text
from ...core.values import Json, as_data, as_dict, as_id, as_text, dicts, parse_json, to_json
from ..attachments import kind_of
from ..private import without_private
from ..reading import text_of, words_in
from ..responses.read import read_reasoning_item

NAME: Final = "openclaw"
CALL_TYPES: Final = frozenset({"toolCall", "toolUse", "functionCall", "tool_call", "tool_use", "function_call"})
_MEDIA_TYPES: Final = frozenset({"image", "media", "audio", "video", "attachment", "attachment_error"})
_OTHER_TYPES: Final = frozenset({"thinking", "redacted_thinking", "native", "image_url", "input_image"})


def content_blocks(content: object) -> list[Json]:
    """Stored content is a string or a block, or a list of them."""
    listed = content if isinstance(content, list) else [content]
    return dicts([{"type": "text", "text": each} if isinstance(each, str) else each for each in listed])


def is_json_value(content: object) -> bool:
    """Is a result's content the tool's own value, rather than text or blocks?"""
    if isinstance(content, list):
        for each in content:
            if _is_block(each):
                return False
        return len(content) > 0
    return not (content is None or isinstance(content, str) or _is_block(content))


def _is_block(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    kind = as_text(value.get("type"))
    if kind == "text":
        return "text" in value or len(value) == 1
    if kind in _MEDIA_TYPES:
        return "mimeType" in value or "data" in value or "source" in value or kind == "media"
    return kind in CALL_TYPES or kind in _OTHER_TYPES


def read_block(history: History, raw: Json, origin: Origin | None) -> Block:
    kind = as_text(raw.get("type"))
    block: Block
    if kind == "text":
        block = text_of(history, raw)
        if "textSignature" in raw:
            _read_text_signature(block, as_text(raw["textSignature"]), origin)
    elif kind == "toolCall" or kind in CALL_TYPES:
        block = read_call(raw)
    elif kind == "thinking" or kind == "redacted_thinking":
        return _read_reasoning(raw)
    elif kind in _MEDIA_TYPES:
        block = _read_media(kind, raw)
    elif kind == "native" and history.on_wire:
        return _read_native(raw)
    else:
        return Opaque(NAME, words_in(raw))
    block.signature = block.signature or as_text(raw.get("thoughtSignature") or raw.get("thought_signature"))
    native = raw.get("native")
    if isinstance(native, dict) and native:
        block.native = native
        if isinstance(block, Call):
            block.toolset = "".join([as_text(as_dict(kept).get("toolset_name")) for kept in native.values()])
    return block


def _read_text_signature(text: Text, signature: str, origin: Origin | None) -> None:
    if origin is not None and origin.api in DIALECTS and DIALECTS[origin.api].signs_text:
        text.signature = signature
    elif signature.startswith("{"):
        fields = as_dict(parse_json(signature))
        text.item_id = as_text(fields.get("id"))
        text.phase = fields["phase"] if fields.get("phase") in ("commentary", "final_answer") else ""
    else:
        text.item_id = signature


def read_call(raw: Json) -> Call:
    arguments = raw.get("arguments")
    call = Call(as_id(raw.get("id")), as_text(raw.get("name")), raw.get("input") if arguments is None else arguments)
    if "|" in call.id:
        call.id, _, call.item_id = call.id.partition("|")
        call.item_id = call.item_id.strip()
    if call.id.startswith(MINTED):
        call.other_id = as_text(raw.get("givenId"))
    call.owes_result = not raw.get("async")
    call.freeform = isinstance(call.arguments, str) and bool(raw.get("freeform"))
    call.partial = "partialJson" in raw and not isinstance(parse_json(as_text(raw["partialJson"]) or "{}"), dict)
    return call


def _read_reasoning(raw: Json) -> Reasoning:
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
    media.context = as_text(raw.get("context"))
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
