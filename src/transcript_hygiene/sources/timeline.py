"""Folds a session's entries, which only ever grow, into its active history."""

import json
from collections.abc import Iterable

from ..core.errors import StoreError
from ..core.values import Json
from ..engine import refusals
from ..policy import Policy, Target
from .chat import Chat, Compaction
from .store import Row

# The kinds of entry. `docs/storage.md` describes each one's data.
MESSAGE, COMPACTION, SNAPSHOT, LESSON, RECORD, PATH = "message", "compaction", "snapshot", "lesson", "record", "path"
KINDS = (MESSAGE, COMPACTION, SNAPSHOT, LESSON, RECORD, PATH)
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
    def __init__(self, owner: int = 0, rows: Iterable[Row] = ()) -> None:
        self.owner = owner
        self.last = 0
        self.chat = Chat()
        self._active: tuple[list[int], list[Json]] | None = None  # made when it is next needed, not after each rewind
        self.rows: dict[int, Row] = {}  # the entries that hold messages
        self.sizes: dict[int, int] = {}  # how many, for each that was appended
        self.snapshot: Target | None = None
        self.lessons: dict[str, list[Json]] = {}
        self.legacy: set[int] = set()
        for row in rows:
            self.apply(row)

    @property
    def messages(self) -> list[Json]:
        """The active history. The list is replaced when that is rewritten, and otherwise only appended to."""
        return self._ids_and_messages()[1]

    @property
    def entry_ids(self) -> list[int]:
        """The entry of each message."""
        return self._ids_and_messages()[0]

    def _ids_and_messages(self) -> tuple[list[int], list[Json]]:
        self._active = self._active or self.chat.active()
        return self._active

    def taught(self, target: Target, policy: Policy) -> Policy:
        """The policy with all that this target's refusals have taught the session."""
        return with_lessons(policy, self.lessons.get(route(target), []))

    def apply(self, row: Row) -> None:
        if row.kind not in KINDS:
            raise StoreError("a newer release wrote the entry; upgrade transcript-hygiene", f"entry {row.id}")
        try:
            self._apply(row)
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError("the entry is damaged", f"entry {row.id}") from error
        self.last = row.id

    def _apply(self, row: Row) -> None:
        if row.kind == MESSAGE or (row.kind == RECORD and row.messages):
            self.rows[row.id] = row
            if row.format == LEGACY_FORMAT:
                self.legacy.add(row.id)
            if row.kind == MESSAGE:
                ids, messages = self._read([row.id])
                self.sizes[row.id] = len(ids)
                self._extend(ids, messages)
        elif row.kind != RECORD:
            data = json.loads(row.data)
            if row.kind == COMPACTION:
                self._compact(row, data)
            elif row.kind == PATH:
                self._follow(data)
            elif row.kind == SNAPSHOT:
                self.snapshot = snapshot_target(data)
            else:
                self.lessons.setdefault(data["route"], []).append(data)

    def _read(self, entries: list[int]) -> tuple[list[int], list[Json]]:
        ids: list[int] = []
        messages: list[Json] = []
        for id in entries:
            found = messages_in(self.rows[id])
            messages += found
            ids += [id] * len(found)
        return ids, messages

    def _extend(self, ids: list[int], messages: list[Json]) -> None:
        self.chat.ids += ids
        self.chat.messages += messages
        if self._active is not None:
            self._active[0].extend(ids)
            self._active[1].extend(messages)

    def _compact(self, row: Row, data: Json) -> None:
        self.chat.compact(Compaction(row.id, data["summary"], row.time), data["keepFrom"])
        self._active = None

    def _follow(self, data: Json) -> None:
        # A rewind is a `path` without `drop`, and no new kind of entry: release 0.1.0 refuses the first, where it
        # would skip the second and send messages that were taken back.
        self.chat.has_imports = self.chat.has_imports or "before" not in data
        if "before" in data:
            self.chat.rewind(data["before"], data["part"])
        elif data["drop"] or "summarised" in data:
            moved = self.chat.drop(set(data["drop"]))
            for id in data["add"]:  # one that only moves keeps its messages, since a rewind may have cut it short
                messages = moved.get(id) or messages_in(self.rows[id])
                self.chat.ids += [id] * len(messages)
                self.chat.messages += messages
            if "summarised" in data:
                self.chat.note_imported_summary(data["summary"], data["kept"], *self._read(data["summarised"]))
        else:
            self._extend(*self._read(data["add"]))
            return
        self._active = None
