"""One stored conversation."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from .. import api
from ..core.errors import InputError
from ..core.values import Json, clone, present
from ..policy import Policy, Target, policy_for
from ..policy.resolve import settle
from ..sources import store, timeline
from ..sources.sqlite import Connection, Outcome
from ..sources.timeline import Timeline
from . import display
from .cache import Cache, Caches
from .compaction import first_kept
from .database import insert
from .intake import encode
from .journal import Journal
from .replay import Request, replay
from .runs import Run


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a session. `data` is what was stored, as it was given."""

    id: int
    kind: str
    time: int
    format: str
    model: str
    data: Any


class Session:
    """Get one from `Store.session`. It is safe to share between threads, and sees what other processes append."""

    def __init__(self, connection: Connection, key: str) -> None:
        self.key = key
        self._connection = connection
        self._journal = Journal(connection, key)
        self._caches = Caches()

    def append(
        self,
        message: Any,
        context: str | None = None,
        provenance: Json | None = None,
        *,
        origin: str | Target | None = None,
        key: str | None = None,
    ) -> int:
        """Store a message, a list of them, or an SDK's response, and return the entry's id once it is on disk.

        context: text from the application for this user turn. The model sees it; people and summarisers do not.
        provenance: where a user turn came from, such as {"kind": "inter_session", "sourceSessionKey": ...}.
        origin: the model that wrote it, if the message does not say; by default, the last replay's target.
        key: an idempotency key. Appending under it again stores nothing and returns the first id.
        """
        return self._journal.append(self._journal.take_in(message, origin).with_extras(context, provenance), key)

    def send(
        self, to: "Session | str", message: Any, *, channel: str = "", tool: str = "", key: str | None = None
    ) -> int:
        """Append to another session of this store as a turn from this one, which its model will see marked as such."""
        receiver = to if isinstance(to, Session) else Session(self._connection, to)
        provenance = {
            "kind": "inter_session",
            "sourceSessionKey": self.key,
            "sourceChannel": channel,
            "sourceTool": tool,
        }
        return receiver.append(message, provenance=present(provenance), key=key)

    def run(self, id: str | None = None) -> Run:
        """The attempts of one logical run. Give the same `id` after a restart to store its failure only once."""
        return Run(self._journal, nullcontext(), id)

    def compact(self, summary: str, keep_from: int | None = None) -> int:
        """Replace the history before the entry `keep_from` by a summary. The old entries stay in the store."""
        if not isinstance(summary, str) or not summary.strip():
            raise InputError("the summary is empty")

        def write(sql: sqlite3.Connection, cache: Cache) -> int:
            current = cache.apply(*store.rows(sql, self.key, cache.timeline.last))
            start = first_kept(current, cache.outbound().plain_messages(), keep_from)
            data = {"summary": summary, "keepFrom": current.entry_ids[start] if start < len(current.messages) else None}
            return insert(sql, self.key, timeline.COMPACTION, encode(data))[0]

        return self._caches.lend(lambda cache: self._connection.write(lambda sql: write(sql, cache)))

    def to_summarise(self, keep_from: int | None = None) -> list[Json]:
        """The messages that `compact` would replace, without runtime context and what is not for a model."""

        def older(cache: Cache) -> list[Json]:
            end = first_kept(cache.timeline, cache.outbound().plain_messages(), keep_from)
            return _viewed(cache.timeline, display.for_summariser, end)

        return self._current(older)

    def messages(self) -> list[Json]:
        """The active history, as openclaw messages."""
        return self._current(lambda cache: list(clone(cache.timeline.messages)))

    def entry_ids(self) -> list[int]:
        """The entry of each of `messages()`."""
        return self._current(lambda cache: list(cache.timeline.entry_ids))

    def entries(self) -> list[Entry]:
        """Everything that was ever stored, in order and as it was given."""
        rows = self._connection.run(lambda sql: store.rows(sql, self.key))[1]
        return [Entry(row.id, row.kind, row.time, row.format, row.model, json.loads(row.data)) for row in rows]

    def display(self) -> list[Json]:
        """What a person should see of the active history."""
        return self._current(lambda cache: _viewed(cache.timeline, display.shown))

    def policy(self, target: str | Target, base: Policy | None = None) -> Policy:
        """The target's policy, with all that its refusals have taught this session."""
        return self._current(lambda cache: self._policy(cache, settle(Target.of(target)), base))

    def replay(
        self,
        target: str | Target,
        request: Json | None = None,
        *,
        tidy: bool = True,
        error: object = None,
        policy: Policy | None = None,
    ) -> api.Repaired:
        """`repair` of the active history, at the cost of the messages since the last replay.

        request: the rest of the request (tools, thinking, ...) in the target's format; a `system` string suits any.
        tidy: also do the house-keeping. Without it, a message changes only where the target demands it.
        error: the provider's refusal of the last replay. What it teaches is kept with the session.
        """
        asked = Request(target, request, tidy)

        def work(cache: Cache) -> api.Repaired:
            known = self._policy(cache, asked.target, policy)
            repaired = replay(cache.outbound(), asked, known, error)
            last = cache.timeline.snapshot
            switched = last is None or timeline.route(last) != timeline.route(asked.target)
            self._journal.note(asked.target if switched else None, _lessons(asked.target, known, repaired.policy))
            return repaired

        return self._current(work)

    def _current(self, work: Callable[[Cache], Outcome]) -> Outcome:
        """Run `work` on a cache that has every row stored so far."""

        def caught_up(cache: Cache) -> Outcome:
            cache.apply(*self._connection.run(lambda sql: store.rows(sql, self.key, cache.timeline.last)))
            return work(cache)

        return self._caches.lend(caught_up)

    def _policy(self, cache: Cache, target: Target, base: Policy | None) -> Policy:
        unsaved = [entry for entry in self._journal.unsaved_lessons if entry["route"] == timeline.route(target)]
        return timeline.with_lessons(cache.policy(target, base or policy_for(target)), unsaved)

    def _forget(self) -> None:
        self._caches.clear()
        self._journal.forget_unsaved()


def _viewed(current: Timeline, view: Callable[[Json, bool], Json | None], end: int | None = None) -> list[Json]:
    pairs = zip(current.messages[:end], current.entry_ids, strict=False)
    return [seen for message, id in pairs if (seen := view(message, id in current.legacy)) is not None]


def _lessons(target: Target, old: Policy, new: Policy) -> list[Json]:
    """The entry for what a refusal added to the policy, if it added anything."""
    if new is old or new == old:
        return []
    known = set(old.refused_digests)
    digests = [digest for digest in new.refused_digests if digest not in known]
    return [{"route": timeline.route(target), "lessons": new.lessons[len(old.lessons) :], "digests": digests}]
