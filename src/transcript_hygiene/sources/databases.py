"""The sessions in our database or OpenClaw's. Each function reads from one snapshot, whoever writes meanwhile."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ..core.errors import InputError
from . import openclaw_db, postgres, sqlite, store
from .database import Outcome, Sql, Work, is_url, name_of
from .openclaw_log import Log
from .source import Source, from_log, from_timeline
from .store import SessionInfo
from .timeline import Timeline

_KEYS_SHOWN = 5


def sessions(location: str) -> list[SessionInfo]:
    return _read(location, _sessions)


def histories(location: str, wanted: str | None, one: bool) -> list[Source]:
    name = name_of(location)
    return _read(location, lambda sql: [_history(sql, name, key) for key in _keys(sql, name, wanted, one)])


def logs(location: str, wanted: str | None) -> list[tuple[str | None, Log]]:
    name = name_of(location)

    def read(sql: Sql) -> list[tuple[str | None, Log]]:
        if not _is_openclaw(sql):
            raise InputError("this is a store already, and needs no import; use `hygiene check` on it", name)
        return [(key, openclaw_db.read_log(sql, key, f"{name}#{key}")) for key in _keys(sql, name, wanted, False)]

    return _read(location, read)


def _read(location: str, work: Work[Outcome]) -> Outcome:
    if is_url(location):
        with closing(postgres.Pool(location, read_only=True)) as pool:
            return pool.read(work)
    if not sqlite.is_database(Path(location)):
        reason = "not an SQLite database" if os.path.exists(location) else "No such file or directory"
        raise InputError(reason, location)

    def checked(sql: Sql) -> Outcome:
        if not _is_openclaw(sql):
            store.require_current_schema(sql, location)
        return work(sql)

    with closing(sqlite.Connection(Path(location), read_only=True)) as connection:
        return connection.read(checked)


def _is_openclaw(sql: Sql) -> bool:
    return isinstance(sql, sqlite3.Connection) and openclaw_db.is_openclaw(sql)


def _sessions(sql: Sql) -> list[SessionInfo]:
    return openclaw_db.sessions(sql) if _is_openclaw(sql) else store.sessions(sql)


def _keys(sql: Sql, name: str, wanted: str | None, one: bool) -> list[str]:
    keys = [wanted] if wanted else [info.key for info in _sessions(sql) if info.entries]
    if not keys:
        raise InputError("the database holds no session", name)
    if one and len(keys) > 1:
        shown = ", ".join(keys[:_KEYS_SHOWN]) + (", ..." if len(keys) > _KEYS_SHOWN else "")
        raise InputError(f"choose a session, in Python with session= and in the command with --session: {shown}", name)
    return keys


def _history(sql: Sql, name: str, key: str) -> Source:
    if _is_openclaw(sql):
        return from_log(openclaw_db.read_log(sql, key, f"{name}#{key}"))
    owner, rows = store.rows(sql, key)
    if not owner:
        raise InputError(f"there is no session {key!r}", name)
    return from_timeline(Timeline(owner, rows), f"{name}#{key}")
