"""What a store asks of a database, and every statement that changes a session. Both databases run the same ones."""

import os
import time
from pathlib import Path
from typing import Protocol

from ..sources.database import Outcome, Sql, Work, is_url
from ..sources.store import Row, to_column
from .locks import Locks
from .postgres import PostgresDatabase
from .sqlite import SqliteDatabase


class Database(Protocol):
    name: str  # safe to show
    read_only: bool

    @property
    def locks(self) -> Locks: ...

    def run(self, work: Work[Outcome]) -> Outcome:
        """Run `work` outside a transaction, as suits a single statement."""

    def write(self, work: Work[Outcome], *sessions: str) -> Outcome:
        """Run `work` with these sessions' write locks. All of it is stored, or none. It may be run more than once."""

    def erase(self) -> None:
        """Clear what deleted rows left on the disk, as far as the database allows."""

    def close(self) -> None: ...


def connect(location: str | os.PathLike[str], read_only: bool) -> Database:
    if is_url(location):
        return PostgresDatabase(os.fspath(location), read_only)
    return SqliteDatabase(Path(location), read_only)


def now() -> int:
    return time.time_ns() // 1_000_000


def new_row(
    kind: str, data: str, *, key: str | None = None, format: str = "", model: str = "", messages: str | None = None
) -> Row:
    """An entry that has no id yet."""
    return Row(0, kind, now(), format, ascii(model)[1:-1], data, messages, None if key is None else to_column(key))


class Writer:
    """Adds to one session, inside `Database.write`."""

    def __init__(self, sql: Sql, session: str) -> None:
        self.sql = sql
        self._session = to_column(session)
        self._owner: int | None = None

    def find(self, key: str | None) -> int | None:
        """The entry with this idempotency key."""
        if key is None:
            return None
        found = self.sql.execute(
            "SELECT e.id FROM sessions s JOIN entries e ON e.session = s.id WHERE s.key = ? AND idempotency_key = ?",
            (self._session, to_column(key)),
        ).fetchone()
        return found[0] if found else None

    def add(self, row: Row) -> int:
        """Store the row under a new id, and return that."""
        if self._owner is None:
            found = self.sql.execute("SELECT id FROM sessions WHERE key = ?", (self._session,)).fetchone()
            create = "INSERT INTO sessions (key) VALUES (?)"
            self._owner = found[0] if found else self.sql.execute(create, (self._session,)).lastrowid
        added = self.sql.execute(
            "INSERT INTO entries (session, kind, time, format, model, data, messages, idempotency_key)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (self._owner, *row[1:]),
        )
        return added.lastrowid or 0


def delete(database: Database, sessions: list[str]) -> bool:
    found: set[str] = set()  # outside the work, whose second try may find that the first was committed

    def remove(sql: Sql) -> None:
        for key in sessions:
            if sql.execute("DELETE FROM sessions WHERE key = ?", (to_column(key),)).rowcount:
                found.add(key)

    database.write(remove, *sessions)
    database.erase()
    return bool(found)
