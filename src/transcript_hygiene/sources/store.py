"""Reads our own store: whether a file is one, and its rows."""

import sqlite3
from typing import NamedTuple

from ..core.errors import StoreError

APPLICATION_ID = 0x54487967
SCHEMA = 1


class Row(NamedTuple):
    id: int
    kind: str
    time: int
    format: str
    model: str
    data: str  # JSON, as it was given
    messages: str | None  # JSON: the same as openclaw messages, if it is not one already


class SessionInfo(NamedTuple):
    key: str
    entries: int
    updated: int  # milliseconds since the epoch


def schema_of(sql: sqlite3.Connection, name: str) -> int:
    """0 for an empty database. One that we must not touch is an error."""
    application, version, tables = sql.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StoreError("this database belongs to another program; it was not changed", name)
    if version > SCHEMA:
        raise StoreError(f"schema {version} is newer than this release's {SCHEMA}; upgrade transcript-hygiene", name)
    return int(version)


def require_current_schema(sql: sqlite3.Connection, name: str) -> None:
    if schema_of(sql, name) < SCHEMA:
        raise StoreError("the database is empty or needs upgrading; open it once with Store", name)


def rows(sql: sqlite3.Connection, session: str, after: int = 0, kind: str = "%") -> tuple[int, list[Row]]:
    """The session's own id (0 if it has none yet) and its entries after this one, from one snapshot."""
    found = sql.execute(
        "SELECT s.id, e.id, kind, time, format, model, data, messages FROM sessions s"
        " LEFT JOIN entries e ON e.session = s.id AND e.id > ? AND kind LIKE ? WHERE s.key = ? ORDER BY e.id",
        (after, kind, session),
    ).fetchall()
    return (found[0][0] if found else 0), [Row._make(row[1:]) for row in found if row[1] is not None]


def last_snapshot(sql: sqlite3.Connection, session: str) -> str | None:
    found = sql.execute(
        "SELECT data FROM entries WHERE session = (SELECT id FROM sessions WHERE key = ?) AND kind = 'snapshot'"
        " ORDER BY id DESC LIMIT 1",
        (session,),
    ).fetchone()
    return found[0] if found else None


def sessions(sql: sqlite3.Connection) -> list[SessionInfo]:
    found = sql.execute(
        "SELECT key, n, time FROM (SELECT session, count(*) AS n, max(id) AS last FROM entries GROUP BY session) g"
        " JOIN sessions s ON s.id = g.session JOIN entries e ON e.id = last ORDER BY last DESC"
    ).fetchall()
    return [SessionInfo(*row) for row in found]
