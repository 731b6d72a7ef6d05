"""Decodes and scales images, and remembers the outcomes. libvips is loaded when the first image appears."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

from .values import MB, to_base64, to_bytes

MAX_IMAGE_BYTES = 64 * MB
MAX_PIXELS = 120_000_000
CACHE_BYTES = 128 * MB

# Only these loaders are ever called: libvips would otherwise also run its SVG and PDF readers on any bytes.
_LOADERS = {
    "image/png": "pngload_buffer",
    "image/jpeg": "jpegload_buffer",
    "image/gif": "gifload_buffer",
    "image/webp": "webpload_buffer",
    "image/tiff": "tiffload_buffer",
}
DECODED = frozenset(_LOADERS)
_MAGIC = {
    b"\x89PNG": "image/png",
    b"\xff\xd8": "image/jpeg",
    b"GIF8": "image/gif",
    b"II*\0": "image/tiff",
    b"MM\0*": "image/tiff",
}


class Limits(NamedTuple):
    side: int  # 0 for no limit
    size: int  # as base64
    types: frozenset[str]


class Picture(NamedTuple):
    media_type: str = ""
    side: int = 0
    size: int = 0
    encoding: str = ""  # url-safe or loose, if the text is not standard base64
    problem: str = ""

    def fits(self, limits: Limits) -> bool:
        return self.media_type in limits.types and self.size <= limits.size and self.side <= (limits.side or self.side)


class Encoded(NamedTuple):
    media_type: str
    data: str


class _Cache:
    """Least recently used outcomes, bounded by their bytes."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return ...
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int = 0) -> None:
        with self._lock:
            if key not in self._entries:
                self._entries[key] = (value, size + 1024)
                self._size += size + 1024
            while self._size > CACHE_BYTES:
                self._size -= self._entries.popitem(last=False)[1][1]


_cache = _Cache()


def _key(data: str | bytes) -> Hashable:
    """Python's keyed hash is kept on the object, so a stored image costs nothing to look up again."""
    return type(data), len(data), hash(data)


def examine(data: str | bytes, limits: Limits) -> Picture:
    """What the image really is. It is decoded in full, unless `shrink` is about to do that anyway."""
    key = (_key(data), limits)
    picture: Picture = _cache.get(key)
    if not isinstance(picture, Picture):
        picture = _examine(data, limits)
        _cache.put(key, picture)
    return picture


def _media_type(raw: bytes) -> str:
    if raw[:4] == b"RIFF" and raw[8:12] == b"WEBP":
        return "image/webp"
    return _MAGIC.get(raw[:4]) or _MAGIC.get(raw[:2], "")


def _load(raw: bytes, **options: Any) -> Any:
    import pyvips

    return getattr(pyvips.Image, _LOADERS[_media_type(raw)])(raw, access="sequential", fail_on="error", **options)


def _examine(data: str | bytes, limits: Limits) -> Picture:
    if len(data) > (MAX_IMAGE_BYTES if isinstance(data, bytes) else MAX_IMAGE_BYTES * 4 // 3):
        return Picture("image/*", problem="the file is too large")
    raw = to_bytes(data)
    media_type = _media_type(raw)
    if not media_type:
        return Picture(problem="it is not an image of a known type")
    import pyvips

    size = (len(raw) + 2) // 3 * 4
    try:
        image = _load(raw)
        if image.width * image.height > MAX_PIXELS:
            return Picture(media_type, problem="it has too many pixels")
        picture = Picture(media_type, max(image.width, image.height), size)
        if isinstance(data, str) and (canonical := to_base64(raw)) != data:
            picture = picture._replace(encoding="url-safe" if to_base64(data) == canonical else "loose")
        if picture.fits(limits):
            image.avg()  # a file that is cut short has a good header
    except pyvips.Error:
        return Picture(media_type, problem="the file is damaged")
    return picture


def shrink(data: str | bytes, limits: Limits) -> Encoded | None:
    """The image within the limits, upright and never enlarged; None if it is damaged."""
    key = (_key(data), limits, "shrunk")
    known = _cache.get(key)
    if known is None or isinstance(known, Encoded):
        return known
    import pyvips

    try:
        smaller = _shrink(to_bytes(data), limits)
    except pyvips.Error:
        smaller = None
    _cache.put(key, smaller, len(smaller.data) if smaller else 0)
    return smaller


def _shrink(raw: bytes, limits: Limits) -> Encoded | None:

    header = _load(raw)
    longest = max(header.width, header.height)
    side = min(longest, limits.side or 16000)
    while side:
        # JPEG can skip detail while it decodes.
        skips = [n for n in (8, 4, 2) if longest >= n * side] if _media_type(raw) == "image/jpeg" else []
        image = _load(raw, **({"shrink": skips[0]} if skips else {})).thumbnail_image(side, height=side, size="down")
        image = image.colourspace("srgb").copy_memory()
        if image.hasalpha():
            if image[image.bands - 1].min() < 255:
                encoded = to_base64(image.pngsave_buffer(compression=3, keep="icc"))
                if len(encoded) <= limits.size:
                    return Encoded("image/png", encoded)
            image = image.flatten(background=255)
        for quality in (85, 65):
            encoded = to_base64(image.jpegsave_buffer(Q=quality, keep="icc"))
            if len(encoded) <= limits.size:
                return Encoded("image/jpeg", encoded)
        side = side * 2 // 3
    return None
