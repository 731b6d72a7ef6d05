"""The store for asyncio. Each call is the same call of `Store`, `Session` or `Run`, made in one of the store's threads.

Only the wait for a turn is different. It happens on the event loop, so that any number of waiting runs leave the
threads to the one that has the turn.
"""

import asyncio
import os
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from contextvars import copy_context
from functools import partial, wraps
from types import TracebackType
from typing import Any, Concatenate, ParamSpec, Self

from ..core.errors import HygieneError, StoreError
from ..policy import Target
from ..sources.database import Outcome, PerProcess, name_of
from ..sources.postgres import MAX_CONNECTIONS
from .recorded import Recorded
from .runs import Run
from .session import Session, checked_key
from .store import Store
from .turns import TIMEOUT, Turn, Turns

Arguments = ParamSpec("Arguments")


class _MustWait(Exception):
    """Hands a call that has to wait for its turn back to the event loop."""

    def __init__(self, turn: Turn, work: Callable[[], Any]) -> None:
        self.turn, self.work = turn, work


class _DeferringTurns(Turns):
    def after_waiting(self, key: str, work: Callable[[], Outcome]) -> Outcome:
        raise _MustWait(self.new(key), work)


class _DeferringStore(Store):
    _turns_type = _DeferringTurns


def _awaited(
    method: Callable[Concatenate[Any, Arguments], Outcome],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Outcome]]:
    @wraps(method)
    async def call(self: Any, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        outcome: Outcome = await self._call(lambda plain: method(plain, *arguments, **keywords))
        return outcome

    return call


async def _to_the_end(future: asyncio.Future[Outcome]) -> Outcome:
    """Await it, and put off a cancellation until it is done."""
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        if not future.cancelled():
            future.exception()  # seen, so that asyncio does not log it
        raise


class AsyncStore:
    """`Store` for asyncio, with the same arguments. It connects at its first use, or when `async with` starts."""

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False, timeout: float = TIMEOUT) -> None:
        self._open = partial(_DeferringStore, path, read_only=read_only, timeout=timeout)
        self._name = name_of(path)
        self._store: Store | None = None
        self._closed = False
        self._opening = PerProcess(threading.Lock)
        # Not the loop's own threads, which an application's tools may fill.
        self._threads = PerProcess(partial(ThreadPoolExecutor, MAX_CONNECTIONS, "transcript-hygiene"))

    async def __aenter__(self) -> Self:
        try:
            await self._call(lambda store: None)
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        def close() -> None:
            with self._opening.get():
                self._closed = True
                if self._store is not None:
                    self._store.close()

        await _to_the_end(self._in_thread(close))

    def session(self, key: str) -> "AsyncSession":
        """The session with this key. It comes into being with its first entry."""
        return AsyncSession(self, checked_key(key))

    sessions = _awaited(Store.sessions)
    delete = _awaited(Store.delete)
    export = _awaited(Store.export)
    import_jsonl = _awaited(Store.import_jsonl)

    def _opened(self) -> Store:
        with self._opening.get():
            if self._closed:
                raise StoreError("the store is closed", self._name)
            self._store = self._store or self._open()
            return self._store

    def _in_thread(self, work: Callable[[], Outcome]) -> asyncio.Future[Outcome]:
        return asyncio.get_running_loop().run_in_executor(self._threads.get(), copy_context().run, work)

    async def _call(self, work: Callable[[Store], Outcome]) -> Outcome:
        try:
            return await self._in_thread(lambda: work(self._opened()))
        except _MustWait as deferred:
            turn, again = deferred.turn, deferred.work
        await self._wait_for(turn)
        outcome: Outcome = await self._end(turn, again)
        return outcome

    async def _wait_for(self, turn: Turn) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop was closed under a waiting task
                loop.call_soon_threadsafe(woken.set)

        turn.join(wake, blocking=False)
        try:
            while (pause := await self._in_thread(turn.attempt)) is not None:
                alarm = loop.call_later(pause, woken.set)
                await woken.wait()
                alarm.cancel()
                woken.clear()
        except BaseException:
            await self._end(turn, lambda: None)
            raise

    def _end(self, turn: Turn, last: Callable[[], Outcome]) -> Awaitable[Outcome]:
        """Do the last thing in a turn, and leave it. That is one job of a thread, so no cancellation can stop it."""

        def work() -> Outcome:
            try:
                return last()
            finally:
                turn.leave()

        return _to_the_end(self._in_thread(work))


