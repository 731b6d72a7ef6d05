"""Histories saved as JSON or JSON Lines: a request body, a list of messages, or a session log."""

import json

from ..core.errors import InputError
from ..core.values import as_dict
from ..formats import HISTORY_KEYS
from ..formats.detect import refuse_other_kinds
from .files import decode
from .openclaw_log import Line, Log, is_entry, json_lines
from .source import Source, from_log

_SQLITE = b"SQLite format 3\0"


def from_text(data: bytes, name: str) -> Source:
    if data.startswith(_SQLITE):
        raise InputError("a database cannot be read from a pipe; give its path", name)
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 or UTF-16 text; save it as UTF-8", f"{name}:{line}") from None
    if not text.strip():
        raise InputError("the file is empty", name)
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        first = next(json_lines(text[: error.pos]), None) if error.msg == "Extra data" else None
        if first is None or first.value is ...:
            raise InputError(f"not valid JSON: {error.msg}", f"{name}:{error.lineno}:{error.colno}") from None
        return _from_lines(list(json_lines(text)), name)
    except RecursionError:
        raise InputError("nested too deeply", name) from None
    except ValueError:
        raise InputError("holds a number with too many digits", name) from None
    if isinstance(value, list) and value and is_entry(value[0]):
        return from_log(Log([Line(n, "", entry) for n, entry in enumerate(value, 1)], name))
    if isinstance(value, list) or _is_body(value):
        return Source(name, value)
    return _from_lines([Line(1, text, value)], name)


def _is_body(value: object) -> bool:
    return (
        isinstance(value, dict)
        and "role" not in value
        and "call_id" not in value
        and any(key in value for key in HISTORY_KEYS)
    )


def _from_lines(lines: list[Line], name: str) -> Source:
    if any(is_entry(line.value) for line in lines[:1]):
        return from_log(Log(lines, name))
    for line in lines:
        where = f"{name}:{line.number}"
        if line.value is ...:
            raise InputError("not valid JSON", where)
        refuse_other_kinds(as_dict(line.value), where)
        if _is_body(line.value) or isinstance(line.value, list):
            raise InputError("each line holds a whole conversation; give one conversation per file", where)
        if line.value is not None and {"role", "type", "parts"}.isdisjoint(as_dict(line.value)):
            raise InputError(
                "no history found: expected messages, or an object with messages, contents or input", where
            )
    return Source(name, [line.value for line in lines], lines=[line.number for line in lines])
