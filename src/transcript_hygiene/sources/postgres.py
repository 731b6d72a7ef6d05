"""Connections to PostgreSQL that stay right across threads, interrupts, forks and restarts of the server.

Work is handed over as a function. A connection goes back to the pool only outside a transaction; any other is closed,
which rolls it back. Work whose connection drops is run again on a new one.
"""

import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import cycle
from typing import Any, NamedTuple

from ..core.errors import StoreError
from .database import Outcome, PerProcess, holding, name_of
from .store import known_schema

SCHEMA = 1
RECONNECT_SECONDS = 30
MAX_CONNECTIONS = 8

# A server that went silent must not hang its clients. The URL may set other values.
_CLIENT_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "fallback_application_name": "transcript-hygiene",
}
# Nor must a client that went silent keep its locks. And a commit that was acknowledged must be on the disk.
_SERVER_SETTINGS = """
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 25000; SET lock_timeout = '60s'; SET idle_session_timeout = 0;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_ESCAPED = "\x1b"


class Dropped(Exception):
    """The connection is gone, or could not be made. Work that raises this is tried again."""


class Result(NamedTuple):
    rows: list[Any]
    rowcount: int

    @property
    def lastrowid(self) -> int:
        return int(self.rows[0][0])

    def fetchone(self) -> Any:
        return self.rows[0] if self.rows else None

    def fetchall(self) -> list[Any]:
        return self.rows


@lru_cache
def _translated(statement: str) -> str:
    """Our tables have a prefix here, since the database may hold other applications' tables too."""
    statement = re.sub(r"\b(FROM|JOIN|INTO) (sessions|entries)\b", r"\1 hygiene_\2", statement).replace("?", "%s")
    return f"{statement} RETURNING id" if statement.startswith("INSERT") else statement


def _escape(value: Any) -> Any:
    """PostgreSQL's text holds neither bytes nor NUL, so such a value is stored in hexadecimal behind a mark."""
    if isinstance(value, bytes):
        return f"{_ESCAPED}b{value.hex()}"
    if isinstance(value, str) and ("\0" in value or value.startswith(_ESCAPED)):
        return f"{_ESCAPED}s{value.encode().hex()}"
    return value


def _unescape(value: Any) -> Any:
    if not (isinstance(value, str) and value.startswith(_ESCAPED)):
        return value
    raw = bytes.fromhex(value[2:])
    return raw if value[1] == "b" else raw.decode()


class Connection:
    """One connection. Errors leave it without psycopg's own, which may quote a row or the password."""

    def __init__(self, parameters: dict[str, Any], name: str) -> None:
        self._name = name
        self._psycopg = _driver(name)
        try:
            self.raw = self._psycopg.connect(**parameters, autocommit=True)
        except self._psycopg.Error as error:
            reason = " ".join(str(error).split())
        else:
            self._process = os.getpid()
            _connections[id(self)] = self
            return
        raise Dropped(reason)

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Result:
        """Run a statement that is spelt for SQLite."""
        found = self.query(_translated(statement), [_escape(value) for value in values])
        return Result([tuple(map(_unescape, row)) for row in found.rows], found.rowcount)

    def query(self, statement: str, values: Sequence[Any] | None = None) -> Result:
        """Run PostgreSQL's own SQL. Without `values`, it may be several statements, and takes one round trip."""
        try:
            cursor = self.raw.execute(statement, values, prepare=None if values else False)
            return Result(cursor.fetchall() if cursor.rownumber is not None else [], cursor.rowcount)
        except self._psycopg.Error as error:
            reason = error.diag.message_primary or str(error).partition("\n")[0]
        raise Dropped(reason) if self.raw.closed else StoreError(reason, self._name)

    def is_idle(self) -> bool:
        return bool(self.raw.pgconn.transaction_status == self._psycopg.pq.TransactionStatus.IDLE)

    def close(self) -> None:
        if self._process == os.getpid():
            self.raw.close()

    def disown(self) -> None:
        """In a forked child, let go of the parent's socket: our copy would keep its locks alive after its death."""
        if self._process != os.getpid() and not self.raw.closed:
            with suppress(OSError, self._psycopg.Error), open(os.devnull) as nothing:
                os.dup2(nothing.fileno(), self.raw.fileno(), inheritable=False)


_connections: weakref.WeakValueDictionary[int, Connection] = weakref.WeakValueDictionary()


def _disown_inherited() -> None:
    for reference in _connections.valuerefs():
        if (connection := reference()) is not None:
            connection.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_inherited)


def _driver(name: str) -> Any:
    try:
        import psycopg
    except ImportError as error:
        raise StoreError('PostgreSQL needs psycopg: pip install "transcript-hygiene[postgres]"', name) from error
    return psycopg


