"""Runs on one session take turns.

Within a process, those who want a turn stand in a line, and only the first asks the database's `Locks` for it. That
never blocks: it tries, and sleeps between tries, so waiting costs no connection, and in asyncio no thread. It takes
two locks, the `next` place and then the turn itself. Whoever has just had a turn finds `next` taken, and so cannot
overtake a process that was waiting.

Each write looks, inside its transaction, whether the turn is the writer's or nobody's. A new holder first waits for
the write lock, so a write that passed that look is committed before the run reads anything.

A context variable tells the calls of a session which turns their caller has. Tasks inherit it, and threads do not.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from contextvars import ContextVar
from queue import Empty, SimpleQueue

from ..core.errors import InputError, SessionBusyError, TurnLostError
from ..sources.database import Outcome, PerProcess, Sql
from .database import Database
from .locks import lock_number

TIMEOUT = 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.02


class _Lines:
    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.of: dict[Hashable, list[Turn]] = {}


_lines = PerProcess(_Lines)
_taken: ContextVar[tuple["Turn", ...]] = ContextVar("turns", default=())


def _caller() -> tuple[int, object]:
    """The thread, and its asyncio task if it is in one."""
    try:
        return threading.get_ident(), sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):
        return threading.get_ident(), None


def _checked(timeout: float) -> float:
    if not isinstance(timeout, int | float) or not timeout >= 0:
        raise InputError("a timeout is a number of seconds; math.inf waits for ever", "timeout")
    return timeout


class Turn:
    """One turn on one session. `with` waits for it; asyncio drives `join`, `attempt` and `leave` itself."""

    def __init__(self, database: Database, key: str, timeout: float) -> None:
        self.session = database.locks.scope, key
        self._database = database
        self._timeout = _checked(timeout)
        self._lock, self._next = lock_number("turn", key), lock_number("next", key)
        self._process = 0  # the one in whose line it stands
        self._held = False
        self.flush: Callable[..., None] | None = None  # that of its run, if it is a run's
        self._mutex = threading.RLock()  # a cancelled task leaves while a thread may still attempt

    @property
    def held(self) -> bool:
        return self._held and self._process == os.getpid()

    def __enter__(self) -> None:
        woken: SimpleQueue[None] = SimpleQueue()  # unlike an Event, it is safe from interrupts
        try:
            self.join(lambda: woken.put(None), blocking=True)
            while (pause := self.attempt()) is not None:
                with suppress(Empty):
                    woken.get(timeout=pause)
        except BaseException:
            self.leave()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            self.leave()
        except BaseException:  # an interrupt must not leave it half done
            self.leave()
            raise
        _taken.set(tuple(turn for turn in _taken.get() if turn.held))

    def join(self, wake: Callable[[], object], blocking: bool) -> None:
        """Stand in line. `wake` is called, from any thread, when this turn comes to the front."""
        self._wake, self._owner = wake, _caller()
        self._deadline, self._pause = time.monotonic() + self._timeout, _FIRST_PAUSE
        lines = _lines.get()
        with lines.mutex:
            for other in lines.of.get(self.session, ()) if blocking else lines.of.get(self.session, ())[:1]:
                self._refuse_deadlock(other, blocking)
            self._process = os.getpid()
            lines.of.setdefault(self.session, []).append(self)
        _taken.set((*[turn for turn in _taken.get() if turn.held], self))

    def attempt(self) -> float | None:
        """Try once. None if the turn is ours now; otherwise how long to sleep, unless woken, before the next try."""
        with self._mutex:
            first = self._is_first()
            if first and (self._database.read_only or self._take()):
                self._held = True
                return None
        left = self._deadline - time.monotonic()
        if left <= 0:
            reason = f"another run has this session, and did not end within {self._timeout:g} s"
            raise SessionBusyError(reason, self._database.name)
        if not first:
            return min(left, TIMEOUT)
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE)
        return min(left, self._pause)

    def leave(self) -> None:
        """Give up the turn, or the place in line. Doing so again is harmless."""
        if self._process != os.getpid():
            return
        with self._mutex:
            self._held = False
            if self._is_first():
                self._database.locks.release(self._lock)
                self._database.locks.release(self._next)
            lines = _lines.get()
            with lines.mutex:
                line = lines.of.get(self.session, [])
                if self in line:
                    line.remove(self)
                if line:
                    line[0]._wake()
                else:
                    lines.of.pop(self.session, None)

    def check(self, sql: Sql) -> None:
        if not self._database.read_only and not self._database.locks.is_ours(sql, self._lock):
            reason = "this run lost its turn when a connection dropped, so it may not go on; start another"
            raise TurnLostError(reason, self._database.name)

    def _is_first(self) -> bool:
        return _lines.get().of.get(self.session, [])[:1] == [self]

    def _take(self) -> bool:
        locks = self._database.locks
        if not (locks.acquire(self._next) and locks.acquire(self._lock)):
            return False
        locks.release(self._next)
        return self._database.write(lambda sql: locks.is_ours(sql, self._lock), self.session[1])

    def _refuse_deadlock(self, other: "Turn", blocking: bool) -> None:
        if other._owner == self._owner and other in _taken.get():
            raise SessionBusyError("this is inside another run of the same session", self._database.name)
        if blocking and other._owner[0] == self._owner[0] and other._owner[1] and self._owner[1]:
            reason = "another task has this session, and waiting would block its event loop; use AsyncStore"
            raise SessionBusyError(reason, self._database.name)


class Taken(Exception):
    """Somebody else has the turn."""


class Turns:
    """The turns of one store."""

    def __init__(self, database: Database, timeout: float = TIMEOUT) -> None:
        self.database = database
        self._timeout = _checked(timeout)

    def new(self, key: str, timeout: float | None = None) -> Turn:
        return Turn(self.database, key, self._timeout if timeout is None else timeout)

    def own(self, key: str) -> Turn | None:
        """The turn that the caller has."""
        for turn in _taken.get():
            if turn.held and turn.session == (self.database.locks.scope, key):
                return turn
        return None

    def holder(self, key: str) -> Turn | None:
        """The turn that anybody in this process has."""
        return next((turn for turn in _lines.get().of.get((self.database.locks.scope, key), [])[:1] if turn.held), None)

    def is_taken(self, sql: Sql, key: str) -> bool:
        return not self.database.read_only and self.database.locks.is_taken(sql, lock_number("turn", key))

    def after_waiting(self, key: str, work: Callable[[], Outcome]) -> Outcome:
        """Do `work` in a turn of its own. Callers return this as it is, since the asyncio store defers it."""
        with self.new(key):
            return work()
