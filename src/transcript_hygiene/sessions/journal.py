"""The writing side of one session, which `Session` and `Run` share."""

import json
import sqlite3
import time
from contextlib import suppress
from typing import Any

from ..core.errors import StoreError
from ..core.values import Json
from ..policy import Target
from ..sources import store, timeline
from ..sources.sqlite import Connection
from .database import insert
from .intake import Intake, encode, take_in


class Journal:
    """A replay's notes (its target, a lesson) must not cost it its request.

    What cannot be written, on a full disk or a read-only store, is kept here and goes in with the next write.
    """

    def __init__(self, connection: Connection, key: str) -> None:
        self.connection = connection
        self.key = key
        self.unsaved_target: Target | None = None
        self.unsaved_lessons: list[Json] = []

    def take_in(self, message: Any, origin: str | Target | None) -> Intake:
        """Read what is to be appended. Unless it or `origin` names its author, that is the last replay's target."""
        if origin is not None:
            return take_in(message, Target.of(origin))
        if self.unsaved_target is not None:
            return take_in(message, self.unsaved_target)
        snapshot = self.connection.run(lambda sql: store.last_snapshot(sql, self.key))
        return take_in(message, timeline.snapshot_target(json.loads(snapshot)) if snapshot else None)

    def append(self, taken: Intake, key: str | None) -> int:
        data, messages = taken.encoded()

        def write(sql: sqlite3.Connection) -> int:
            self._insert_notes(sql, self.unsaved_target, self.unsaved_lessons)
            return insert(
                sql,
                self.key,
                timeline.MESSAGE,
                data,
                key=key,
                format=taken.format,
                model=taken.model,
                messages=messages,
            )[0]

        entry = self.connection.write(write)
        self.forget_unsaved()
        return entry

    def note(self, target: Target | None, lessons: list[Json]) -> None:
        """Record a replay's target, if it is a new one, and what the replay learnt."""
        lessons = self.unsaved_lessons + lessons
        if (target or lessons) and not self.connection.read_only:
            with suppress(StoreError):
                self.connection.write(lambda sql: self._insert_notes(sql, target, lessons))
                target, lessons = None, []
        self.unsaved_target, self.unsaved_lessons = target, lessons

    def forget_unsaved(self) -> None:
        self.unsaved_target, self.unsaved_lessons = None, []

    def _insert_notes(self, sql: sqlite3.Connection, target: Target | None, lessons: list[Json]) -> None:
        for lesson in lessons:
            insert(sql, self.key, timeline.LESSON, encode(lesson))
        if target is not None:
            snapshot = {"provider": target.provider, "modelApi": target.api, "modelId": target.model}
            insert(sql, self.key, timeline.SNAPSHOT, encode({"timestamp": time.time_ns() // 1_000_000, **snapshot}))
