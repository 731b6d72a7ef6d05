"""A store in PostgreSQL: its migrations, its transactions, and its locks.

Readers ask for the entries after the last one that they saw, so within a session ids must be committed in order.
A writer therefore takes the session's write lock before it draws an id, and keeps it until it commits.

If the connection drops during COMMIT, the write may or may not be stored. So each write stamps its rows with a random
receipt, and the next try looks for that. The write lock makes it wait until the first try has ended either way.
"""

import secrets
import threading
from collections.abc import Hashable
from contextlib import suppress

from ..core.errors import StoreError
from ..sources import postgres
from ..sources.database import Outcome, PerProcess, Work
from ..sources.postgres import Connection, Dropped, Pool, transact
from ..sources.store import to_column
from .locks import lock_number

# Append only: `postgres.SCHEMA` is the number of migrations.
MIGRATIONS = [
    """
    CREATE TABLE hygiene_schema (version integer NOT NULL);
    INSERT INTO hygiene_schema VALUES (0);
    CREATE TABLE hygiene_sessions (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key text NOT NULL UNIQUE);
    CREATE TABLE hygiene_entries (
        id bigint GENERATED ALWAYS AS IDENTITY,
        session bigint NOT NULL REFERENCES hygiene_sessions (id) ON DELETE CASCADE,
        kind text NOT NULL,
        time bigint NOT NULL,
        idempotency_key text,
        format text NOT NULL,
        model text NOT NULL,
        data text NOT NULL,
        messages text,
        receipt text DEFAULT current_setting('hygiene.receipt', true),
        PRIMARY KEY (session, id)
    );
    CREATE INDEX hygiene_snapshots ON hygiene_entries (session, id) WHERE kind = 'snapshot';
    CREATE UNIQUE INDEX hygiene_entries_once ON hygiene_entries (session, idempotency_key)
        WHERE idempotency_key IS NOT NULL
    """,
]
# Whatever the server's default: each statement must see what was committed while we waited for the lock.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_PROBE = "SELECT CASE WHEN pg_try_advisory_lock_shared(%s) THEN NOT pg_advisory_unlock_shared(%s) ELSE true END"


class PostgresDatabase(Pool):
    def __init__(self, url: str, read_only: bool) -> None:
        self._table = 0  # its number keeps the locks of stores in different schemas apart
        self._address: Hashable = None
        super().__init__(url, read_only=read_only)
        self.locks = AdvisoryLocks(self, self._address, self._table)

    def write(self, work: Work[Outcome], *sessions: str) -> Outcome:
        receipt = secrets.token_hex(8)
        numbers = sorted({lock_number("write", key) ^ self._table for key in sessions})
        locks = "".join(f"; SELECT pg_advisory_xact_lock({number})" for number in numbers)
        in_doubt: list[Outcome] = []

        def once(sql: Connection) -> Outcome:
            stored = "SELECT 1 FROM sessions s JOIN entries e ON e.session = s.id WHERE s.key = ? AND receipt = ?"
            if not (in_doubt and any(sql.execute(stored, (to_column(key), receipt)).rows for key in sessions)):
                in_doubt[:] = [work(sql)]
            return in_doubt[0]

        return self.run(lambda sql: transact(sql, once, f"{_BEGIN}; SET LOCAL hygiene.receipt = '{receipt}'{locks}"))

    def erase(self) -> None:
        """Only the server's own vacuum, and the end of its logs and backups, can do that."""

    def close(self) -> None:
        super().close()
        self.locks.close()

    def _set_up(self, sql: Connection) -> None:
        if not self.read_only and self.schema(sql) < postgres.SCHEMA:
            transact(sql, self._migrate, f"{_BEGIN}; SELECT pg_advisory_xact_lock({lock_number('schema')})")
        super()._set_up(sql)
        self._table = sql.query("SELECT 'hygiene_entries'::regclass::oid").fetchone()[0]
        self._address = sql.raw.info.host, sql.raw.info.port, sql.raw.info.dbname

    def _migrate(self, sql: Connection) -> None:
        for migration in MIGRATIONS[self.schema(sql) :]:
            sql.query(migration)
        sql.query(f"UPDATE hygiene_schema SET version = {postgres.SCHEMA}")


class _Holder:
    """The connection on which a process holds all its locks. They last as long as it does."""

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.connection: Connection | None = None
        self.pulse = 0  # a lock that this connection alone ever takes, so others can tell whether it is alive
        self.held: dict[int, int] = {}  # each lock, and the pulse of the connection that took it

    def hang_up(self) -> None:
        self.held = {}
        if self.connection is not None:
            self.connection.close()
        self.connection = None


class AdvisoryLocks:
    """One connection holds them all, so that a run does not cost a connection while its model or tools work."""

    def __init__(self, pool: Pool, address: Hashable, table: int) -> None:
        self.scope = address, table
        self._pool = pool
        self._table = table
        self._own = PerProcess(_Holder)

    def acquire(self, number: int) -> bool:
        def attempt() -> bool:
            own = self._own.get()
            with own.mutex:
                if number not in own.held and self._ask(own, "pg_try_advisory_lock", number):
                    own.held[number] = own.pulse
                return number in own.held

        return self._pool.retrying(attempt, postgres.RECONNECT_SECONDS)

    def release(self, number: int) -> None:
        own = self._own.get()
        with own.mutex, suppress(Dropped, StoreError):  # hanging up has freed it
            if number in own.held:
                self._ask(own, "pg_advisory_unlock", number)
                del own.held[number]

    def is_taken(self, sql: Connection, number: int) -> bool:
        return bool(sql.query(_PROBE, [number ^ self._table] * 2).fetchone()[0])

    def is_ours(self, sql: Connection, number: int) -> bool:
        """Asks the server, since we may not have noticed that the connection dropped."""
        pulse = self._own.get().held.get(number)
        return pulse is not None and self.is_taken(sql, pulse)

    def close(self) -> None:
        own = self._own.get()
        with own.mutex:
            own.hang_up()

    def _ask(self, own: _Holder, function: str, number: int) -> bool:
        try:
            if own.connection is None:
                own.connection, own.pulse = self._pool.connect(), secrets.randbits(62)
                own.connection.query(f"SELECT pg_advisory_lock({own.pulse ^ self._table})")
            return bool(own.connection.query(f"SELECT {function}(%s)", [number ^ self._table]).fetchone()[0])
        except BaseException:
            own.hang_up()  # we no longer know what it holds
            raise
