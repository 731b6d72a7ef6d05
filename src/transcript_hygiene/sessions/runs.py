"""The attempts of one logical run: what is stored of each, and when.

A good reply is stored at once. A failed one is held back, since the next attempt usually replaces it, and is stored
only if the run ends on it. Chunks are assembled in memory. Their reply is stored with its last chunk; where a chunk
with the usage may or may not follow, it waits for that or for whatever the application does next.

An exception that leaves the block is the model's failure only if the run was waiting for the model.
"""

import threading
import uuid
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, islice
from types import TracebackType
from typing import Any

from ..core.errors import HygieneError
from ..core.model import ASSISTANT
from ..core.values import Json
from ..formats.format import Format
from ..policy import Target
from . import failures, streams
from .intake import Intake, encode
from .journal import Journal
from .recorded import Recorded, call_id, recorded
from .streams import Incoming

_NO_CHUNKS = "The stream had no chunks, or had been read already."


class Run:
    """Use it as `with session.run() as run`. It settles when the block is left."""

    def __init__(self, journal: Journal, turn: AbstractContextManager[object], id: str | None = None) -> None:
        self.id = id or uuid.uuid4().hex
        self._journal = journal
        self._turn = turn  # held from the start of the block until the run has settled
        self._failure: Intake | None = None
        self._settled = False
        self._awaits_model = True
        self._unanswered: dict[str, None] = {}  # the ids of the last reply's calls, in order

        self._lock = threading.RLock()  # any thread that reads the session may call `flush`
        self._open: Incoming | None = None
        self._origin: str | Target | None = None  # of the open stream, like the key
        self._key: str | None = None
        self._early: list[tuple[Intake, str | None]] = []  # results that came before the end of its reply
        self._closed: Incoming | None = None  # the stream before, whose last chunks may still come
        self._interrupt: object = None  # the exception that it was stored as aborted for
        self._streamed: Recorded | None = None  # what was stored of it

    def record(self, reply: Any, *, origin: str | Target | None = None, key: str | None = None) -> Recorded | None:
        """Store a reply, a whole stream, one chunk of a stream, or a tool result. A string is the assistant's.

        Returns what was stored. None means that a stream is still open, or that a failure was only held back.
        """
        self._check_open()
        items = streams.items_of(reply)
        if items is None:
            with self._lock:
                return self._record_one(reply, origin, key)
        self.end_stream()
        try:
            first = list(islice(items, 1))
        except BaseException as error:
            if not self._unanswered:  # or else it is a generator of their results
                self.fail(error)
            raise
        if not first and not isinstance(reply, (list, tuple)):
            self.fail(_NO_CHUNKS)
            return None
        if first and _is_streamed(streams.plain(first[0])):
            return self._record_stream(chain(first, items), origin, key)
        return self._store(self._journal.take_in([*first, *items], origin), key)

    def end_stream(self) -> Recorded | None:
        """End a stream that was recorded chunk by chunk, and return what was stored of it."""
        self._check_open()
        with self._lock:
            self._close()
            streamed, self._streamed, self._closed = self._streamed, None, None
            return streamed

    def fail(self, error: BaseException | str, text: str = "") -> None:
        """Note an attempt that raised instead of replying. `text` is what it had said, if no chunks show that."""
        self._check_open()
        with self._lock:
            broke_off = self._open is not None and not self._open.finished
            self._close(error)
            self._streamed = None
            said = failures.words_of(self._failure) if self._failure else []
            if error is self._interrupt or (broke_off and (said or not text)):
                return
            content = [{"type": "text", "text": text}] if text else said
            self._store(failures.failure(_stop_for(error), _described(error), content), None)

    def flush(self, *, replaying: bool = False) -> None:
        """For the session, before it is read or written: store a reply that only waits for its usage."""
        with self._lock:
            if self._open is not None and (self._open.finished or (replaying and self._early)):
                self._close()
            self._awaits_model = self._awaits_model or replaying

    def _check_open(self) -> None:
        if self._settled:
            raise HygieneError("this run has ended")

    def _record_one(self, value: Any, origin: str | Target | None, key: str | None) -> Recorded | None:
        if isinstance(value, str):
            self.end_stream()
            taken = self._journal.take_in({"role": ASSISTANT, "content": value}, origin)
            return self._store(taken._replace(messages=[{**taken.messages[0], "stopReason": "stop"}]), key)
        latest = self._open or self._closed
        if latest is not None and latest.stream.ignores(streams.event_type(value)):
            return None
        chunk = streams.plain(value)
        if error := streams.error_of(chunk):
            self._note_error_event(error)
        elif format := streams.format_of(chunk):
            return self._record_chunk(chunk, format, origin, key)
        elif self._open is None or self._open.finished or not _is_unknown_event(chunk):
            self.flush()
            taken = self._journal.take_in(chunk, origin)
            if self._open is None or not all(each.get("role") == "toolResult" for each in taken.messages):
                self.end_stream()
                return self._store(taken, key)
            self._early.append((taken, key))
        return None

    def _note_error_event(self, error: str) -> None:
        if self._open is None:
            self.fail(error)
        else:
            self._open.note_error(error)

    def _record_chunk(
        self, chunk: Json, format: Format, origin: str | Target | None, key: str | None
    ) -> Recorded | None:
        if self._open is not None and not self._open.continues_with(chunk, format):
            self._close()
        if self._open is None:
            if self._closed is not None and self._closed.format is format and self._closed.stream.trails(chunk):
                return None
            self._streamed, self._closed = None, Incoming(format)
            if format.replies.stands_alone(chunk):
                self._closed.add(chunk)
                self._streamed = self._store(self._journal.take_in(chunk, origin), key)
                return self._streamed
            self._open, self._origin, self._key = self._closed, None, None
        self._origin, self._key = origin or self._origin, self._key if key is None else key
        self._open.add(chunk)
        if not self._open.stream.counted:
            return None
        self._close()
        return self._streamed

    def _record_stream(self, chunks: Iterator[Any], origin: str | Target | None, key: str | None) -> Recorded | None:
        try:
            for chunk in chunks:
                with self._lock:
                    self._record_one(chunk, origin, key)
        except BaseException as error:
            with self._lock:
                self._close(error)
            raise
        return self.end_stream()

    def _close(self, error: BaseException | str = "") -> None:
        """Store the open stream's reply, or take it as a failed attempt if it did not finish."""
        incoming, self._open = self._open, None
        if incoming is None:
            return
        whole = incoming.assembled(_stop_for(error), _described(error))
        taken = self._journal.take_in(whole, self._origin)
        aborted = whole.broke_off == "aborted"
        self._streamed = self._store(taken, _key_of_attempt(self._key, taken) if aborted else self._key)
        self._interrupt = error if aborted else None
        early, self._early = self._early, []
        for result, key in early:
            self._store(result, key)

    def _store(self, taken: Intake, key: str | None) -> Recorded | None:
        if not any(map(failures.is_failed, taken.messages)):
            stored = self._append(taken, key)
            if stored.stop:
                self._failure = None
            return stored
        self._awaits_model = True
        facts, self._failure = failures.split(taken)
        if facts is None:
            return None
        stored = self._append(facts, _key_of_attempt(key, taken), broke_off=True)
        return stored if stored.calls else replace(stored, stop="error")

    def _append(self, taken: Intake, key: str | None, broke_off: bool = False) -> Recorded:
        entry = self._journal.append(taken, key)
        # Under a repeated key the first reply stands, and its calls are the ones to answer.
        stored = recorded(entry, taken.messages if key is None else self._journal.messages_of(entry), broke_off)
        if stored.stop:
            self._unanswered = dict.fromkeys(call.id for call in stored.calls)
        else:
            for message in taken.messages:
                self._tick_off(message)
        self._awaits_model = taken.messages[-1].get("role") != ASSISTANT and not self._unanswered
        return stored

    def _tick_off(self, message: Json) -> None:
        if message.get("role") == "toolResult" and self._unanswered:
            id = call_id(message.get("toolCallId"))
            del self._unanswered[id if id in self._unanswered else next(iter(self._unanswered))]

    def __enter__(self) -> "Run":
        self._turn.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            with self._lock:
                self._settle(error)
        finally:
            self._settled = True
            self._turn.__exit__(kind, error, trace)

    def _settle(self, error: BaseException | None) -> None:
        self._close(error or "")
        failure = self._failure
        if error is not None and self._awaits_model:
            failure = failure or failures.failure(_stop_for(error), _described(error), [])
            if not failure.messages[-1].get("errorMessage"):
                *earlier, last = failure.messages
                failure = failure._replace(messages=[*earlier, {**last, "errorMessage": _described(error)}])
        if failure is not None:
            self._journal.append(failure, f"{self.id}:terminal-error")


def _is_streamed(value: Any) -> bool:
    return bool(streams.format_of(value) or streams.error_of(value))


def _is_unknown_event(value: Any) -> bool:
    """Providers add kinds of event, and ask clients to pass over those that they do not know."""
    return isinstance(value, dict) and "type" in value and not {"role", "call_id", "id", "output"} & value.keys()


def _key_of_attempt(key: str | None, taken: Intake) -> str | None:
    """What a failed attempt leaves must not use up the key, or the reply that follows would count as a repeat."""
    return None if key is None else f"{key}:attempt:{zlib.crc32(encode(taken.given).encode()):08x}"


def _stop_for(error: BaseException | str) -> str:
    """Ctrl-C, a cancelled task and a closed generator are not instances of `Exception`."""
    return "error" if isinstance(error, (str, Exception)) else "aborted"


def _described(error: BaseException | str) -> str:
    return error if isinstance(error, str) else f"{type(error).__name__}: {error}"
