"""Decides which call each result answers: by occurrence, on trimmed ids, before any renaming."""

from collections import deque
from typing import Final

from ..changes import rule
from ..model import ASSISTANT, SYSTEM, TOOL, Call, History, Result, Text, Turn
from ..policy import Policy

ORPHAN: Final = rule(
    "result-orphan",
    "refused",
    "A tool result has no call that can own it.",
    "It is removed: as user text, tool output would gain the user's authority.",
    r"unexpected `tool_use_id` found in `tool_result`",
    r"exceeds the number of toolUse blocks",
    r"function response turn comes immediately after a function call turn",
    r"must be a response to a prece+ding message with 'tool_calls'",
    r"No tool call found for (function|custom tool) call output",
    r"tool result's tool id.{0,200} not found",
    r"Unexpected role 'tool' after role",
)
DUPLICATE: Final = rule(
    "result-duplicate",
    "refused",
    "A call has two results.",
    "The first real one is kept.",
    r"each tool_use must have a single result",
    r"Duplicate value for 'tool_call_id'",
    r"toolResult blocks .{0,60}contain duplicate Ids",
)

STAND_IN: Final = "No result was recorded for this call. It may or may not have run."
TERSE_STAND_IN: Final = "aborted"
_STAND_IN_TEXTS: Final = frozenset(
    {
        STAND_IN,
        TERSE_STAND_IN,
        "No result provided",
        "[openclaw] missing tool result in session history; inserted synthetic error result for transcript repair.",
    }
)


def is_stand_in(result: Result) -> bool:
    """The whole text must match, so output that merely quotes a stand-in is real."""
    if result.stand_in or len(result.content) != 1:
        return result.stand_in
    only = result.content[0]
    return isinstance(only, Text) and len(only.text) < 120 and only.text in _STAND_IN_TEXTS


def _is_open(call: Call) -> bool:
    return call.result is None or is_stand_in(call.result)


class _Frame:
    """The calls of the latest assistant turn that made any."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.next = 0  # every call before this one has a result
        self.queues: dict[str, deque[Call]] | None = None

    def take(self, result: Result, id: str) -> Call | None:
        """The first unanswered call with this id; by name and order where either side lacks one."""
        calls = self.calls
        while self.next < len(calls) and calls[self.next].result is not None:
            self.next += 1
        if self.next == len(calls):
            return None
        first = calls[self.next]
        if id and first.id == id:
            return first
        if not id and not result.name:
            return first if self.next == len(calls) - 1 or not first.id else None
        for key in _keys_wanted(result, id):
            queue = self.index().get(key)
            while queue and len(queue) > 1 and queue[0].result is not None:
                queue.popleft()
            if queue and queue[0].result is None:
                return queue[0]
        return None

    def answered(self, result: Result, id: str) -> Call | None:
        for key in _keys_wanted(result, id):
            queue = self.index().get(key)
            if queue:
                return queue[-1]
        return None

    def index(self) -> dict[str, deque[Call]]:
        if self.queues is None:
            self.queues = {}
            for call in self.calls:
                _enqueue(self.queues, call)
        return self.queues


def _enqueue(queues: dict[str, deque[Call]], call: Call) -> None:
    id, name = call.id.strip(), call.name.strip()
    for key in (f"id {id}" if id else f"unnumbered {name}", f"name {name}"):
        if key not in queues:
            queues[key] = deque()
        queues[key].append(call)


def _keys_wanted(result: Result, id: str) -> list[str]:
    name = result.name.strip()
    return [f"id {id}", f"unnumbered {name}"] if id else [f"name {name}"]


def _only_open(passed: dict[str, deque[Call]], result: Result, id: str) -> Call | None:
    for key in _keys_wanted(result, id):
        queue = passed.get(key)
        while queue and not _is_open(queue[0]):
            queue.popleft()
        while queue and not _is_open(queue[-1]):
            queue.pop()
        if queue:
            return queue[0] if len(queue) == 1 else None
    return None


class _Matcher:
    def __init__(self, history: History, repairs: bool) -> None:
        self.history = history
        self.repairs = repairs
        self.frame = _Frame()
        self.passed: dict[str, deque[Call]] = {}  # open calls of earlier frames
        self.running: dict[str, Call] = {}  # calls whose last result was an interim one
        self.stand_ins: dict[Result, Turn] = {}
        self.at_head = history.earlier.turns == 0

    def new_frame(self) -> None:
        frame = self.frame
        for call in frame.calls:
            if call.result is None or (self.stand_ins and call.result in self.stand_ins):
                _enqueue(self.passed, call)
        frame.calls = []
        frame.next = 0
        frame.queues = None

    def place(self, turn: Turn, result: Result) -> None:
        id = result.id.strip()
        call = self.frame.take(result, id)
        if call is None and id in self.running:
            self._follow_up(self.running.pop(id), result, id)
            return
        if call is None:
            call = self._late_owner(turn, result, id)
        if call is None:
            return
        if call.result is not None:
            self.history.drop(DUPLICATE, self.stand_ins[call.result], call.result)
        call.result = result
        if result.interim:
            self.running[id] = call
        elif is_stand_in(result):
            self.stand_ins[result] = turn

    def _follow_up(self, call: Call, result: Result, id: str) -> None:
        result.free = True
        if call.later is None:
            call.later = []
        call.later.append(result)
        if result.interim:
            self.running[id] = call

    def _late_owner(self, turn: Turn, result: Result, id: str) -> Call | None:
        """The one open call that can own a result which is not next to it. Without one, the result is settled here."""
        history = self.history
        twin = self.frame.answered(result, id)
        first = twin.result if twin is not None else None
        if first is not None and first in self.stand_ins:
            call = twin
        elif first is not None and first.raw == result.raw:
            call = None
        else:
            call = _only_open(self.passed, result, id)
        if call is None and twin is None and not id and len(turn.blocks) == 1 == len(self.frame.calls):
            only = self.frame.calls[0]  # one call and one result, neither with an id: the names need not agree
            call = only if not only.id and only.result is None else None
        held = call.result if call is not None else None
        if held is not None and (held not in self.stand_ins or is_stand_in(result) or not self.repairs):
            twin, call = call, None
        if call is not None:
            return call
        # A bare list cannot show that the server holds the turn before it.
        unseen = bool(history.facts.held) or (self.at_head and history.bare and history.source.may_start_with_results)
        if twin is None and unseen and not history.converting:
            result.free = True
        elif self.repairs:
            history.head_cut = history.head_cut or self.at_head
            history.drop(ORPHAN if twin is None else DUPLICATE, turn, result)
        return None


def match_results(history: History, policy: Policy) -> None:
    """Set each call's `result`, and drop the results that no call can own."""
    matcher = _Matcher(history, policy.repair_tool_use_result_pairing)
    joined = history.source.joins_turns
    in_frame = False
    for turn in history.turns:
        if turn.role == TOOL:
            in_frame = False
            for block in turn.blocks:
                if isinstance(block, Result) and not block.free:
                    matcher.place(turn, block)
            continue
        if turn.role != SYSTEM:
            matcher.at_head = False
        in_frame = in_frame and joined and turn.role == ASSISTANT
        for block in turn.blocks:
            if isinstance(block, Call):
                if not in_frame:
                    matcher.new_frame()
                    in_frame = True
                matcher.frame.calls.append(block)
