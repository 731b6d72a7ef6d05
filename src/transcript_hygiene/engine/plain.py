"""Turns what callers pass (SDK objects, tuples, generators, broken strings) into plain JSON values."""

import enum
import math
from collections.abc import Iterator, Mapping
from io import IOBase
from typing import Any, Final, final

from ..core.errors import InputError
from ..core.findings import DECODING, Finding
from ..core.rule import Example, refusal, rule
from ..core.values import MAX_DEPTH, PRIVATE_KEYS
from ..rules.foreign import NOT_CARRIED
from .sdk_objects import dumped, is_sdk_object

LONE_SURROGATE: Final = rule(
    "lone-surrogate",
    "refused",
    "A string holds half of a UTF-16 pair, usually from text cut inside an emoji.",
    "It becomes U+FFFD.",
    refusal(r"no (low|high) surrogate in string", r"lone (leading )?surrogate", r"surrogates not allowed"),
    example=Example(
        "anthropic/claude-opus-4-6",
        r"""
    - {"role": "user", "content": "Hi \ud83d"}
    + {"role": "user", "content": "Hi \ufffd"}
    """,
    ),
)
NOT_FINITE: Final = rule(
    "number-not-finite",
    "refused",
    "NaN or infinity is not JSON.",
    "It becomes null.",
    refusal(r"Out of range float values"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": "Time?"}
    - {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "clock", "input": {"offset": NaN}}]}
    + {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "clock", "input": {"offset": null}}]}
      {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "9:15"}]}
    """,
    ),
)

# Deeper keys may be a tool's data, and a path must never hold content.
_PATH_KEYS: Final = frozenset({"content", "parts", "tool_calls", "output"})


_SCALARS: Final[list[tuple[type, Any]]] = [
    (str, str.__str__), (int, int.__int__), (float, float.__float__), (bytes, bytes.__bytes__),
]  # fmt: skip

MESSAGE_DEPTH: Final = 2  # in a body's list
TOO_DEEP: Final = "[Left out: nested too deeply.]"


@final
class Survey:
    """One quick walk over a value, to tell whether it is plain JSON already.

    Only the exact types count: a subclass may compare, print or encode otherwise. The private parts of messages, which
    stand at `message_depth`, are never sent and so not looked into.
    """

    def __init__(self, message_depth: int = -1) -> None:
        self.message_depth = message_depth
        self.has_private = False  # a key with a private field's name, wherever it stands

    def size(self, value: object, depth: int = 0) -> int:
        """Roughly the bytes of the value as JSON (within a factor of two), or -1 if it needs `Flattener` first."""
        if type(value) is str:
            return len(value) if value.isascii() else _encoded_size(value)
        if type(value) is dict:
            return self._dict_size(value, depth) if depth < MAX_DEPTH else -1
        if type(value) is list:
            return self._list_size(value, depth) if depth < MAX_DEPTH else -1
        if value is None or type(value) is int or type(value) is bool:
            return 4
        if type(value) is float:
            return 8 if value - value == 0 else -1  # not so for NaN and infinity
        return len(value) * 4 // 3 if type(value) is bytes else -1

    def _dict_size(self, value: dict[object, object], depth: int) -> int:
        size = 0
        for key, item in value.items():
            if type(key) is not str or not (key.isascii() or _encoded_size(key) >= 0):
                return -1
            if key in PRIVATE_KEYS:
                self.has_private = True
                if depth == self.message_depth and key != "provenance":
                    continue
            inner = self.size(item, depth + 1)
            if inner < 0:
                return -1
            size += inner + 16
        return size

    def _list_size(self, value: list[object], depth: int) -> int:
        size = 0
        for item in value:
            inner = self.size(item, depth + 1)
            if inner < 0:
                return -1
            size += inner + 2
        return size


def is_encodable(text: str) -> bool:
    return text.isascii() or _encoded_size(text) >= 0


def _encoded_size(text: str) -> int:
    try:
        return len(text.encode("utf-16"))  # the quickest codec that refuses a lone surrogate
    except UnicodeEncodeError:
        return -1


def _plain_scalar(value: Any) -> Any:
    """An enum's value, or the built-in value that a subclass holds, whatever methods it overrides."""
    if isinstance(value, enum.Enum):
        value = value.value
    for kind, copy in _SCALARS:
        if isinstance(value, kind):
            return value if type(value) is bool else copy(value)
    return value


class Flattener:
    """Copies a value as plain JSON, sharing the parts that are plain already."""

    def __init__(self, mend: bool = True, cut_deep: bool = False) -> None:
        self.mend = mend  # if not, broken strings and numbers stay as they are
        self.cut_deep = cut_deep  # for what is stored already, where an error would stop the session for good
        self.findings: list[Finding] = []
        self.size = 0
        self.consumed = False  # an iterator was read, so the caller's own object cannot be sent any more

    def flatten(self, value: Any, where: str, depth: int = 0, traced: bool = True) -> Any:
        if depth > MAX_DEPTH:
            if not self.cut_deep:
                raise InputError(f"nested more than {MAX_DEPTH} levels deep, or contains itself", where)
            self.findings.append(Finding(NOT_CARRIED, DECODING, True, where))
            return TOO_DEEP
        value = _plain_scalar(value)
        if isinstance(value, str):
            return self._text(value, where)
        if self.mend and isinstance(value, float) and not math.isfinite(value):
            self.findings.append(Finding(NOT_FINITE, DECODING, True, where))
            return None
        # Only near the top: asking at every level would cost the square of the depth.
        size = Survey().size(value, depth) if depth <= MESSAGE_DEPTH or isinstance(value, bytes) else -1
        if size >= 0:
            self.size += size
            return value
        if is_sdk_object(value):
            value = dumped(value)
        if isinstance(value, Mapping):
            copy = {}
            for key, item in value.items():
                name = self._text(str(_plain_scalar(key)), where)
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
        if not self.mend or is_encodable(text):
            return text
        self.findings.append(Finding(LONE_SURROGATE, DECODING, True, where))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
