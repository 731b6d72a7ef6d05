"""Puts the entries of an export back into a session, leaving out those that it has already.

Ids differ between stores, so an entry is known by its idempotency key, or else by its kind, time and content. Equal
entries are counted. The ids inside a compaction or a path are translated on the way in, and are no part of the content.
"""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from ..core.errors import HygieneError, InputError
from ..core.values import Json, as_dict, as_text
from ..policy import Policy
from ..sources import timeline
from ..sources.chat import is_system
from ..sources.openclaw_log import Log, Node, can_be_replayed
from ..sources.store import Row
from ..sources.timeline import Timeline
from .database import Writer
from .exports import MARK, iso, unpacked
from .intake import encode

OLD_LINE_ID = re.compile(r"(\d{1,18})-x?\d+")  # in an export of release 0.1.0, after its entry
_LINE_ID = re.compile(r"(\d{1,18})\.\d+")
_REFERENCES = ("keepFrom", "before", "summary", "drop", "add", "file", "summarised")


class Destination:
    """The session that an import adds to. Each row is tried on its timeline, so none can leave it unreadable."""

    def __init__(self, writer: Writer, rows: list[Row]) -> None:
        self.rows = rows
        self.timeline = Timeline(0, rows)
        self.keys = {row.key: row.id for row in rows if row.key is not None}
        self._writer = writer

    def add(self, row: Row) -> int:
        row = row._replace(id=self._writer.add(row))
        self.timeline.apply(row)
        self.rows.append(row)
        if row.key is not None:
            self.keys[row.key] = row.id
        return row.id


def restore(log: Log, session: Destination, step: Callable[[], None]) -> tuple[int, set[Node]]:
    """How many entries were new, and the lines that stand for entries. Any others were written by something else."""
    carriers = [node for node in log.nodes if MARK in node.entry]
    if not carriers:
        return 0, set()
    present: dict[Hashable, deque[int]] = defaultdict(deque)
    for row in session.rows:
        present[_identity(row)].append(row.id)
    from_old_export = _from_old_export(session.rows)
    old_times = {time for _, time in from_old_export}
    ids: dict[int, int] = {}
    theirs: set[int] = set()
    added = 0
    for node in carriers:
        where = f"{log.name}:{node.line.number}"
        try:
            row = unpacked(node.entry)
            if row.id in ids:
                raise ValueError
            same, time = present[_identity(row)], iso(row.time)
            known = same.popleft() if same else session.keys.get(row.key or "") or from_old_export.get((row.id, time))
            if known is None and not (row.kind == timeline.PATH and time in old_times):
                known = session.add(_translated(row, ids, theirs, session.timeline, where))
                added += 1
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError("this line of the export is damaged, or needs a line that is missing", where) from None
        ids[row.id] = known or 0
        theirs.add(known or 0)
        step()
    lines = {node for node in log.nodes if (found := _LINE_ID.fullmatch(node.id)) and int(found[1]) in ids}
    return added, lines.union(carriers)


def _identity(row: Row) -> Hashable:
    if row.key is not None:
        return row.key
    content = row.data, row.messages
    if row.kind in (timeline.COMPACTION, timeline.PATH):
        data = json.loads(row.data)
        content = data["summary"] if row.kind == timeline.COMPACTION else " ".join(data), None
    return row.kind, row.time, row.format, row.model, content


def _from_old_export(rows: list[Row]) -> dict[tuple[int, str], int]:
    """The records that came from an export of release 0.1.0, by the id and time that their entries have at home."""
    found = {}
    for row in reversed(rows):
        line = as_dict(json.loads(row.data)) if row.kind == timeline.RECORD else {}
        if old := OLD_LINE_ID.fullmatch(as_text(line.get("id"))):
            found[int(old[1]), as_text(line.get("timestamp"))] = row.id
    return found


def _translated(row: Row, ids: dict[int, int], theirs: set[int], current: Timeline, where: str) -> Row:
    """The row with this store's ids. `theirs` are the session's entries that the export's author knew by then."""
    if row.kind == timeline.MESSAGE or (row.kind == timeline.RECORD and row.messages):
        if not all(can_be_replayed({"type": "message", "message": each}) for each in timeline.messages_in(row)):
            raise ValueError
        return row
    if row.kind not in (timeline.COMPACTION, timeline.PATH):
        return checked(row)
    data: Json = json.loads(row.data)
    for name in ["keepFrom"] if row.kind == timeline.COMPACTION else data.keys() & _REFERENCES:
        value = data[name]
        data[name] = [ids[each] for each in value] if isinstance(value, list) else value and ids[value]
    if not _fit(row.kind, data, theirs, current):
        reason = "the session and this export have both changed in ways that conflict; import it under another key"
        raise InputError(reason, where)
    return row._replace(data=encode(data))


def checked(row: Row) -> Row:
    """A lesson or a snapshot from a file must not stop later replays. Raises InputError if it would."""
    try:
        for lessons in Timeline(0, [row]).lessons.values():
            timeline.with_lessons(Policy(), lessons)
    except (HygieneError, KeyError, TypeError, AttributeError) as error:
        raise InputError("an entry of the export is damaged, or was written by a newer release") from error
    return row


def _fit(kind: str, data: Json, theirs: set[int], current: Timeline) -> bool:
    """Make a change spare the messages that its author never saw. False if it cannot."""
    chat = current.chat
    if kind == timeline.COMPACTION:
        if any(each.id not in theirs for each in chat.compactions):
            return False
        tail = list(zip(chat.ids, chat.messages, strict=True))[chat.cut :]
        if data["keepFrom"] is not None and data["keepFrom"] not in chat.ids[chat.cut :]:
            return False
        kept = (id for id, message in tail if id == data["keepFrom"] or not (id in theirs or is_system(message)))
        data["keepFrom"] = next(kept, None)
        return isinstance(data["summary"], str)
    if "before" in data:
        ends = {each.id: each.end for each in chat.compactions}
        if data["before"] in ends or data["before"] == chat.imported_summary:
            return theirs.issuperset(chat.ids[ends.get(data["before"], 0) :])
        ids = chat.whole()[0]
        return data["before"] in ids and theirs.issuperset(ids[ids.index(data["before"]) :])
    # Both sides may have imported the same file.
    stays = set(chat.ids).difference(data["drop"])
    data["add"] = [id for id in data["add"] if id not in stays]
    return True
