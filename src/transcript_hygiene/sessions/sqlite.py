"""A store in an SQLite file: its migrations, its transactions, and erasing what was deleted."""

import sqlite3
from functools import partial
from pathlib import Path

from ..core.errors import StoreError
from ..sources import store
from ..sources.database import Outcome, Work
from ..sources.sqlite import Busy, Connection, transact
from .file_locks import FileLocks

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


class SqliteDatabase(Connection):
    def __init__(self, path: Path, read_only: bool) -> None:
        set_up = store.require_current_schema if read_only else _set_up
        super().__init__(path, read_only=read_only, set_up=partial(set_up, name=str(path)))
        self.locks = FileLocks(self.file, self.name)

    def write(self, work: Work[Outcome], *sessions: str) -> Outcome:
        return self.run(lambda sql: transact(sql, work))  # SQLite's write lock is for all sessions

    def erase(self) -> None:
        """`secure_delete` misses the copies that SQLite leaves when it moves rows between pages.

        Only rebuilding the file clears those, and only emptying the log clears the old pages there.
        """
        try:
            self.run(lambda sql: sql.execute("VACUUM").fetchall())
            self.run(_empty_log)
        except StoreError as error:
            reason = f"deleted, but not yet erased from the file ({error.reason}); call delete again"
            raise StoreError(reason, error.where) from error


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


def _empty_log(sql: sqlite3.Connection) -> None:
    if sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise Busy
