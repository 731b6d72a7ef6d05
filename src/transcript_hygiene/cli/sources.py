"""Finds the histories in a file, whichever kind of file it is."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from ..collector import paused_for
from ..errors import InputError
from ..formats import HISTORY_KEYS
from ..formats.detect import refuse_other_kinds
from ..policy import Policy, Target
from ..sessions import openclaw_db
from ..sessions.database import SessionInfo
from ..sessions.logs import NEWEST_VERSION, Line, Log, is_entry, json_lines
from ..sessions.session import Session
from ..sessions.store import Store
from ..sessions.text import decode, read_bytes
from ..sessions.transfer import parse_log
from ..values import as_dict

_SQLITE = b"SQLite format 3\0"


@dataclass
class Source:
    name: str
    history: Any
    format: str | None = None
    lines: list[int] = field(default_factory=list)  # the line of each message
    legacy: set[int] = field(default_factory=set)
    session: Session | None = None

    def policy(self, target: Target) -> Policy | None:
        """A stored session knows what the target has refused before."""
        return self.session.policy(target) if self.session else None

    def place(self, where: str) -> str:
        index = message_index(where)
        return f"{where} (line {self.lines[index]})" if 0 <= index < len(self.lines) else where


def message_index(where: str) -> int:
    key, _, rest = where.partition(".")
    number = rest.partition(".")[0]
    return int(number) if key in HISTORY_KEYS and number.isdecimal() else -1


def is_database(name: str) -> bool:
    path = Path(name)
    if name == "-" or not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            return stream.read(len(_SQLITE)) == _SQLITE
    except OSError:
        return False  # reading it as text will say why


def list_sessions(name: str) -> list[SessionInfo]:
    if not is_database(name):
        raise InputError("not an SQLite database" if Path(name).exists() else "No such file or directory", name)
    if openclaw_db.is_openclaw(Path(name)):
        return openclaw_db.sessions(Path(name))
    with Store(name, read_only=True) as store:
        return store.sessions()


def session_keys(name: str, wanted: str | None, one: bool = False) -> list[str]:
    keys = [wanted] if wanted else [info.key for info in list_sessions(name) if info.entries]
    if not keys:
        raise InputError("the database holds no session", name)
    if one and len(keys) > 1:
        raise InputError(
            f"choose a session with --session: {', '.join(keys[:5])}" + (", ..." if len(keys) > 5 else ""), name
        )
    return keys


def load(name: str, wanted: str | None, one: bool = False) -> list[Source]:
    """Every history in the file; with `one`, more than one is an error."""
    if not is_database(name):
        data = _bytes_of(name)
        with paused_for(len(data)):
            return [from_text(data, name)]
    keys = session_keys(name, wanted, one)
    if openclaw_db.is_openclaw(Path(name)):
        return [_from_log(openclaw_db.read_log(Path(name), key)) for key in keys]
    store = click.get_current_context().with_resource(Store(name, read_only=True))
    if wanted and wanted not in [info.key for info in store.sessions()]:
        raise InputError(f"there is no session {wanted!r}", name)
    sessions = [store.session(key) for key in keys]
    return [
        Source(f"{name}#{each.key}", each.messages(), "openclaw", [], each.legacy_positions(), each)
        for each in sessions
    ]


def load_logs(name: str, wanted: str | None) -> list[tuple[str | None, Log]]:
    """Every session log in the file, with its key if it has one there."""
    if not is_database(name):
        return [(wanted, parse_log(_bytes_of(name), name))]
    if not openclaw_db.is_openclaw(Path(name)):
        list_sessions(name)
        raise InputError("this is a store already, and needs no import; use `hygiene check` on it", name)
    return [(key, openclaw_db.read_log(Path(name), key)) for key in session_keys(name, wanted)]


def _bytes_of(name: str) -> bytes:
    return read_bytes(sys.stdin.buffer if name == "-" else Path(name), name)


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
        return _from_log(Log([Line(n, "", entry) for n, entry in enumerate(value, 1)], name))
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
        return _from_log(Log(lines, name))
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


def _from_log(log: Log) -> Source:
    if log.unreadable:
        raise InputError(
            "not a valid session entry; `hygiene doctor` can import the rest", f"{log.name}:{log.unreadable[0].number}"
        )
    context = log.context()
    legacy = set(range(len(context))) if log.version < NEWEST_VERSION else set()
    return Source(
        log.name, [message for _, message in context], "openclaw", [node.line.number for node, _ in context], legacy
    )
