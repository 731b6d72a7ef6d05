"""The sessions in our database or OpenClaw's. Each function reads from one snapshot, whoever writes meanwhile."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ..core.errors import InputError
from . import openclaw_db, store
from .openclaw_log import Log
from .source import Source, from_log, from_timeline
from .sqlite import Connection, Outcome, Work, is_database
from .store import SessionInfo
from .timeline import Timeline

_KEYS_SHOWN = 5


def sessions(name: str) -> list[SessionInfo]:
    return _read(name, lambda sql: _sessions(sql, name))


def histories(name: str, wanted: str | None, one: bool) -> list[Source]:
    return _read(name, lambda sql: [_history(sql, name, key) for key in _keys(sql, name, wanted, one)])


def logs(name: str, wanted: str | None) -> list[tuple[str | None, Log]]:
    def read(sql: sqlite3.Connection) -> list[tuple[str | None, Log]]:
        if not openclaw_db.is_openclaw(sql):
            store.require_current_schema(sql, name)
            raise InputError("this is a store already, and needs no import; use `hygiene check` on it", name)
        return [(key, openclaw_db.read_log(sql, key, f"{name}#{key}")) for key in _keys(sql, name, wanted, False)]

    return _read(name, read)


def _read(name: str, work: Work[Outcome]) -> Outcome:
    if not is_database(Path(name)):
        raise InputError("not an SQLite database" if os.path.exists(name) else "No such file or directory", name)
    with closing(Connection(Path(name), read_only=True)) as connection:
        return connection.read(work)


def _sessions(sql: sqlite3.Connection, name: str) -> list[SessionInfo]:
    if openclaw_db.is_openclaw(sql):
        return openclaw_db.sessions(sql)
    store.require_current_schema(sql, name)
    return store.sessions(sql)


def _keys(sql: sqlite3.Connection, name: str, wanted: str | None, one: bool) -> list[str]:
    keys = [wanted] if wanted else [info.key for info in _sessions(sql, name) if info.entries]
    if not keys:
        raise InputError("the database holds no session", name)
    if one and len(keys) > 1:
        shown = ", ".join(keys[:_KEYS_SHOWN]) + (", ..." if len(keys) > _KEYS_SHOWN else "")
        raise InputError(f"choose a session, in Python with session= and in the command with --session: {shown}", name)
    return keys


def _history(sql: sqlite3.Connection, name: str, key: str) -> Source:
    if openclaw_db.is_openclaw(sql):
        return from_log(openclaw_db.read_log(sql, key, f"{name}#{key}"))
    store.require_current_schema(sql, name)
    owner, rows = store.rows(sql, key)
    if not owner:
        raise InputError(f"there is no session {key!r}", name)
    timeline = Timeline(owner)
    for row in rows:
        timeline.apply(row)
    return from_timeline(timeline, f"{name}#{key}")
