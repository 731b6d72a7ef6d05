"""Media types and addresses, as the formats spell them."""

from typing import Final
from urllib.parse import unquote_to_bytes

from ..core.model import Media
from ..core.values import as_data, as_dict, as_text, to_base64, to_bytes

_TYPE_OF_SUFFIX: Final = {
    "png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp",
    "pdf": "application/pdf", "txt": "text/plain", "csv": "text/csv", "html": "text/html", "md": "text/markdown",
    "json": "application/json", "flac": "audio/flac", "ogg": "audio/ogg", "aac": "audio/aac", "mp3": "audio/mpeg",
    "wav": "audio/wav", "mp4": "video/mp4", "webm": "video/webm",
}  # fmt: skip


def type_by_name(name: str, default: str = "") -> str:
    return _TYPE_OF_SUFFIX.get(name.partition("?")[0].rpartition(".")[2].lower(), default)


def kind_of(media_type: str) -> str:
    kind = media_type.partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "document"


def media_from_url(kind: str, url: str) -> Media:
    if not url.startswith("data:"):
        media = Media(kind, type_by_name(url))
        media.url = url
        return media
    head, _, data = url.partition(",")
    media = Media(kind, head[5:].partition(";")[0])
    media.data = data if "base64" in head.lower() or kind != "document" else unquote_to_bytes(data)
    return media


def file_from(given: str, name: str, converting: bool) -> Media:
    """An OpenAI file part: an address, a data URL or bare base64. To another format it goes as the kind that it is."""
    media = media_from_url("document", given)
    if given and ":" not in given[:40]:
        media.url, media.data, media.media_type = "", given, type_by_name(name)
    media.name = name
    media.kind = kind_of(media.media_type) if converting else media.kind
    return media


def audio_from(given: object) -> Media:
    """An `input_audio` value: an object with its format, or just base64 or an address."""
    spec = as_dict(given)
    data = as_data(spec.get("data") if spec else given)
    if isinstance(data, str) and ":" in data[:40]:
        return media_from_url("audio", data)
    start = to_bytes(data[:8] if data else None)
    sniffed = "wav" if start.startswith(b"RIFF") else "mp3" if start.startswith((b"ID3", b"\xff")) else ""
    media = Media("audio", type_by_name(as_text(spec.get("format")) or sniffed))
    media.data = data
    return media


def media_url(media: Media) -> str:
    return media.url or f"data:{media.media_type};base64,{to_base64(media.data)}"


def on_web(media: Media) -> bool:
    """Is it at an address that any provider can fetch? A provider's own file store is not."""
    return media.url.startswith(("https://", "http://")) and "generativelanguage.googleapis.com" not in media.url


def is_pdf(media: Media) -> bool:
    return media.media_type == "application/pdf"


def has_source(media: Media) -> bool:
    """A file that only the provider knows, by an id, has neither bytes nor an address."""
    return bool(media.url) or media.data is not None
