"""A session as a file that OpenClaw and pi can read, and that holds every entry as it is stored.

Each entry becomes one or more lines of a session log, which mirror what it did to the chat. The first of them carries
the entry itself under `MARK`, and an import restores the session from that alone.
"""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from ..core.errors import InputError
from ..core.values import Json, as_count, present
from ..sources import store, timeline
from ..sources.openclaw_log import NEWEST_VERSION
from ..sources.store import Row
from ..sources.timeline import Timeline
from .database import Database
from .intake import encode

MARK = "transcriptHygiene"


def iso(time: int) -> str:
    return datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def export_log(database: Database, key: str) -> Iterator[str]:
    rows = database.run(lambda sql: store.rows(sql, key))[1]
    if not rows:
        raise InputError(f"there is no session {key!r}", database.name)
    version = 3 if any(row.format == timeline.LEGACY_FORMAT for row in rows) else NEWEST_VERSION
    yield encode({"type": "session", "version": version, "id": key, "timestamp": iso(rows[0].time), "cwd": ""})
    mirror = _Mirror()
    for row in rows:
        first, *others = mirror.lines(row)
        yield encode({**first, MARK: _packed(row, first)})
        yield from map(encode, others)


def _packed(row: Row, line: Json) -> Json:
    """The entry as JSON, without what its line holds already."""
    packed: Json = {"id": row.id, "kind": row.kind, "time": row.time}
    packed |= present({"format": row.format, "model": row.model})
    if row.key is not None:
        packed["key"] = store.from_column(row.key)
    if "message" not in line or row.data != encode(line["message"]):
        packed["data"] = json.loads(row.data)
    if row.messages is not None:
        packed["messages"] = row.messages if row.messages == timeline.INSIDE else json.loads(row.messages)
    return packed


def unpacked(line: Json) -> Row:
    """The entry that a line carries. Raises KeyError, TypeError or ValueError if the line was damaged."""
    packed = line[MARK]
    id, kind, time = packed["id"], packed["kind"], packed["time"]
    format, model, key = packed.get("format", ""), packed.get("model", ""), packed.get("key")
    if None in (as_count(id), as_count(time)) or not (kind + format + model).isascii() or not 0 <= time < 10**14:
        raise ValueError
    messages = packed.get("messages")
    data = encode(packed["data"] if "data" in packed else line["message"])
    messages = messages if messages is None or messages == timeline.INSIDE else encode(messages)
    return Row(id, kind, time, format, model, data, messages, None if key is None else store.to_column(key))


class _Mirror:
    """Keeps the active branch of the log's tree equal to the chat."""

    def __init__(self) -> None:
        self._timeline = Timeline()
        self._messages: list[Json] = []  # those on the branch
        self._line_ids: list[str] = []  # the line of each
        self._leaf: str | None = None

    def lines(self, row: Row) -> list[Json]:
        active = self._timeline.messages
        self._timeline.apply(row)
        chat, lines = self._timeline.chat, list[Json]()

        def add(kind: str, **fields: object) -> str:
            id = f"{row.id}.{len(lines)}"
            lines.append({"type": kind, "id": id, "parentId": self._leaf, "timestamp": iso(row.time), **fields})
            self._leaf = id
            return id

        last = None
        if self._timeline.messages is not active:  # rewritten, so branch off where the two begin to differ
            last = chat.compactions[-1] if chat.compactions else None
            pairs = enumerate(zip(self._messages, chat.messages, strict=False))
            same = next((n for n, (old, new) in pairs if old is not new), len(chat.messages))
            del self._messages[same:], self._line_ids[same:]
            self._leaf = self._line_ids[-1] if self._line_ids else None
        for n in range(len(self._messages), len(chat.messages) + 1):
            if last is not None and last.end == n:
                first_kept = self._line_ids[last.cut] if last.cut < n else None
                add("compaction", summary=last.summary, firstKeptEntryId=first_kept, tokensBefore=0)
            if n < len(chat.messages):
                self._messages.append(chat.messages[n])
                self._line_ids.append(add("message", message=chat.messages[n]))
        if row.kind == timeline.SNAPSHOT:
            add("custom", customType="model-snapshot", data=json.loads(row.data))
        elif not lines:
            add("custom", customType=f"transcript-hygiene.{row.kind}")
        return lines
