"""Session logs into a store and out of it."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..core.errors import InputError
from ..core.values import Json, as_text
from ..formats import NATIVE
from ..sources import store, timeline
from ..sources.openclaw_log import NEWEST_VERSION, Log, Problem, message_of, summary_of
from ..sources.sqlite import Connection
from ..sources.store import Row
from ..sources.timeline import Timeline
from .database import insert
from .intake import encode


@dataclass(frozen=True, slots=True)
class Imported:
    session: str
    added: int  # entries that the store did not have yet
    messages: int  # in the file's active history
    problems: list[Problem]


def _session_key(log: Log) -> str:
    """The log's own id; without one, its name and first entry, since files in different folders share names."""
    if as_text(log.header.get("id")):
        return str(log.header["id"])
    first = log.nodes[0].entry if log.nodes else {}
    return f"{Path(log.name).stem}-{_fingerprint(json.dumps(first, sort_keys=True))[:8]}"


def _fingerprint(text: str) -> str:
    return hashlib.sha1(text.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()


def import_log(
    connection: Connection, log: Log, key: str | None = None, progress: Callable[[int], None] | None = None
) -> Imported:
    """Store every row once, as it was written, then make the log's active path the session's."""
    return connection.write(lambda sql: _import(sql, log, key or _session_key(log), progress))


def _import(sql: sqlite3.Connection, log: Log, key: str, progress: Callable[[int], None] | None) -> Imported:
    context = dict(log.context())
    format = timeline.LEGACY_FORMAT if log.version < NEWEST_VERSION else NATIVE.name
    seen: dict[str, int] = {}
    entry_ids = {}
    added = 0
    before = _imported_path(store.rows(sql, key, kind=timeline.PATH)[1])
    if log.header:
        insert(sql, key, timeline.RECORD, encode(log.header), key="import:header", format=format)
    for line in log.unreadable:
        insert(
            sql, key, timeline.RECORD, encode(line.text), key=f"import:{_fingerprint(line.text)}", format="unreadable"
        )
    for node in log.nodes:
        mark = _fingerprint(encode(node.entry))
        seen[mark] = seen.get(mark, 0) + 1
        message = context.get(node) or message_of(node)
        if node.kind == "compaction" and message is None:  # a later branch may make it the latest again
            message = summary_of(node)
        inside = message is not None and message is node.entry.get("message")
        entry_ids[node], new = insert(
            sql,
            key,
            timeline.RECORD,
            node.line.text,
            key=f"import:{mark}:{seen[mark]}",
            format=format,
            model=as_text(message.get("model")) if message else "",
            messages=None if message is None else timeline.INSIDE if inside else encode(message),
        )
        added += new
        if progress:
            progress(1)
    path = [entry_ids[node] for node in context]
    if added and path != before:
        grown = path[: len(before)] == before
        change = {"drop": [] if grown else before, "add": path[len(before) :] if grown else path}
        insert(sql, key, timeline.PATH, encode(change))
    return Imported(key, added, len(path), log.problems)


def _imported_path(rows: list[Row]) -> list[int]:
    path: list[int] = []
    for row in rows:
        change = json.loads(row.data)
        if change["drop"]:
            path.clear()
        path += change["add"]
    return path


def export_log(connection: Connection, key: str) -> Iterator[str]:
    """The session as the lines of a log that we and OpenClaw read."""
    rows = connection.run(lambda sql: store.rows(sql, key))[1]
    if not rows:
        raise InputError(f"there is no session {key!r}", connection.name)
    legacy = any(row.format == timeline.LEGACY_FORMAT for row in rows)
    yield encode(
        {
            "type": "session",
            "version": 3 if legacy else NEWEST_VERSION,
            "id": key,
            "timestamp": _iso(rows[0]),
            "cwd": "",
        }
    )
    state = Timeline()
    parent = None
    for row in rows:
        before, count = state.messages, len(state.messages)
        state.apply(row)
        for n, fields in enumerate(_entries(row, state, count if state.messages is before else None)):
            id = fields.pop("id", f"{row.id}-x{n}")
            yield encode({"type": fields["type"], "id": id, "parentId": parent, "timestamp": _iso(row), **fields})
            parent = id


def _entries(row: Row, state: Timeline, kept: int | None) -> Iterator[Json]:
    """`kept` is how many messages were there already, or None if this row rewrote the history."""
    if row.kind == timeline.COMPACTION:
        first = state.entry_ids[1:2]
        yield {
            "type": "compaction",
            "summary": state.messages[0]["summary"],
            "firstKeptEntryId": f"{first[0]}-0" if first else None,
            "tokensBefore": 0,
        }
    elif row.kind in (timeline.MESSAGE, timeline.PATH):
        if kept is None:
            yield {"type": "reset"}
        counts: dict[int, int] = {}
        for n in range(kept or 0, len(state.messages)):
            entry_id = state.entry_ids[n]
            counts[entry_id] = counts.get(entry_id, -1) + 1
            original = (
                {"given": json.loads(row.data)}
                if row.messages and row.format != NATIVE.name and not counts[entry_id]
                else {}
            )
            yield {"type": "message", "id": f"{entry_id}-{counts[entry_id]}", "message": state.messages[n], **original}
    else:
        name = "model-snapshot" if row.kind == timeline.SNAPSHOT else f"transcript-hygiene.{row.kind}"
        yield {"type": "custom", "customType": name, "data": json.loads(row.data)}


def _iso(row: Row) -> str:
    return datetime.fromtimestamp(row.time / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
