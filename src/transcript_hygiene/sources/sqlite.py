"""A connection to an SQLite file that stays right across threads, interrupts and forks.

Work is handed over as a function, and runs between BEGIN and COMMIT in one frame of `Connection`. So no exception,
wherever it strikes, can leave a transaction open for later work to join.

SQLite keeps each process's file locks in its memory. A forked child inherits that memory without the locks, and
would write to a log that another process feels free to delete. So every connection is closed before a fork, and
opened again when it is next needed.
"""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ..core.errors import StoreError
from .database import Outcome, holding

Work = Callable[[sqlite3.Connection], Outcome]

MEMORY = ":memory:"
SIDE_FILES = ("-wal", "-shm", "-journal")
BUSY_SECONDS = 60
# Ctrl-C, other threads and forks cannot get through while SQLite waits, so it waits in short spells.
_SPELL_SECONDS = 0.1
_WITHOUT_LOCKS = "mode=ro&immutable=1"
# What a reader that may not write is told while a writer is still opening the log.
_LOG_NOT_READY = (sqlite3.SQLITE_READONLY_RECOVERY, sqlite3.SQLITE_READONLY_CANTINIT)


class Busy(Exception):
    """Another connection was in the way. Work that raises this is tried again."""


def is_database(path: Path) -> bool:
    """Asks SQLite: opening and closing the file by other means would drop every lock that this process has on it."""
    if not os.path.isfile(path):
        return False
    try:
        with closing(sqlite3.connect(_uri(path, _WITHOUT_LOCKS), uri=True)) as connection:
            return bool(connection.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)


class Connection:
    """Threads take turns on it. `set_up` runs whenever it is opened."""

    def __init__(self, path: Path, *, read_only: bool, set_up: Work[object] | None = None) -> None:
        self.name = str(path)
        self.read_only = read_only
        self.file = None if self.name == MEMORY else Path(os.path.realpath(path))
        self._set_up = set_up
        self._lock = threading.RLock()
        self._sqlite: sqlite3.Connection | None = None
        self._ready = self._closed = False
        self._opened_as: object = None  # for a reader, the file's stamp when it was opened
        self._unlocked = False
        try:
            _process.notice_fork()
            holding(_process.lock, self._register, self.name)
            self.run(lambda connection: None)
        except BaseException:
            self._disconnect()
            raise

    def read(self, work: Work[Outcome]) -> Outcome:
        """Run `work` on one snapshot."""
        return self.run(lambda connection: transact(connection, work, "BEGIN"))

    def run(self, work: Work[Outcome]) -> Outcome:
        """Run `work` outside a transaction, as suits a single statement."""
        _process.notice_fork()
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                return holding(self._lock, lambda: self._attempt(work), self.name)
            except Busy:
                if time.monotonic() > deadline:
                    raise StoreError(f"the database is locked, and stayed so for {BUSY_SECONDS} s", self.name) from None
                time.sleep(0.002)

    def close(self) -> None:
        _process.notice_fork()
        self._closed = True
        holding(self._lock, self._disconnect, self.name)

    def _register(self) -> None:
        _process.connections.add(self)
        if self.file is not None and not self.read_only:
            try:
                self.file.touch(0o600, exist_ok=False)
            except FileExistsError:
                pass
            except OSError as error:
                raise StoreError(error.strerror or "cannot be created", self.name) from error

    def _attempt(self, work: Work[Outcome]) -> Outcome:
        if self._closed:
            raise StoreError("the store is closed", self.name)
        try:
            try:
                return work(self._sqlite if self._ready and self._sqlite else self._connect())
            finally:
                self._check_unchanged()
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if code & 0xFF == sqlite3.SQLITE_BUSY or code in _LOG_NOT_READY:
                raise Busy from None
            raise StoreError(str(error), self.name) from error
        except (UnicodeEncodeError, OverflowError) as error:
            raise StoreError("a key or id is not valid", self.name) from error
        except OSError as error:
            raise StoreError(error.strerror or "cannot be opened", self.name) from error

    def _connect(self) -> sqlite3.Connection:
        self._disconnect()
        address = MEMORY if self.file is None else _uri(self.file, self._mode(self.file))
        self._sqlite = connection = sqlite3.connect(
            address, uri=True, timeout=_SPELL_SECONDS, isolation_level=None, check_same_thread=False
        )
        if self.read_only:
            connection.execute("PRAGMA query_only = ON")
            connection.execute("PRAGMA schema_version").fetchall()  # takes the locks, or shows that it cannot
        if self._set_up is not None:
            self._set_up(connection)
        self._ready = True
        return connection

    def _mode(self, file: Path) -> str:
        """A reader takes its locks in files beside the database, which only a connection that may write removes."""
        self._unlocked = False
        if not self.read_only:
            return "mode=rw"
        self._opened_as = stamp = _Stamp.of(file)
        if stamp.logs:
            return "mode=ro"
        if all(os.access(path, os.W_OK, effective_ids=os.name == "posix") for path in (file, file.parent)):
            return "mode=rw"
        self._unlocked = True  # lock files of ours, if we could make them at all, would shut the owner out
        return _WITHOUT_LOCKS

    def _check_unchanged(self) -> None:
        """What was read without locks, or a failure to get them, counts only if no writer came or went meanwhile."""
        exposed = self.read_only and (self._unlocked or not self._ready)
        if exposed and self.file is not None and _Stamp.of(self.file) != self._opened_as:
            self._disconnect()
            raise Busy

    def _disconnect(self) -> None:
        self._ready = False
        if self._sqlite is not None:
            self._sqlite.close()


def _uri(file: Path, query: str) -> str:
    return f"file:{quote(os.fsencode(file), safe='')}?{query}"


def transact(connection: sqlite3.Connection, work: Work[Outcome], begin: str = "BEGIN IMMEDIATE") -> Outcome:
    with connection:  # rolls back in C, where no second interrupt can stop it
        connection.execute(begin)
        outcome = work(connection)
        connection.commit()
    return outcome


class _Stamp(NamedTuple):
    """Changes when the file does."""

    version: tuple[int, int, int]
    logs: list[str]  # the files that lie beside it while it is in use

    @classmethod
    def of(cls, file: Path) -> "_Stamp":
        status = file.stat()
        logs = [suffix for suffix in SIDE_FILES if os.path.exists(f"{file}{suffix}")]
        return cls((status.st_ino, status.st_size, status.st_mtime_ns), logs)


class _Process:
    """The connections of this process, for taking them through a fork."""

    def __init__(self) -> None:
        self.id = os.getpid()
        self.lock = threading.RLock()
        self.connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._taken = threading.local()

    def before_fork(self) -> None:
        taken = self._taken.locks = []
        self.lock.acquire()
        taken.append(self.lock)
        for connection in list(self.connections):
            connection._lock.acquire()
            taken.append(connection._lock)
            if connection.file is not None:
                connection._disconnect()

    def after_fork(self) -> None:
        for lock in vars(self._taken).pop("locks", []):
            lock.release()

    def notice_fork(self) -> None:
        """Start afresh in a child. Servers that fork in C, as uWSGI does, call no hooks, so we ask at each use."""
        if self.id != os.getpid():
            self.lock = threading.RLock()
            for connection in list(self.connections):
                connection._lock = threading.RLock()
                if connection.file is not None:
                    connection._disconnect()
            self.id = os.getpid()


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_process.before_fork, after_in_parent=_process.after_fork, after_in_child=_process.notice_fork
    )