class AsyncSession:
    """`Session` for asyncio. Get one from `AsyncStore.session`."""

    def __init__(self, store: AsyncStore, key: str) -> None:
        self.key = key
        self._store = store

    append = _awaited(Session.append)
    edit = _awaited(Session.edit)
    rewind = _awaited(Session.rewind)
    regenerate = _awaited(Session.regenerate)
    compact = _awaited(Session.compact)
    to_summarise = _awaited(Session.to_summarise)
    messages = _awaited(Session.messages)
    entry_ids = _awaited(Session.entry_ids)
    entries = _awaited(Session.entries)
    display = _awaited(Session.display)
    policy = _awaited(Session.policy)
    replay = _awaited(Session.replay)

    def run(self, id: str | None = None, *, timeout: float | None = None) -> "AsyncRun":
        """`Session.run`, for `async with`."""
        return AsyncRun(self, id, timeout)

    async def send(
        self, to: "AsyncSession | str", message: Any, *, channel: str = "", tool: str = "", key: str | None = None
    ) -> int:
        """`Session.send`."""

        def send(session: Session) -> int:
            receiver = to._store._opened().session(to.key) if isinstance(to, AsyncSession) else to
            return session.send(receiver, message, channel=channel, tool=tool, key=key)

        return await self._call(send)

    async def fork(self, key: str, before: int | None = None, *, part: int | None = None) -> "AsyncSession":
        """`Session.fork`."""
        await self._call(lambda session: session.fork(key, before, part=part))
        return self._store.session(key)

    async def _call(self, work: Callable[[Session], Outcome]) -> Outcome:
        return await self._store._call(lambda store: work(store.session(self.key)))


class AsyncRun:
    """`Run` for asyncio. A call that has begun is finished even if its task is cancelled, and so is the settling."""

    def __init__(self, session: AsyncSession, id: str | None, timeout: float | None) -> None:
        self._session = session
        self._id, self._timeout = id, timeout
        self._run: Run | None = None
        self._one_at_a_time = asyncio.Lock()
        self._mutex = threading.Lock()  # between the end of the block and a call from a task that outlives it

    @property
    def id(self) -> str:
        return self._begun().id

    async def __aenter__(self) -> Self:
        def prepare(session: Session) -> tuple[Turn, Run]:
            turn = session._turns.new(session.key, self._timeout)
            return turn, session._run_in(turn, nullcontext(), self._id)

        self._turn, run = await self._session._call(prepare)
        await self._session._store._wait_for(self._turn)
        self._run = run.__enter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._session._store._end(self._turn, self._alone(lambda run: run.__exit__(kind, error, trace)))

    async def record(
        self, reply: Any, *, origin: str | Target | None = None, key: str | None = None
    ) -> Recorded | None:
        """`Run.record`, which here also takes a whole asynchronous stream."""
        if not isinstance(reply, AsyncIterable):
            return await self._call(lambda run: run.record(reply, origin=origin, key=key))
        await self.end_stream()
        empty = True
        try:
            async for chunk in reply:
                empty = False
                await self._call(partial(Run.record, reply=chunk, origin=origin, key=key))
        except BaseException as error:
            await self.fail(error)
            raise
        return await (self.record(iter(())) if empty else self.end_stream())  # an empty stream is a failure

    end_stream = _awaited(Run.end_stream)
    fail = _awaited(Run.fail)

    def _begun(self) -> Run:
        if self._run is None:
            raise HygieneError("use the run as `async with session.run() as run`")
        return self._run

    def _alone(self, work: Callable[[Run], Outcome]) -> Callable[[], Outcome]:
        def alone() -> Outcome:
            with self._mutex:
                return work(self._begun())

        return alone

    async def _call(self, work: Callable[[Run], Outcome]) -> Outcome:
        async with self._one_at_a_time:  # tools that finish together wait here, and not each in a thread
            return await _to_the_end(self._session._store._in_thread(self._alone(work)))
