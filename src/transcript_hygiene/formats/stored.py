"""Reads a session, in which every message may have come in another format.

How it works. A store keeps each entry twice: as it was given, and as openclaw messages. A replay reads what was
given, with the reader of its own format. So to that format it goes out as it came, and to any other it is converted
just as `repair` would. The openclaw messages add what a wire does not say: who wrote a reply and how it ended, where a
prompt came from, which calls were cut off, and the ids that the store gave to calls that had none.
"""

from typing import Any, final

from ..core.dialect import Dialect
from ..core.history import History
from ..core.model import ASSISTANT, MINTED, TOOL, USER, Call, Node, Origin
from ..core.values import Json, as_dict, as_text
from .format import Format
from .openclaw import FORMAT as NATIVE
from .openclaw.read import mark_compacted, read_messages, read_origin
from .openclaw.read_blocks import content_blocks, read_call
from .private import clean_message
from .reading import split_misplaced


@final
class _Note:
    """What the store knows of one wire message."""

    def __init__(self, source: Format) -> None:
        self.source = source
        self.offsets: list[int] = []  # of the entry's openclaw messages that stand for it
        self.origin: Origin | None = None
        self.stop = ""
        self.provenance: Json | None = None
        self.calls: list[Json] = []  # as the store shows them; only if that says more than was given

    def take(self, offset: int, shown: Json) -> None:
        self.offsets.append(offset)
        if shown.get("role") == ASSISTANT:
            self.origin, self.stop = read_origin(shown, None), as_text(shown.get("stopReason"))
        self.provenance = as_dict(shown.get("provenance")) or self.provenance


@final
class StoredHistory:
    """It only grows."""

    def __init__(self) -> None:
        self.messages: list[Any] = []
        self._sources: list[Dialect] = []
        self._shown_at: list[int] = []
        self._notes: list[_Note | None] = []
        self._run_starts: list[bool] = []  # a run is read in one go, so that the pieces of one reply join

    def add(self, message: Json, position: int) -> None:
        """An openclaw message, and its position in the session."""
        self._add(message, position, None, bool(self._notes) and self._notes[-1] is not None)

    def add_as_given(self, source: Format, given: list[Any], shown: list[Json], positions: dict[int, int]) -> bool:
        """Add an entry's wire messages. False if they cannot stand for those of its openclaw messages that are active.

        shown: all of its openclaw messages.
        positions: for each active one, by its place in `shown`, its position in the session.
        """
        messages = [clean_message(message, source) for message in given]
        notes = [_Note(source) for _ in messages]
        calls = _annotated_calls(shown)
        if calls or (len(messages) > 1 and (len(shown) > 1 or shown[0].get("role") != ASSISTANT)):
            if not _align(source, messages, shown, notes, calls):
                return False
        else:
            for note in notes:
                for offset, each in enumerate(shown):
                    note.take(offset, each)
        active = [n for n, note in enumerate(notes) if any(offset in positions for offset in note.offsets)]
        if {offset for n in active for offset in notes[n].offsets} != positions.keys():
            return False
        for n in active:
            starts_run = n == active[0] and not self._goes_on(notes[n])
            self._add(messages[n], positions[notes[n].offsets[0]], notes[n], starts_run)
        return True

    def _goes_on(self, note: _Note) -> bool:
        """A whole response, which has a stop reason, is never a piece of another."""
        last = self._notes[-1] if self._notes else None
        if last is None or last.source is not note.source or last.stop or note.stop:
            return False
        return last.origin is None or note.origin is None or last.origin == note.origin

    def _add(self, message: Any, position: int, note: _Note | None, starts_run: bool) -> None:
        self.messages.append(message)
        self._sources.append(NATIVE if note is None else note.source)
        self._shown_at.append(position)
        self._notes.append(note)
        self._run_starts.append(starts_run)

    def read(self, history: History) -> None:
        """Add the turns that are not sealed."""
        history.sources, history.shown_at = self._sources, self._shown_at
        summary = -1
        end = history.past.start
        while end < len(self.messages):
            start, end = end, end + 1
            while end < len(self.messages) and not self._run_starts[end]:
                end += 1
            note = self._notes[start]
            if note is None:
                summary = max(summary, read_messages(history, start, end))
            else:
                self._read_as_given(history, note.source, start, end)
        mark_compacted(history, summary)
        for finding in history.findings:
            if finding.index >= 0:
                finding.index = self._shown_at[finding.position]

    def _read_as_given(self, history: History, source: Format, start: int, end: int) -> None:
        run = history.reading(source)
        source.read(run, start, end)
        for turn in run.turns:
            note = self._notes[turn.index]
            if note is not None and turn.role == ASSISTANT:
                turn.origin, turn.stop = note.origin, note.stop
            elif note is not None and turn.role == USER:
                turn.provenance = note.provenance
        taken: dict[int, int] = {}
        for call in _calls(run):
            note = self._notes[call.index]
            if note is not None and note.calls:
                n = taken[call.index] = taken.get(call.index, -1) + 1
                shown = read_call(note.calls[n])
                call.other_id, call.partial = shown.id if shown.id.startswith(MINTED) else "", shown.partial
        history.turns += run.turns
        if run.on_server and not run.converting:  # to another format such an item is left out, as the rest is stored
            history.on_server = run.on_server
            history.past.need_everything()


def _calls(history: History) -> list[Call]:
    return [block for turn in history.turns for block in turn.blocks if isinstance(block, Call)]


def _annotated_calls(shown: list[Json]) -> list[Json]:
    """All of the calls, if the store gave one an id or noted that it was cut off."""
    blocks = [block for each in shown if each.get("role") == ASSISTANT for block in content_blocks(each.get("content"))]
    calls = [block for block in blocks if block.get("type") == "toolCall"]
    return calls if any("partialJson" in call or as_text(call.get("id")).startswith(MINTED) for call in calls) else []


def _align(source: Format, messages: list[Any], shown: list[Json], notes: list[_Note], annotated: list[Json]) -> bool:
    """Fill in the notes. False if the messages and what is shown of them do not correspond.

    Each result is an openclaw message of its own, and so is every other turn.
    """
    history = History(source, NATIVE, messages, False)
    source.read(history, 0, len(messages))
    split_misplaced(history)
    groups: list[list[Node]] = []
    for turn in history.turns:
        groups += [[block] for block in turn.blocks] if turn.role == TOOL else [[turn, *turn.blocks]]
    calls = _calls(history)
    if len(groups) != len(shown) or (annotated and len(annotated) != len(calls)):
        return False
    for offset, group in enumerate(groups):
        for index in {node.index for node in group}:
            notes[index].take(offset, shown[offset])
    for n, call in enumerate(annotated):
        notes[calls[n].index].calls.append(call)
    return True
