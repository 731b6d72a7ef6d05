"""Small, forgiving operations on JSON values."""

from typing import Any, Final

import msgspec
import pybase64

from .errors import InputError

Json = dict[str, Any]

MAX_DEPTH: Final = 200
MB: Final = 1024 * 1024
# The fields that an application keeps on a message or block for itself.
PRIVATE_KEYS: Final = ("details", "provenance", "usage")


def _refuse(value: object) -> None:
    raise InputError(f"a {type(value).__name__} is not a JSON value")


_encode: Final = msgspec.json.Encoder(enc_hook=_refuse).encode
_decode: Final = msgspec.json.Decoder().decode


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_count(value: object) -> int | None:
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def as_id(value: object) -> str:
    """Some hosts number their calls."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):  # first, as compiled code turns one that it takes for an int into 0 or 1
        return "true" if value else "false"
    return to_json(value) if isinstance(value, int) else ""


def as_data(value: Any) -> str | bytes | None:
    """Base64 text or raw bytes. A path or an open file is None: we never read one."""
    if isinstance(value, (str, bytes)):
        return value
    if isinstance(value, bytearray):
        return bytes(value)
    if hasattr(value, "getvalue"):
        return as_data(value.getvalue())
    return "" if value is None or isinstance(value, (int, float, list, dict)) else None


def dicts(value: object) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def without(source: Json, *keys: str) -> Json:
    return {key: value for key, value in source.items() if key not in keys}


def patched(source: Json, key: str, value: object) -> Json:
    copy = source.copy()
    copy[key] = value
    return copy


def present(source: Json) -> Json:
    """The entries that are set."""
    return {key: value for key, value in source.items() if value is not None and value != ""}


def is_blank(text: str) -> bool:
    return not text or text.isspace()


def to_json(value: object) -> str:
    try:
        encoded: bytes = _encode(value)
    except ValueError:
        raise InputError("a number has too many digits") from None
    return encoded.decode()


def parse_json(text: str | bytes) -> Any:
    """The value, or `...` if the text is not JSON or nests too deeply to be sent as part of a request."""
    try:
        value = _decode(text)
    except (ValueError, RecursionError):
        return ...
    return ... if len(text) > MAX_DEPTH and _nests_beyond(value, MAX_DEPTH // 2) else value


def _nests_beyond(value: object, room: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return False
    return room == 0 or any(not isinstance(item, str) and _nests_beyond(item, room - 1) for item in value)


def to_base64(data: str | bytes | None) -> str:
    """Standard base64. Google's SDK writes the URL-safe alphabet, which the others refuse."""
    if isinstance(data, bytes):
        return pybase64.b64encode_as_string(data)
    return (data or "").replace("-", "+").replace("_", "/")


def to_bytes(data: str | bytes | None) -> bytes:
    """Decode base64 in either alphabet, with stray whitespace or lost padding. Empty if it is not base64."""
    if isinstance(data, bytes):
        return data
    try:
        return pybase64.b64decode(data or "", validate=True)
    except ValueError:
        compact = "".join(to_base64(data).split()).rstrip("=")
    try:
        return pybase64.b64decode(compact + "=" * (-len(compact) % 4), validate=True)
    except ValueError:
        return b""


def clone(value: Any) -> Any:
    """A deep copy of plain JSON; strings are shared."""
    if isinstance(value, dict):
        copy = value.copy()
        for key, item in value.items():
            if not isinstance(item, str):
                copy[key] = clone(item)
        return copy
    if isinstance(value, list):
        return [item if isinstance(item, str) else clone(item) for item in value]
    return value


def as_object(arguments: Any) -> Json:
    """A call's arguments as an object: parsed if they are text, and wrapped if they are anything else."""
    value = parse_json(arguments) if isinstance(arguments, str) else arguments
    if isinstance(value, dict):
        return value
    if value is None or (isinstance(arguments, str) and is_blank(arguments)):
        return {}
    return {"input": arguments if value is ... else value}
