"""Media types and addresses, as the formats spell them."""

from typing import Final

from ..core.model import Media
from ..core.values import to_base64

_TYPE_OF_SUFFIX: Final = {
    "png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp",
    "pdf": "application/pdf", "txt": "text/plain", "csv": "text/csv", "html": "text/html", "md": "text/markdown",
    "mp3": "audio/mpeg", "wav": "audio/wav", "mp4": "video/mp4", "webm": "video/webm",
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
