"""Writes OpenClaw's content blocks."""

from typing import Final

from ...core.carried import is_kept_natively, left_over
from ...core.history import History
from ...core.model import Block, Call, Data, Media, Opaque, Reasoning, Text
from ...core.values import Json, as_dict, parse_json, present, to_base64, to_json, without
from ..responses.read import NAME as RESPONSES
from ..writing import goes_as_it_came

_SIGNATURE_KEYS: Final = ("thoughtSignature", "thought_signature")
_REWRITTEN_IN_CALL: Final = ("input", "partialJson", *_SIGNATURE_KEYS)


def call_id(id: str, item_id: str) -> str:
    return f"{id}|{item_id}" if item_id else id


def write_block(history: History, block: Block) -> Json:
    if goes_as_it_came(history, block):
        return as_dict(block.raw)
    given = {} if history.converting else as_dict(block.raw)
    written: Json
    if isinstance(block, Text):
        written = _write_text(block, given)
    elif isinstance(block, Call):
        written = given.copy()
        for key in _REWRITTEN_IN_CALL:
            if key in written:
                del written[key]
        written["type"], written["id"] = "toolCall", call_id(block.id, block.item_id)
        written["name"], written["arguments"] = block.name, block.arguments
        if history.converting:
            parsed = parse_json(block.arguments) if isinstance(block.arguments, str) and not block.freeform else None
            written["arguments"] = parsed if isinstance(parsed, dict) else block.arguments
            written.update(present({"freeform": block.freeform or None, "async": not block.owes_result or None}))
    elif isinstance(block, Reasoning):
        return (
            {**given, "thinking": block.text} if given.get("type") == "thinking" else given or _write_reasoning(block)
        )
    elif isinstance(block, Media):
        written = _write_media(block, given)
    elif isinstance(block, Opaque):
        return given or _write_native(block)
    else:
        return {"type": "text", "text": to_json(block.value if isinstance(block, Data) else None)}
    if block.signature and written.get("textSignature") != block.signature:
        written["thoughtSignature"] = block.signature
    carried = history.source.carried if history.converting else None
    if carried is not None and isinstance(block.raw, dict):
        kept = {
            key: block.raw[key] for key in left_over(block.raw, carried.keys_of(block)) if is_kept_natively(block, key)
        }
        if kept:
            written["native"] = {history.source.name: kept}
    return written


def _write_text(text: Text, given: Json) -> Json:
    written = {**without(given, "textSignature", *_SIGNATURE_KEYS), "type": "text", "text": text.text}
    if text.phase:
        written["textSignature"] = to_json(present({"v": 1, "id": text.item_id, "phase": text.phase}))
    elif text.item_id or (text.signature and given.get("textSignature") == text.signature):
        written["textSignature"] = text.item_id or text.signature
    return written


def _write_reasoning(block: Reasoning) -> Json:
    written: Json = {"type": "thinking", "thinking": block.text}
    if block.native is None:
        return {**written, **present({"thinkingSignature": block.signature, "redacted": block.redacted or None})}
    if RESPONSES in block.native:
        return {**written, "thinkingSignature": to_json(block.native[RESPONSES])}
    return {**written, "native": block.native}


def _write_media(media: Media, given: Json) -> Json:
    fields = present(
        {
            "mimeType": media.media_type,
            "url": media.url,
            "name": media.name,
            "detail": media.detail,
            "context": media.context,
        }
    )
    if media.data is not None:
        fields["data"] = to_base64(media.data)
    inline_image = media.kind == "image" and media.data is not None
    return {
        **({"type": "image"} if inline_image else {"type": "media", "kind": media.kind}),
        **without(given, *_SIGNATURE_KEYS),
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
