"""Session logs into a store. Every line is kept as a record, and a `path` entry says which of them are in the chat."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ..core.errors import InputError
from ..core.values import Json, as_count, as_text
from ..formats import NATIVE
from ..sources import store, timeline
from ..sources.chat import KEPT, Chat, is_system
from ..sources.openclaw_log import NEWEST_VERSION, Log, Node, Problem, message_of, summary_of
from ..sources.store import Row
from ..sources.timeline import Timeline
from .database import Writer, new_row
from .exports import iso
from .intake import encode
from .journal import Journal
from .restore import OLD_LINE_ID, Destination, checked, restore
from .session import checked_key
from .turns import Turns

_OLD_NOTES = {"model-snapshot": timeline.SNAPSHOT, "transcript-hygiene.lesson": timeline.LESSON}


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
    turns: Turns, log: Log, key: str | None = None, progress: Callable[[int], None] | None = None
) -> Imported:
    """Store every line once, in one transaction, and bring the chat up to date with the log's active path."""
    name = checked_key(key or _session_key(log))

    def step() -> None:
        if progress:
            progress(1)

    def write(writer: Writer) -> Imported:
        session = Destination(writer, store.rows(writer.sql, name)[1])
        restored, own = restore(log, session, step)
        added = _add_records(log, own or _exported_before(log, session), session, step)
        return Imported(name, restored + added, len(log.context()), log.problems)

    return Journal(turns, name).write(write)


def _exported_before(log: Log, session: Destination) -> set[Node]:
    """The lines that release 0.1.0 exported from this very session. They carry no entry, so we go by their times."""
    lines = [node for node in log.nodes if OLD_LINE_ID.fullmatch(node.id)]
    times = {iso(row.time) for row in session.rows} if lines else set()
    lines = [node for node in lines if as_text(node.entry.get("timestamp")) in times]
    rows = session.timeline.rows.values() if lines else []
    said = {encode(message) for row in rows for message in timeline.messages_in(row)}
    same = {node for node in lines if node.kind == "message" and encode(node.entry["message"]) in said}
    return same | {node for node in lines if node.kind != "message"} if same else set()


def _add_records(log: Log, own: set[Node], session: Destination, step: Callable[[], None]) -> int:
    """Import the lines that are not among `own`, which the session has as entries. Returns how many were new."""
    context = dict(log.context())
    format = timeline.LEGACY_FORMAT if log.version < NEWEST_VERSION else NATIVE.name

    def add_once(data: str, key: str, format: str, model: str = "", messages: str | None = None) -> int:
        row = new_row(timeline.RECORD, data, key=f"import:{key}", format=format, model=model, messages=messages)
        return session.keys.get(row.key or "") or session.add(row)

    if log.header and not own:
        add_once(encode(log.header), "header", format)
    for line in log.unreadable:
        add_once(encode(line.text), _fingerprint(line.text), "unreadable")
    last = session.timeline.last
    seen: dict[str, int] = {}
    ids: dict[Node, int] = {}
    for node in log.nodes:
        if node in own:
            continue
        mark = _fingerprint(encode(node.entry))
        seen[mark] = seen.get(mark, 0) + 1
        message = context.get(node) or message_of(node)
        if node.kind == "compaction" and message is None:  # a later branch may make it the latest again
            message = summary_of(node)
        inside = message is not None and message is node.entry.get("message")
        messages = None if message is None else timeline.INSIDE if inside else encode(message)
        model = as_text(message.get("model")) if message else ""
        ids[node] = add_once(node.line.text, f"{mark}:{seen[mark]}", format, model, messages)
        if ids[node] > last:
            _add_old_note(node, session)
        step()
    added = sum(id > last for id in ids.values())
    if added:
        before = _file_path(session.rows)
        path = [ids[node] for node in context if node in ids]
        if own:  # something else went on writing to an export
            path = list(dict.fromkeys(before + path))
        summary = next((node for node in context if node.kind == "compaction" and node in ids), None)
        change = _merged(session.timeline.chat, before, path, ids[summary] if summary else None)
        if summary and ids[summary] in change["add"]:
            summarised = [ids[node] for node, _ in log.summarised() if node in ids]
            change |= _summary_facts(session.timeline, change, ids[summary], context[summary], path, summarised)
        if path != before:
            grown = not change["drop"] and before + change["add"] == path
            session.add(new_row(timeline.PATH, encode(change if grown else {**change, "file": path})))
    return added


def _add_old_note(node: Node, session: Destination) -> None:
    """In an export of release 0.1.0, a lesson or a snapshot is a custom line."""
    kind = _OLD_NOTES.get(as_text(node.entry.get("customType")))
    if kind and OLD_LINE_ID.fullmatch(node.id):
        row = new_row(kind, encode(node.entry.get("data")))
        with suppress(InputError):  # it is still kept as a record
            session.add(checked(row))


def _file_path(rows: list[Row]) -> list[int]:
    """The records that were the file's active path when it was last imported."""
    path: list[int] = []
    for change in (json.loads(row.data) for row in rows if row.kind == timeline.PATH):
        if "file" in change or change.get("drop"):
            path = change.get("file", change["add"])
        else:
            path += change.get("add", [])
    return path


def _merged(chat: Chat, before: list[int], path: list[int], summary: int | None) -> Json:
    """The change that makes the chat follow a file whose active path was `before`, and is `path` now.

    What was appended, summarised or taken back here stays so. A record that is new to the path goes before the next
    one that the chat has, or else to the end, and a new summary goes before all but system prompts.
    """
    tail = list(dict.fromkeys(chat.ids[chat.cut :]))
    gone, known, active = set(before).difference(path), {*before, *chat.ids}, set(tail)
    if chat.imported_summary not in gone & active:  # it stays, and so does what it stands for
        known.update(chat.summarised_ids)
    ahead: dict[int, list[int]] = {}
    fresh: list[int] = []
    for id in path:
        if id in active:
            ahead[id], fresh = fresh, []
        elif id not in known:
            fresh.append(id)
    order = [each for id in tail if id not in gone for each in (*ahead.get(id, ()), id)] + fresh
    if summary is not None and summary not in known:
        said = {id for id, message in zip(chat.ids, chat.messages, strict=True) if not is_system(message)}
        first = next(n for n, id in enumerate(order) if id in said or id == summary)
        order.insert(first, order.pop(order.index(summary)))
    same = next((n for n, id in enumerate(tail) if order[n : n + 1] != [id]), len(tail))
    return {"drop": tail[same:], "add": order[same:]}


def _summary_facts(
    current: Timeline, change: Json, summary: int, message: Json, path: list[int], summarised: list[int]
) -> Json:
    """What a file's summary stands for, and how many of the messages after it are older than it."""
    at = path.index(summary) + 1
    newer = set(path[at + (as_count(message.get(KEPT)) or 0) :])
    following = change["add"][change["add"].index(summary) + 1 :]
    sizes = Counter(current.chat.ids)
    kept = sum(sizes[id] or 1 for id in takewhile(lambda id: id not in newer, following))
    stays = set(current.chat.ids).difference(change["drop"])
    return {"summary": summary, "kept": kept, "summarised": [id for id in summarised if id not in stays]}
