"""Reads our own store: whether an SQLite file is one, and its rows in either database."""

from typing import NamedTuple

from ..core.errors import StoreError
from ..engine.plain import is_encodable
from .database import Sql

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
    key: str | bytes | None = None  # the idempotency key, as `to_column` gives it


class SessionInfo(NamedTuple):
    key: str
    entries: int
    updated: int  # milliseconds since the epoch


def schema_of(sql: Sql, name: str) -> int:
    """0 for an empty database. One that we must not touch is an error."""
    application, version, tables = sql.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StoreError("this database belongs to another program; it was not changed", name)
    return known_schema(version, SCHEMA, name)


def known_schema(version: int, newest: int, name: str) -> int:
    if version > newest:
        raise StoreError(f"schema {version} is newer than this release's {newest}; upgrade transcript-hygiene", name)
    return version


def require_current_schema(sql: Sql, name: str) -> None:
    if schema_of(sql, name) < SCHEMA:
        raise StoreError("the database is empty or needs upgrading; open it once with Store", name)


def to_column(key: object) -> str | bytes:
    """A session's key or an idempotency key. A lone surrogate is not UTF-8, so such a key is stored as bytes."""
    text = str.__str__(key) if isinstance(key, str) else str(key)
    return text if text.isascii() or is_encodable(text) else text.encode(errors="surrogatepass")


def from_column(key: str | bytes) -> str:
    return key if isinstance(key, str) else key.decode(errors="surrogatepass")


def rows(sql: Sql, session: str, after: int = 0) -> tuple[int, list[Row]]:
    """The session's own id (0 if it has none yet) and its entries after this one, from one snapshot."""
    found = sql.execute(
        "SELECT s.id, e.id, kind, time, format, model, data, messages, idempotency_key FROM sessions s"
        " LEFT JOIN entries e ON e.session = s.id AND e.id > ? WHERE s.key = ? ORDER BY e.id",
        (after, to_column(session)),
    ).fetchall()
    return (found[0][0] if found else 0), [Row._make(row[1:]) for row in found if row[1] is not None]


def last_snapshot(sql: Sql, session: str) -> str | None:
    found = sql.execute(
        "SELECT data FROM entries WHERE session = (SELECT id FROM sessions WHERE key = ?) AND kind = 'snapshot'"
        " ORDER BY id DESC LIMIT 1",
        (to_column(session),),
    ).fetchone()
    return found[0] if found else None


def sessions(sql: Sql) -> list[SessionInfo]:
    found = sql.execute(
        "SELECT key, n, time FROM (SELECT session, count(*) AS n, max(id) AS last FROM entries GROUP BY session) g"
        " JOIN sessions s ON s.id = g.session JOIN entries e ON e.id = last ORDER BY last DESC"
    ).fetchall()
    return [SessionInfo(from_column(key), count, updated) for key, count, updated in found]
