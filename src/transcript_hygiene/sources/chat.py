"""The whole chat of a session, and the part of it that a model gets.

The chat is every message that was not taken back. A compaction removes none of them: it only notes a `cut`, before
which its summary stands for the messages. So a rewind shortens the chat, and forgets each compaction whose summary
tells of something that is gone. The summary in an imported file is different: it is one of the chat's messages, and
what it stands for is kept apart.
"""

import operator
from typing import NamedTuple

from ..core.model import SYSTEM
from ..core.values import Json, as_count, as_text
from ..formats.openclaw.read_blocks import content_blocks
from ..formats.reading import ROLES

KEPT = "keptMessages"


class Compaction(NamedTuple):
    id: int
    summary: str
    time: int
    cut: int = 0  # the position in the chat of the first message that it kept
    end: int = 0  # and of the first that is newer than it


def role_of(message: Json) -> str:
    role = as_text(message.get("role"))
    return ROLES.get(role.strip().lower(), role)


def is_system(message: Json) -> bool:
    return role_of(message) == SYSTEM


def is_instruction(message: Json) -> bool:
    """A system message of text. Its other blocks, such as a change of tools, mean something only where they stood."""
    blocks = content_blocks(message.get("content")) if is_system(message) else []
    return bool(blocks) and all(block.get("type") == "text" for block in blocks)


def is_summary(message: Json) -> bool:
    return message.get("role") == "compactionSummary"


class Chat:
    def __init__(self) -> None:
        self.ids: list[int] = []  # the entry of each message
        self.messages: list[Json] = []
        self.compactions: list[Compaction] = []
        self.has_imports = False
        self.imported_summary: int | None = None  # its entry
        self.summarised_ids: list[int] = []
        self.summarised: list[Json] = []

    @property
    def cut(self) -> int:
        return self.compactions[-1].cut if self.compactions else 0

    def active(self) -> tuple[list[int], list[Json]]:
        """The entry ids and messages of the active history. System prompts outlive a compaction."""
        if not self.compactions:
            return self.ids.copy(), self.messages.copy()
        last = self.compactions[-1]
        # An instruction that was given again and again stays once, where it was given last.
        given = {repr(each["content"]): n for n, each in enumerate(self.messages[: last.cut]) if is_instruction(each)}
        prompts = sorted(given.values())
        summary = {"role": "compactionSummary", "summary": last.summary, "timestamp": last.time}
        return (
            [*[self.ids[n] for n in prompts], last.id, *self.ids[last.cut :]],
            [*[self.messages[n] for n in prompts], {**summary, KEPT: last.end - last.cut}, *self.messages[last.cut :]],
        )

    def whole(self) -> tuple[list[int], list[Json]]:
        """The entry ids and messages of the chat, with what an imported summary stands for in its place."""
        if not self.summarised:
            return self.ids, self.messages
        at = self.ids.index(self.imported_summary or 0)
        return (
            [*self.ids[:at], *self.summarised_ids, *self.ids[at + 1 :]],
            [*self.messages[:at], *self.summarised, *self.messages[at + 1 :]],
        )

    def compact(self, compaction: Compaction, keep_from: int | None) -> None:
        end = len(self.ids)
        cut = end if keep_from is None else self.ids.index(keep_from, self.cut)
        while cut < end and is_instruction(self.messages[cut]):
            cut += 1
        self.compactions.append(compaction._replace(cut=cut, end=end))

    def rewind(self, entry: int, part: int) -> None:
        """Take back this message of an entry, or this compaction, and all that follows. ValueError if it is gone."""
        made = [each.id for each in self.compactions]
        if entry in made:
            end = self.compactions[made.index(entry)].end
            del self.compactions[made.index(entry) :]
        else:
            if entry in self.summarised_ids:
                at = self.ids.index(self.imported_summary or 0)
                self.compactions = [each for each in self.compactions if each.cut <= at]
                self.ids, self.messages = self.whole()
            end = self._start_of(entry) + part
        del self.ids[end:], self.messages[end:]
        self.compactions = [each._replace(end=min(each.end, end)) for each in self.compactions if each.cut <= end]
        self._forget_lost_summary()
        for n in [n for n, message in enumerate(self.messages if self.has_imports else []) if KEPT in message]:
            if (as_count(self.messages[n][KEPT]) or 0) > end - n - 1:  # what comes next is newer than the summary
                self.messages[n] = {**self.messages[n], KEPT: end - n - 1}

    def _start_of(self, entry: int) -> int:
        """Searched from the end, so that a rewind costs only what it takes back."""
        start = len(self.ids) - 1 - operator.indexOf(reversed(self.ids), entry)
        while start and self.ids[start - 1] == entry:
            start -= 1
        return start

    def drop(self, entries: set[int]) -> dict[int, list[Json]]:
        """Remove entries, and return their messages."""
        dropped: dict[int, list[Json]] = {}
        ids: list[int] = []
        messages: list[Json] = []
        moved_to = []
        for id, message in zip(self.ids, self.messages, strict=True):
            moved_to.append(len(ids))
            if id in entries:
                dropped.setdefault(id, []).append(message)
            else:
                ids.append(id)
                messages.append(message)
        moved_to.append(len(ids))
        self.ids, self.messages = ids, messages
        self.compactions = [each._replace(cut=moved_to[each.cut], end=moved_to[each.end]) for each in self.compactions]
        self._forget_lost_summary()
        return dropped

    def note_imported_summary(self, entry: int, kept: int, ids: list[int], messages: list[Json]) -> None:
        at = self.ids.index(entry)
        self.messages[at] = {**self.messages[at], KEPT: kept}
        self.imported_summary, self.summarised_ids, self.summarised = entry, ids, messages

    def _forget_lost_summary(self) -> None:
        if self.imported_summary is not None and self.imported_summary not in self.ids:
            self.imported_summary, self.summarised_ids, self.summarised = None, [], []
