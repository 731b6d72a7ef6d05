"""What another format can be given of a Converse history."""

from typing import Any, Final

from ...core.carried import Carried, keys
from ...core.model import Block, Call, Data, Result, Text
from ...core.values import Json, as_dict, as_id, as_object, as_text, dicts, to_bytes
from .read import MEDIA_KINDS, read_media, shown_text

_MEDIA: Final = keys("format name context", source=keys("bytes text content", s3Location=keys("uri")))
CARRIED: Final = Carried(
    message=keys("role content"),
    text=keys("text json"),
    call=keys("", toolUse=keys("toolUseId name input type")),
    result=keys("", toolResult=keys("toolUseId content status type")),
    media=keys("", image=_MEDIA, document=_MEDIA, video=_MEDIA, audio=_MEDIA),
    reasoning=keys("reasoningContent"),
)


def cache_ttl(block: Block) -> str:
    if block.cache_point is None:
        return ""
    return "1h" if as_dict(block.cache_point["cachePoint"]).get("ttl") == "1h" else "5m"


def translate(raw: Json) -> list[Block] | None:
    if use := as_dict(raw.get("toolUse")):
        return [Call(as_id(use.get("toolUseId")), as_text(use.get("name")), as_object(use.get("input")))]
    if result := as_dict(raw.get("toolResult")):
        content = [_output(part) for part in dicts(result.get("content"))]
        return [Result(as_id(result.get("toolUseId")), content, "", result.get("status") == "error")]
    if image := as_dict(as_dict(raw.get("guardContent")).get("image")):
        return [read_media("image", image)]
    if raw.get("citationsContent"):
        text = Text(shown_text(raw))
        text.cited = True
        return [text]
    return None


def _output(part: Json) -> Block:
    for kind in MEDIA_KINDS:
        if part.get(kind) is not None:
            return read_media(kind, as_dict(part[kind]))
    return Text(shown_text(part)) if part.get("json") is None else Data(part["json"])


def from_json(value: Any) -> Any:
    """boto3 would encode base64 text a second time."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: item if key in ("input", "json") else _as_bytes(key, item) for key, item in value.items()}


def _as_bytes(key: str, item: Any) -> Any:
    is_blob = isinstance(item, str) and key in ("bytes", "redactedContent")
    return (to_bytes(item) or item) if is_blob else from_json(item)
