"""Our SQLite file: opening it, its migrations, and every statement."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..errors import StoreError

APPLICATION_ID = 0x54487967
BUSY_SECONDS = 60

# Append only: the schema version is the number of migrations applied.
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


def connect_read_only(path: Path) -> sqlite3.Connection:
    """With no log beside it the file is complete, and `immutable` keeps SQLite from creating one."""
    resolved = path.resolve()
    mode = "mode=ro" if Path(f"{resolved}-wal").exists() else "immutable=1&mode=ro"
    return sqlite3.connect(f"{resolved.as_uri()}?{mode}", uri=True, isolation_level=None, check_same_thread=False)


@contextmanager
def store_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeEncodeError, OverflowError) as error:
        raise StoreError(
            str(error) if isinstance(error, sqlite3.Error) else "a key or id is not valid", str(path)
        ) from error
    except OSError as error:
        raise StoreError(error.strerror or "cannot be opened", str(path)) from error


class Database:
    """One connection, shared by threads under `lock`."""

    def __init__(self, path: Path, read_only: bool) -> None:
        self.path = path
        self.read_only = read_only
        self.lock = threading.RLock()
        with store_errors(path):
            if read_only:
                self._connection = connect_read_only(path)
            else:
                # Not if it exists: closing any descriptor of a file drops this process's SQLite locks on it.
                if not path.exists() and str(path) != ":memory:":
                    path.touch(0o600)
                self._connection = sqlite3.connect(
                    os.fspath(path), timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
                )
            try:
                if not read_only:
                    self._set_up()
                elif self._version() < len(MIGRATIONS):
                    raise StoreError("the database is empty or needs upgrading; open it once with Store", str(path))
            except BaseException:
                self._connection.close()
                raise

    def _version(self) -> int:
        application, version, tables = self._connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or tables):
            raise StoreError("this database belongs to another program; it was not changed", str(self.path))
        if version > len(MIGRATIONS):
            raise StoreError(
                f"schema {version} is newer than this release's {len(MIGRATIONS)}; upgrade transcript-hygiene",
                str(self.path),
            )
        return int(version)

    def _set_up(self) -> None:
        outdated = self._version() < len(MIGRATIONS)
        self._use_wal()
        self._connection.execute("PRAGMA foreign_keys = ON")
        self._connection.execute("PRAGMA synchronous = FULL")  # an acknowledged append survives a power cut
        self._connection.execute("PRAGMA secure_delete = ON")
        if outdated:
            with self.transaction():
                for migration in MIGRATIONS[self._version() :]:
                    for statement in migration:
                        self._connection.execute(statement)
                self._connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _use_wal(self) -> None:
        """SQLite does not wait for the lock that this needs, so two processes creating one store must retry."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Takes the write lock at once, so what is read inside stays true. It may be nested."""
        with self.lock, store_errors(self.path):
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def insert(
        self,
        session: str,
        kind: str,
        data: str,
        *,
        key: str | None = None,
        format: str = "",
        model: str = "",
        messages: str | None = None,
    ) -> tuple[int, bool]:
        """The entry's id, and whether it is new. Call it inside a transaction."""
        execute = self._connection.execute
        found = execute("SELECT id FROM sessions WHERE key = ?", (session,)).fetchone()
        owner = found[0] if found else execute("INSERT INTO sessions (key) VALUES (?)", (session,)).lastrowid
        if key is not None:
            known = execute("SELECT id FROM entries WHERE session = ? AND idempotency_key = ?", (owner, key)).fetchone()
            if known:
                return known[0], False
        row = (owner, kind, time.time_ns() // 1_000_000, key, format, ascii(model)[1:-1], data, messages)
        return execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0, True

    def rows(self, session: str, after: int = 0, kind: str = "%") -> tuple[int, list[Row]]:
        """The session's own id (0 if it has none yet) and its entries after this one, from one snapshot."""
        with self.lock, store_errors(self.path):
            found = self._connection.execute(
                "SELECT s.id, e.id, kind, time, format, model, data, messages FROM sessions s"
                " LEFT JOIN entries e ON e.session = s.id AND e.id > ? AND kind LIKE ? WHERE s.key = ? ORDER BY e.id",
                (after, kind, session),
            ).fetchall()
        return (found[0][0] if found else 0), [Row._make(row[1:]) for row in found if row[1] is not None]

    def last_snapshot(self, session: str) -> str | None:
        with self.lock, store_errors(self.path):
            found = self._connection.execute(
                "SELECT data FROM entries WHERE session = (SELECT id FROM sessions WHERE key = ?) AND kind = 'snapshot'"
                " ORDER BY id DESC LIMIT 1",
                (session,),
            ).fetchone()
        return found[0] if found else None

    def sessions(self) -> list[SessionInfo]:
        with self.lock, store_errors(self.path):
            found = self._connection.execute(
                "SELECT key, n, time"
                " FROM (SELECT session, count(*) AS n, max(id) AS last FROM entries GROUP BY session) g"
                " JOIN sessions s ON s.id = g.session JOIN entries e ON e.id = last ORDER BY last DESC"
            ).fetchall()
        return [SessionInfo(*row) for row in found]

    def delete(self, session: str) -> bool:
        with self.transaction():
            return self._connection.execute("DELETE FROM sessions WHERE key = ?", (session,)).rowcount > 0
