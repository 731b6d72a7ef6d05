"""Going back in a chat: where a rewind cuts, and what a fork copies."""

from itertools import groupby

from ..core.errors import InputError
from ..core.model import ASSISTANT, USER
from ..sources import timeline
from ..sources.chat import KEPT, Chat, is_system, role_of
from ..sources.store import Row
from ..sources.timeline import Timeline
from .database import Writer, new_row
from .intake import encode


def position(ids: list[int], entry: int, argument: str) -> int:
    if entry not in ids:
        raise InputError(f"entry {entry!r} is not a message of this chat, or was taken back", argument)
    return ids.index(entry)


def rewind_row(entry: int, part: int) -> Row:
    return new_row(timeline.PATH, encode({"before": entry, "part": part}))


def rewinding(chat: Chat, entry: int, part: int | None) -> Row:
    """The row that takes back a message and all after it. Without `part`, a system prompt in its entry stays."""
    ids, messages = chat.whole()
    if entry == chat.imported_summary or any(entry == each.id for each in chat.compactions):
        return rewind_row(int(entry), 0)
    at = position(ids, entry, "entry_id")
    parts = range(ids.count(entry))
    if part is None:
        part = next((n for n in parts if not is_system(messages[at + n])), 0)
    elif part not in parts:
        raise InputError(f"entry {entry} has {len(parts)} messages, counted from 0", "part")
    return rewind_row(ids[at], int(part))


def regenerating(chat: Chat, entry: int | None) -> Row | None:
    """The row that takes back the answer to a user's message: the last one, or the last up to this entry."""
    ids, messages = chat.whole()
    end = len(ids) if entry is None else position(ids, entry, "entry_id") + ids.count(entry)
    asked = next((n for n in reversed(range(end)) if role_of(messages[n]) == USER), -1)
    answer = next((n for n in range(asked + 1, len(ids)) if role_of(messages[n]) in (ASSISTANT, USER)), None)
    return None if answer is None else rewind_row(ids[answer], answer - ids.index(ids[answer]))


def copy(rows: list[Row], before: int | None, part: int | None, writer: Writer) -> None:
    """Write the chat up to a message as a new session. Entries that were taken back, or come later, are left out."""
    source = Timeline(0, rows)
    if before is not None:
        source.apply(rewinding(source.chat, before, part))
    chat = source.chat
    new: dict[int, int] = {}
    compactions = chat.compactions[::-1]

    def path(**data: object) -> None:
        writer.add(new_row(timeline.PATH, encode({"drop": [], "add": [], **data})))

    def compact_up_to(end: int) -> None:
        while compactions and compactions[-1].end <= end:
            each = compactions.pop()
            data = {"summary": each.summary, "keepFrom": new[chat.ids[each.cut]] if each.cut < each.end else None}
            writer.add(new_row(timeline.COMPACTION, encode(data))._replace(time=each.time))

    for row in rows:
        if row.kind == timeline.LESSON:
            writer.add(row)
    for id in chat.summarised_ids:
        new[id] = writer.add(source.rows[id])
    done = 0
    summaries: dict[int, int] = {}  # the imported ones, and how many messages each kept
    for id, messages in groupby(chat.ids):
        compact_up_to(done)
        row, count = source.rows[id], len(list(messages))
        new[id] = writer.add(row)
        if row.kind == timeline.RECORD:
            path(add=[new[id]])
        elif count < len(timeline.messages_in(row)):
            writer.add(rewind_row(new[id], count))
        if row.kind == timeline.RECORD and KEPT in chat.messages[done]:
            summaries[id] = chat.messages[done][KEPT]
        done += count
    compact_up_to(done)
    for id in sorted(summaries, key=lambda id: id == chat.imported_summary):
        summarised = [new[each] for each in chat.summarised_ids] if id == chat.imported_summary else []
        path(summary=new[id], kept=summaries[id], summarised=summarised)
    for row in [row for row in rows if row.kind == timeline.SNAPSHOT][-1:]:
        writer.add(row)
