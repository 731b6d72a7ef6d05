"""One history that was found in a file, with what the file knows about it."""

from dataclasses import dataclass, field
from typing import Any

from ..core.errors import InputError
from ..formats import HISTORY_KEYS, NATIVE
from ..policy import Policy, Target, policy_for
from ..policy.resolve import settle
from .openclaw_log import NEWEST_VERSION, Log
from .timeline import Timeline


@dataclass
class Source:
    name: str
    history: Any
    format: str | None = None
    lines: list[int] = field(default_factory=list)  # the line of each message
    legacy: set[int] = field(default_factory=set)  # the messages whose user text may hold runtime context
    timeline: Timeline | None = None

    def policy(self, target: Target) -> Policy | None:
        """A stored session knows what the target has refused before."""
        return self.timeline.taught(settle(target), policy_for(target)) if self.timeline else None

    def place(self, where: str) -> str:
        index = message_index(where)
        return f"{where} (line {self.lines[index]})" if 0 <= index < len(self.lines) else where


def message_index(where: str) -> int:
    key, _, rest = where.partition(".")
    number = rest.partition(".")[0]
    return int(number) if key in HISTORY_KEYS and number.isdecimal() else -1


def from_log(log: Log) -> Source:
    if log.unreadable:
        raise InputError(
            "not a valid session entry; `hygiene doctor` can import the rest", f"{log.name}:{log.unreadable[0].number}"
        )
    context = log.context()
    legacy = set(range(len(context))) if log.version < NEWEST_VERSION else set()
    return Source(
        log.name, [message for _, message in context], NATIVE.name, [node.line.number for node, _ in context], legacy
    )


def from_timeline(timeline: Timeline, name: str) -> Source:
    legacy = {n for n, id in enumerate(timeline.entry_ids) if id in timeline.legacy}
    return Source(name, timeline.messages, NATIVE.name, legacy=legacy, timeline=timeline)
