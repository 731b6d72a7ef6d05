"""Our SQLite file: its migrations, and every statement that writes."""

import sqlite3
import time
from functools import partial
from pathlib import Path

from ..core.errors import StoreError
from ..sources import store
from ..sources.sqlite import Busy, Connection, transact

# Append only: `store.SCHEMA` is the number of migrations.
MIGRATIONS = [
    (
        # AUTOINCREMENT, so that a reader never takes a new row for one that was deleted.
        "CREATE TABLE sessions (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE)",
        """CREATE TABLE entries (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            session INTEGER NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
            kind TEXT NOT NULL,
            time INTEGER NOT NULL,
            idempotency_key TEXT,
            format TEXT NOT NULL,
            model TEXT NOT NULL,
            data TEXT NOT NULL,
            messages TEXT
        )""",
        "CREATE INDEX entries_in_order ON entries (session, id)",
        "CREATE INDEX snapshots ON entries (session, id) WHERE kind = 'snapshot'",
        "CREATE UNIQUE INDEX entries_once ON entries (session, idempotency_key) WHERE idempotency_key IS NOT NULL",
    ),
]


def connect(path: Path, read_only: bool) -> Connection:
    set_up = store.require_current_schema if read_only else _set_up
    return Connection(path, read_only=read_only, set_up=partial(set_up, name=str(path)))


def _set_up(sql: sqlite3.Connection, name: str) -> None:
    outdated = store.schema_of(sql, name) < store.SCHEMA
    sql.execute("PRAGMA journal_mode = WAL")
    sql.execute("PRAGMA foreign_keys = ON")
    sql.execute("PRAGMA synchronous = FULL")  # an acknowledged append survives a power cut
    sql.execute("PRAGMA secure_delete = ON")
    if outdated:
        transact(sql, partial(_migrate, name=name))


def _migrate(sql: sqlite3.Connection, name: str) -> None:
    for migration in MIGRATIONS[store.schema_of(sql, name) :]:
        for statement in migration:
            sql.execute(statement)
    sql.execute(f"PRAGMA application_id = {store.APPLICATION_ID}")
    sql.execute(f"PRAGMA user_version = {store.SCHEMA}")


def insert(
    sql: sqlite3.Connection,
    session: str,
    kind: str,
    data: str,
    *,
    key: str | None = None,
    format: str = "",
    model: str = "",
    messages: str | None = None,
) -> tuple[int, bool]:
    """The entry's id, and whether it is new. Call it inside `Connection.write`."""
    found = sql.execute("SELECT id FROM sessions WHERE key = ?", (session,)).fetchone()
    owner = found[0] if found else sql.execute("INSERT INTO sessions (key) VALUES (?)", (session,)).lastrowid
    if key is not None:
        known = sql.execute("SELECT id FROM entries WHERE session = ? AND idempotency_key = ?", (owner, key)).fetchone()
        if known:
            return known[0], False
    row = (owner, kind, time.time_ns() // 1_000_000, key, format, ascii(model)[1:-1], data, messages)
    return sql.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0, True


def delete(connection: Connection, sessions: list[str]) -> bool:
    """Remove the sessions, and then every copy of their text.

    `secure_delete` misses the copies that SQLite leaves when it moves rows between pages. Only rebuilding the file
    clears those, and only emptying the log clears the old pages there.
    """
    keys = [(key,) for key in sessions]
    found = connection.write(lambda sql: sql.executemany("DELETE FROM sessions WHERE key = ?", keys).rowcount > 0)
    try:
        connection.run(lambda sql: sql.execute("VACUUM").fetchall())
        connection.run(_empty_log)
    except StoreError as error:
        reason = f"deleted, but not yet erased from the file ({error.reason}); call delete again"
        raise StoreError(reason, error.where) from error
    return found


def _empty_log(sql: sqlite3.Connection) -> None:
    if sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise Busy
