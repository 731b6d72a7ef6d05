"""OpenClaw and pi session logs, versions 1 to 4: a tree of entries, one per line."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from ..core.errors import HygieneError, InputError
from ..core.history import History
from ..core.values import Json, as_dict, as_text, present
from ..engine.plain import MESSAGE_DEPTH, Flattener, is_encodable
from ..formats import NATIVE
from ..formats.detect import refuse_other_kinds
from .chat import is_system
from .files import decode

NEWEST_VERSION = 4
ENTRY_TYPES = frozenset(
    {"message", "custom_message", "branch_summary", "compaction", "reset", "custom", "model_change"}
    | {"thinking_level_change", "label", "session_info", "leaf"}
)


class Problem(NamedTuple):
    line: int
    kind: str
    message: str


class Line(NamedTuple):
    number: int
    text: str
    value: Any  # `...` if the text is not JSON


def json_lines(text: str) -> Iterator[Line]:
    # Not splitlines(): U+2028 and its like may stand inside a JSON string.
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line := line.strip(" \t\0\ufeff"):
            yield parse_line(number, line)


def parse_line(number: int, text: str) -> Line:
    try:
        return Line(number, text, json.loads(text))
    except (ValueError, RecursionError):
        return Line(number, text, ...)


def parse_log(data: bytes, name: str) -> "Log":
    """A line that was torn inside a character is one more bad line; no byte of a good line is ever replaced."""
    try:
        text = decode(data, "surrogateescape")
    except UnicodeDecodeError:
        text = decode(data, "replace")  # UTF-16, cut inside its last character
    return Log((line if is_encodable(line.text) else line._replace(value=...) for line in json_lines(text)), name)


def _kind(entry: Json) -> str:
    return as_text(entry.get("type")).strip().lower()


def is_entry(value: object) -> bool:
    """Is this a line of a session log, rather than a message?"""
    if not isinstance(value, dict) or "role" in value:
        return False
    kind = _kind(value)
    return kind == "session" or (
        kind in ENTRY_TYPES and ("timestamp" in value or "parentId" in value or "message" in value)
    )


def can_be_replayed(entry: Json) -> bool:
    """A message that we cannot read must not enter a store, where it would stop every later replay."""
    kind = _kind(entry)
    if kind not in ("message", "custom_message"):
        return "role" not in as_dict(entry.get("message"))  # under an unknown type, it would vanish unseen
    message = entry.get("message") if kind == "message" else {**entry, "role": "custom"}
    try:
        NATIVE.read(History(NATIVE, NATIVE, [Flattener().flatten(message, "", MESSAGE_DEPTH)], False), 0, 1)
    except (HygieneError, ValueError):
        return False
    return message is not None


class Node:
    def __init__(self, line: Line, position: int) -> None:
        self.line = line
        self.entry: Json = line.value
        self.kind = _kind(self.entry)
        self.position = position  # among the entries, with the header as 0
        self.id = as_text(self.entry.get("id"))
        self.parent: Node | None = None


class Log:
    """The entries of one log, linked into their tree. What is wrong with it is in `problems`."""

    def __init__(self, lines: Iterable[Line], name: str) -> None:
        self.name = name
        self.header: Json = {}
        self.nodes: list[Node] = []
        self.problems: list[Problem] = []
        self.unreadable: list[Line] = []
        self._by_id: dict[str, Node] = {}
        self._leaf: Node | None = None
        self._reset: Node | None = None
        for position, line in enumerate(lines):
            self._add(line, position)
        if not self.header and not any(is_entry(node.entry) for node in self.nodes):
            raise InputError("not an OpenClaw or pi session: it has neither a header nor any session entry", name)
        if not self.header:
            self.problems.insert(0, Problem(1, "header-missing", "The session header is missing."))

    @property
    def version(self) -> int:
        stated = re.match(r"\d{1,9}", str(self.header.get("version")))
        return int(stated[0]) if stated else 1 if self.header or not self._by_id else 3

    def _problem(self, line: Line, kind: str, message: str) -> None:
        self.problems.append(Problem(line.number, kind, message))

    def _add(self, line: Line, position: int) -> None:
        entry = line.value
        if not isinstance(entry, dict) or not can_be_replayed(entry):
            self.unreadable.append(line)
            self._problem(line, "line-unreadable", "The line is torn, or is not a session entry.")
            return
        if not self.header:
            refuse_other_kinds(entry, f"{self.name}:{line.number}")
        if _kind(entry) == "session":
            if self.header:
                self._problem(line, "row-duplicate", "A second session header.")
            self.header = self.header or entry
            if self.version > NEWEST_VERSION:
                raise InputError(f"session version {self.version} is newer than we read ({NEWEST_VERSION})", self.name)
            return
        node = Node(line, position if self.header else position + 1)
        earlier = self._by_id.get(node.id) or (self.nodes[-1] if self.nodes and not node.id else None)
        if earlier is not None and earlier.entry == entry and (node.id or "timestamp" in entry):
            self._problem(line, "row-duplicate", "The row repeats an earlier one.")
            return
        if node.id in self._by_id:
            self._problem(line, "id-reused", "Another row has this id; both are kept.")
        self._link(node)
        self.nodes.append(node)
        if node.id:
            self._by_id[node.id] = node

    def _link(self, node: Node) -> None:
        """A parent is always an earlier row, so the tree can have no cycle."""
        entry = node.entry
        parent_id = entry.get("parentId")
        node.parent = self._by_id.get(as_text(parent_id))
        if node.parent is None and ("parentId" not in entry or parent_id is not None):
            node.parent = self._leaf
            if parent_id is not None:
                self._problem(node.line, "parent-broken", "The parent is missing; the row follows the one before.")
        if node.kind == "leaf":  # it stands for its target from here on
            target = self._by_id.get(as_text(entry.get("targetId")))
            known = target is not None or ("targetId" in entry and entry["targetId"] is None)
            if known and (self._reset is None or (target is not None and target.position >= self._reset.position)):
                self._leaf = target
            else:
                self._problem(
                    node.line, "parent-broken", "The leaf's target is missing or before a reset; it is ignored."
                )
            node.parent = self._leaf
        elif entry.get("appendMode") != "side":
            self._leaf = node
            self._reset = node if node.kind == "reset" else self._reset

    def context(self) -> list[tuple[Node, Json]]:
        """The active history: system prompts, the last summary, what it kept, and all that followed."""
        summarised, active = self._parts()
        return [pair for pair in summarised if is_system(pair[1])] + active

    def summarised(self) -> list[tuple[Node, Json]]:
        """The messages that the last summary stands for."""
        return [pair for pair in self._parts()[0] if not is_system(pair[1])]

    def _parts(self) -> tuple[list[tuple[Node, Json]], list[tuple[Node, Json]]]:
        path: list[Node] = []
        node = self._leaf
        while node is not None:
            path.append(node)
            node = node.parent
        path.reverse()
        at = max((n for n, node in enumerate(path) if node.kind in ("compaction", "reset")), default=-1)
        after = _messages(path[at + 1 :])
        if at < 0:
            return [], after
        boundary = path[at]
        kept_id, kept_position = boundary.entry.get("firstKeptEntryId"), boundary.entry.get("firstKeptEntryIndex")
        first = next(
            (
                n
                for n, node in enumerate(path[:at])
                if (node.id == kept_id if kept_id else node.position == kept_position)
            ),
            at,
        )
        kept = _messages(path[first:at])
        if boundary.kind == "reset":
            return [], [pair for pair in kept if pair[1].get("role") in ("user", "assistant", "toolResult")] + after
        start = max((n for n, node in enumerate(path[:first]) if node.kind == "reset"), default=0)
        summary = boundary, {**summary_of(boundary), "keptMessages": len(kept)}
        return _messages(path[start:first]), [summary, *kept, *after]


def _messages(nodes: list[Node]) -> list[tuple[Node, Json]]:
    return [(node, message) for node in nodes if (message := message_of(node)) is not None]


def summary_of(node: Node) -> Json:
    return _from_entry(node.entry, "compactionSummary", "summary", "tokensBefore")


def message_of(node: Node) -> Json | None:
    entry = node.entry
    if node.kind == "custom_message":
        return _from_entry(entry, "custom", "customType", "content", "display", "details")
    if node.kind == "branch_summary" and entry.get("summary"):
        return _from_entry(entry, "branchSummary", "summary", "fromId")
    if node.kind != "message":
        return None
    message = as_dict(entry.get("message"))
    return {"customType": "hook", **message, "role": "custom"} if message.get("role") == "hookMessage" else message


def _from_entry(entry: Json, role: str, *keys: str) -> Json:
    try:
        time = int(datetime.fromisoformat(as_text(entry.get("timestamp"))).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        time = None
    return {"role": role, **{key: entry[key] for key in keys if key in entry}, **present({"timestamp": time})}
