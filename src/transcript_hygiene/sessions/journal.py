"""The writing side of one session, which `Session` and `Run` share."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import StoreError
from ..core.values import Json
from ..policy import Target
from ..sources import store, timeline
from ..sources.database import Outcome, Sql
from .database import Writer, new_row, now
from .intake import Intake, encode, take_in
from .turns import Taken, Turn, Turns


@dataclass
class Notes:
    """A replay's notes (its target, a lesson) must not cost it its request.

    What cannot be written, on a full disk or a read-only store, is kept here and goes in with the next message.
    """

    target: Target | None = None
    lessons: list[Json] = field(default_factory=list)

    def write(self, writer: Writer) -> None:
        for lesson in self.lessons:
            writer.add(new_row(timeline.LESSON, encode(lesson)))
        if (target := self.target) is not None:
            snapshot = {"provider": target.provider, "modelApi": target.api, "modelId": target.model}
            writer.add(new_row(timeline.SNAPSHOT, encode({"timestamp": now(), **snapshot})))

    def clear(self) -> None:
        self.target, self.lessons = None, []


@dataclass(frozen=True)
class Journal:
    turns: Turns
    key: str
    unsaved: Notes = field(default_factory=Notes)
    turn: Turn | None = None  # a run's, so that it can record from any thread

    def take_in(self, message: Any, origin: str | Target | None) -> Intake:
        """Read what is to be appended. Unless it or `origin` names its author, that is the last replay's target."""
        if origin is not None:
            return take_in(message, Target.of(origin))
        if self.unsaved.target is not None:
            return take_in(message, self.unsaved.target)
        snapshot = self.turns.database.run(lambda sql: store.last_snapshot(sql, self.key))
        return take_in(message, timeline.snapshot_target(json.loads(snapshot)) if snapshot else None)

    def append(
        self, taken: Intake, key: str | None, wait: bool = True, first: Callable[[Writer], object] | None = None
    ) -> int:
        """Store an entry, in one transaction with what `first` writes. A tool's result never waits: a run may."""
        data, messages = taken.encoded()

        def write(writer: Writer) -> int:
            known = writer.find(key)
            if first and known is None:
                first(writer)
            self.unsaved.write(writer)
            return known or writer.add(
                new_row(timeline.MESSAGE, data, key=key, format=taken.format, model=taken.model, messages=messages)
            )

        def attempt() -> int:
            entry = self._write(write, wait and all(each.get("role") != "toolResult" for each in taken.messages))
            self.unsaved.clear()
            return entry

        return self.in_turn(attempt)

    def messages_of(self, entry: int) -> list[Json]:
        rows = self.turns.database.run(lambda sql: store.rows(sql, self.key, entry - 1))[1]
        if not rows or rows[0].id != entry:
            raise StoreError("the session was deleted meanwhile", self.turns.database.name)
        return timeline.messages_in(rows[0])

    def write(self, work: Callable[[Writer], Outcome]) -> Outcome:
        """Run `work` in one transaction, once no other run has the session."""
        return self.in_turn(lambda: self._write(work, True))

    def note(self, target: Target | None, lessons: list[Json]) -> None:
        """Record a replay's target, if it is a new one, and what the replay learnt."""
        lessons = self.unsaved.lessons + lessons
        if (target or lessons) and not self.turns.database.read_only:
            with suppress(StoreError):
                self._write(Notes(target, lessons).write, False)
                target, lessons = None, []
        self.unsaved.target, self.unsaved.lessons = target, lessons

    def in_turn(self, attempt: Callable[[], Outcome]) -> Outcome:
        """Try at once. If that raises `Taken`, wait for the turn and try again."""
        with suppress(Taken):
            return attempt()
        return self.turns.after_waiting(self.key, attempt)

    def own_turn(self) -> Turn | None:
        return self.turn if self.turn and self.turn.held else self.turns.own(self.key)

    def _write(self, work: Callable[[Writer], Outcome], wait: bool) -> Outcome:
        def guarded(sql: Sql) -> Outcome:
            if turn := self.own_turn():
                turn.check(sql)
            elif wait and self.turns.is_taken(sql, self.key):
                raise Taken
            return work(Writer(sql, self.key))

        return self.turns.database.write(guarded, self.key)
