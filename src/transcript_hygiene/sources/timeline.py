"""Folds a session's entries, which only ever grow, into its active history."""

import json
from typing import Any

from ..core.errors import StoreError
from ..core.values import Json
from ..engine import refusals
from ..policy import Policy, Target
from .store import Row

# The kinds of entry. `docs/sessions.md` describes each one's data.
MESSAGE, COMPACTION, SNAPSHOT, LESSON, RECORD, PATH = "message", "compaction", "snapshot", "lesson", "record", "path"
INSIDE = "message"  # in place of a record's messages: its one message is under this key of its data
LEGACY_FORMAT = "openclaw-v3"  # its user text may hold runtime context


def messages_in(row: Row) -> list[Json]:
    value = json.loads(row.data)["message"] if row.messages == INSIDE else json.loads(row.messages or row.data)
    return value if isinstance(value, list) else [value]


def snapshot_target(data: Json) -> Target:
    return Target(data["provider"], data["modelId"], data["modelApi"])


def route(target: Target) -> str:
    return f"{target} {target.api}"


def with_lessons(policy: Policy, entries: list[Json]) -> Policy:
    lessons, digests = ([each for entry in entries for each in entry[key]] for key in ("lessons", "digests"))
    return refusals.teach(policy, lessons, digests) if entries else policy


class Timeline:
    def __init__(self, owner: int = 0) -> None:
        self.owner = owner
        self.last = 0
        self.messages: list[Json] = []  # replaced when it is rewritten; otherwise only appended to
        self.entry_ids: list[int] = []  # the entry of each message
        self.rows: dict[int, Row] = {}  # the entries that hold messages
        self.snapshot: Target | None = None
        self.lessons: dict[str, list[Json]] = {}
        self.legacy: set[int] = set()
        self._records: dict[int, Row] = {}

    def taught(self, target: Target, policy: Policy) -> Policy:
        """The policy with all that this target's refusals have taught the session."""
        return with_lessons(policy, self.lessons.get(route(target), []))

    def apply(self, row: Row) -> None:
        try:
            self._apply(row)
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError("the entry is damaged", f"entry {row.id}") from error
        self.last = row.id

    def _apply(self, row: Row) -> None:
        if row.kind == MESSAGE:
            self._extend(row)
        elif row.kind == RECORD:
            if row.messages:
                self._records[row.id] = row
        else:
            data = json.loads(row.data)
            if row.kind == COMPACTION:
                self._compact(row, data)
            elif row.kind == PATH:
                self._follow(data)
            elif row.kind == SNAPSHOT:
                self.snapshot = snapshot_target(data)
            elif row.kind == LESSON:
                self.lessons.setdefault(data["route"], []).append(data)

    def _extend(self, row: Row) -> None:
        messages = messages_in(row)
        self.rows[row.id] = row
        self.messages += messages
        self.entry_ids += [row.id] * len(messages)
        if row.format == LEGACY_FORMAT:
            self.legacy.add(row.id)

    def _compact(self, row: Row, data: Json) -> None:
        start = len(self.messages) if data["keepFrom"] is None else self.entry_ids.index(data["keepFrom"])
        summary: dict[str, Any] = {"role": "compactionSummary", "summary": data["summary"], "timestamp": row.time}
        summary["keptMessages"] = len(self.messages) - start
        self.messages = [summary, *self.messages[start:]]
        self.entry_ids = [row.id, *self.entry_ids[start:]]

    def _follow(self, data: Json) -> None:
        if dropped := set(data["drop"]):
            self.messages = [
                message for message, id in zip(self.messages, self.entry_ids, strict=True) if id not in dropped
            ]
            self.entry_ids = [id for id in self.entry_ids if id not in dropped]
        for id in data["add"]:
            self._extend(self._records[id])