def _parameters(url: str, name: str) -> dict[str, Any]:
    """libpq quotes what it cannot read, and reads the rest of a password with @ or / as a host or a database."""
    scheme = re.match(r"postgres(?:ql)?(?:\+\w+)?://", url)  # SQLAlchemy's URLs name a driver
    if scheme is None:
        raise StoreError("a store is the path of a file, or a string that starts with postgresql://", name)
    psycopg = _driver(name)
    with suppress(psycopg.Error, UnicodeError):
        given = psycopg.conninfo.conninfo_to_dict(f"postgresql://{url[scheme.end() :]}")
        place = given.get("host", "") + given.get("dbname", "")
        if "@" not in place and re.fullmatch(r"[\d,]*", given.get("port", "")):
            return {**_CLIENT_DEFAULTS, **given, "client_encoding": "UTF8"}
    raise StoreError("not a valid PostgreSQL URL; percent-encode any @, /, ? or % in its password", name)


class _Connections:
    """Those of one pool in one process."""

    def __init__(self) -> None:
        _disown_inherited()
        self.idle: list[Connection] = []
        # Not a semaphore, which an interrupt can leave locked. These locks also know whether the caller has them.
        self._permits: list[Any] = [threading.RLock() for _ in range(MAX_CONNECTIONS)]
        self.threads = threading.local()

    def with_permit(self, work: Callable[[], Outcome]) -> Outcome:
        try:
            for n, permit in enumerate(cycle(self._permits)):
                if permit.acquire(timeout=0 if n < MAX_CONNECTIONS else 0.005):
                    break
            outcome = work()
            permit.release()
            return outcome
        except BaseException:
            for permit in self._permits:
                if permit._is_owned():
                    permit.release()
            raise


class Pool:
    """Lends a connection for the length of one call, so nobody holds one while waiting for anything but the server."""

    def __init__(self, url: str, *, read_only: bool) -> None:
        self.name = name_of(url)
        self.read_only = read_only
        self._parameters = _parameters(url, self.name)
        self._own = PerProcess(_Connections)
        self._closed = False
        try:
            self.retrying(lambda: self._lend(self._set_up), 0)  # a wrong address is reported at once
        except BaseException:
            Pool.close(self)
            raise

    def run(self, work: Callable[[Connection], Outcome]) -> Outcome:
        """Run `work` outside a transaction, as suits a single statement."""
        return self.retrying(lambda: self._lend(work), RECONNECT_SECONDS)

    def read(self, work: Callable[[Connection], Outcome]) -> Outcome:
        """Run `work` on one snapshot."""
        return self.run(lambda sql: transact(sql, work, "BEGIN ISOLATION LEVEL REPEATABLE READ"))

    def close(self) -> None:
        self._closed = True
        self._close_idle()

    def connect(self) -> Connection:
        if self._closed:
            raise StoreError("the store is closed", self.name)
        connection = Connection(self._parameters, self.name)
        try:
            connection.query(_SERVER_SETTINGS + ("; SET default_transaction_read_only = on" if self.read_only else ""))
        except BaseException:
            connection.close()
            raise
        return connection

    def retrying(self, attempt: Callable[[], Outcome], seconds: float) -> Outcome:
        deadline, pause = None, 0.0
        while True:
            try:
                return attempt()
            except Dropped as error:
                deadline = deadline or time.monotonic() + seconds
                if time.monotonic() >= deadline:
                    raise StoreError(str(error), self.name) from None
            self._close_idle()  # they were probably cut off too
            time.sleep(pause)
            pause = min(pause * 2 + 0.02, 0.5)

    def schema(self, sql: Connection) -> int:
        """0 if our tables are not there yet."""
        tables = "SELECT 1 FROM pg_class WHERE relname = 'hygiene_schema' AND pg_table_is_visible(oid)"
        if not sql.query(tables).rows:
            return 0
        return known_schema(sql.query("SELECT version FROM hygiene_schema").fetchone()[0], SCHEMA, self.name)

    def _set_up(self, sql: Connection) -> None:
        if self.schema(sql) < SCHEMA:
            raise StoreError("the database holds no store, or needs upgrading; open it once with Store", self.name)

    def _lend(self, work: Callable[[Connection], Outcome]) -> Outcome:
        own = self._own.get()

        def borrow() -> Outcome:
            try:
                connection = own.idle.pop()
            except IndexError:
                connection = self.connect()
            try:
                return work(connection)
            finally:
                if connection.is_idle() and not self._closed:
                    own.idle.append(connection)
                else:
                    connection.close()

        return holding(
            vars(own.threads).setdefault("lock", threading.RLock()), lambda: own.with_permit(borrow), self.name
        )

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._own.get().idle.pop().close()


def transact(sql: Connection, work: Callable[[Connection], Outcome], begin: str) -> Outcome:
    sql.query(begin)
    try:
        outcome = work(sql)
    except Exception:
        with suppress(Dropped, StoreError):  # only to save the connection: the pool would close it otherwise
            sql.query("ROLLBACK")
        raise
    sql.query("COMMIT")
    return outcome
