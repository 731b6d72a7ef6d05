"""Turns what callers pass (SDK objects, tuples, generators, broken strings) into plain JSON values."""

import enum
import math
from collections.abc import Iterator, Mapping
from io import IOBase
from typing import Any, Final

from .changes import rule
from .errors import InputError
from .findings import DECODING, Finding
from .values import MAX_DEPTH

LONE_SURROGATE: Final = rule(
    "lone-surrogate",
    "refused",
    "A string holds half of a UTF-16 pair, usually from text cut inside an emoji.",
    "It becomes U+FFFD.",
    r"no (low|high) surrogate in string",
    r"lone (leading )?surrogate",
    r"surrogates not allowed",
)
NOT_FINITE: Final = rule(
    "number-not-finite", "refused", "NaN or infinity is not JSON.", "It becomes null.", r"Out of range float values"
)

# Deeper keys may be a tool's data, and a path must never hold content.
_PATH_KEYS: Final = frozenset({"content", "parts", "tool_calls", "output"})


def plain_size(value: object, room: int = MAX_DEPTH, outbound: bool = False) -> int:
    """Roughly the bytes of the value as JSON (within a factor of two), or -1 if it needs `Flattener` first.

    With `outbound`, the private parts of messages are not looked at, as they are never sent.
    """
    if isinstance(value, str):
        return len(value) if value.isascii() else _encoded_size(value)
    if value is None or isinstance(value, int):
        return 4
    if isinstance(value, dict):
        return _dict_size(value, room - 1, outbound) if room else -1
    if isinstance(value, list):
        return _list_size(value, room - 1, outbound) if room else -1
    if isinstance(value, float):
        return 8 if value - value == 0 else -1  # not so for NaN and infinity
    return len(value) * 4 // 3 if isinstance(value, bytes) else -1


def _dict_size(value: dict[object, object], room: int, outbound: bool) -> int:
    size = 0
    may_be_message = outbound and MAX_DEPTH - 3 <= room <= MAX_DEPTH - 2  # in a body or in a bare list
    for key, item in value.items():
        if not isinstance(key, str) or not (key.isascii() or _encoded_size(key) >= 0):
            return -1
        if may_be_message and isinstance(item, dict) and (key == "usage" or key == "details"):
            continue
        inner = plain_size(item, room, outbound)
        if inner < 0:
            return -1
        size += inner + 16
    return size


def _list_size(value: list[object], room: int, outbound: bool) -> int:
    size = 0
    for item in value:
        inner = plain_size(item, room, outbound)
        if inner < 0:
            return -1
        size += inner + 2
    return size


def _encoded_size(text: str) -> int:
    try:
        return len(text.encode("utf-16"))  # the quickest codec that refuses a lone surrogate
    except UnicodeEncodeError:
        return -1


class Flattener:
    """Copies a value as plain JSON, sharing the parts that are plain already."""

    def __init__(self, mend: bool = True) -> None:
        self.mend = mend  # if not, broken strings and numbers stay as they are
        self.findings: list[Finding] = []
        self.size = 0
        self.consumed = False  # an iterator was read, so the caller's own object cannot be sent any more

    def flatten(self, value: Any, where: str, depth: int = 0, traced: bool = True) -> Any:
        if depth > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} levels deep, or contains itself", where)
        if isinstance(value, enum.Enum):
            value = value.value
        if isinstance(value, str):
            return self._text(value, where)
        if self.mend and isinstance(value, float) and not math.isfinite(value):
            self.findings.append(Finding(NOT_FINITE, DECODING, True, where))
            return None
        # Only near the top: asking at every level would cost the square of the depth.
        size = plain_size(value, MAX_DEPTH - depth) if depth <= 2 or isinstance(value, bytes) else -1
        if size >= 0:
            self.size += size
            return value
        if hasattr(value, "model_dump") and not isinstance(value, type):
            value = value.model_dump(by_alias=True, exclude_none=True)
        if isinstance(value, Mapping):
            copy = {}
            for key, item in value.items():
                name = self._text(str(key), where)
                follow = traced and (depth == 0 or name in _PATH_KEYS)
                copy[name] = self.flatten(item, f"{where}.{name}".lstrip(".") if follow else where, depth + 1, follow)
            return copy
        if isinstance(value, (list, tuple, Iterator)) and not isinstance(value, IOBase):
            self.consumed = self.consumed or isinstance(value, Iterator)
            return [
                self.flatten(item, f"{where}.{n}".lstrip(".") if traced else where, depth + 1, traced)
                for n, item in enumerate(value)
            ]
        return value  # a file, or an SDK's own setting such as a timeout: the SDK's business

    def _text(self, text: str, where: str) -> str:
        self.size += len(text)
        if not self.mend or text.isascii() or _encoded_size(text) >= 0:
            return text
        self.findings.append(Finding(LONE_SURROGATE, DECODING, True, where))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
