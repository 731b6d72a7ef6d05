"""Decides which call each result answers: by occurrence, on trimmed ids, before any renaming."""

from typing import Final

from mypy_extensions import mypyc_attr

from ..core.history import History
from ..core.model import ASSISTANT, MINTED, SYSTEM, TOOL, Call, Result, Turn
from ..core.rule import Example, refusal, rule
from ..policy import Policy
from .reasoning import drop_bound_thinking
from .stand_ins import is_stand_in
from .step import EVERYTHING, step

ORPHAN: Final = rule(
    "result-orphan",
    "refused",
    "A tool result has no call that can own it.",
    "It is removed: as user text, tool output would gain the user's authority.",
    refusal(
        r"unexpected `tool_use_id` found in `tool_result`",
        r"exceeds the number of toolUse blocks",
        r"function response turn comes immediately after a function call turn",
        r"must be a response to a prece+ding message with 'tool_calls'",
        r"No tool call found for (function|custom tool) call output",
        r"tool result's tool id.{0,200} not found",
        r"Unexpected role 'tool' after role",
    ),
    example=Example(
        "openai/gpt-4.1",
        """
      {"role": "user", "content": "Hi"}
      {"role": "assistant", "content": "Hello"}
    - {"role": "tool", "tool_call_id": "a", "content": "9:15"}
      {"role": "user", "content": "Thanks"}
    """,
    ),
)
DUPLICATE: Final = rule(
    "result-duplicate",
    "refused",
    "A call has two results.",
    "The first real one is kept.",
    refusal(
        r"each tool_use must have a single result",
        r"Duplicate value for 'tool_call_id'",
        r"toolResult blocks .{0,60}contain duplicate Ids",
    ),
    example=Example(
        "openai/gpt-4.1",
        """
      {"role": "user", "content": "Time?"}
      {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "clock", "arguments": "{}"}}]}
      {"role": "tool", "tool_call_id": "a", "content": "9:15"}
    - {"role": "tool", "tool_call_id": "a", "content": "9:16"}
    """,
    ),
)


def _is_open(call: Call) -> bool:
    return call.result is None or is_stand_in(call.result)


@mypyc_attr(acyclic=True)
class _Queue:
    """Calls in order. A deque would take ten times the memory, and there is one of these for each id."""

    def __init__(self, first: Call) -> None:
        self.calls = [first]
        self.start = 0

    def first_unanswered(self) -> Call | None:
        while self.start < len(self.calls) and self.calls[self.start].result is not None:
            self.start += 1
        return self.calls[self.start] if self.start < len(self.calls) else None

    def open_ones(self) -> int:
        """Trims closed calls from both ends, which is enough to tell none, one and several apart."""
        while self.start < len(self.calls) and not _is_open(self.calls[self.start]):
            self.start += 1
        while self.start < len(self.calls) and not _is_open(self.calls[-1]):
            self.calls.pop()
        return len(self.calls) - self.start


class _Index:
    """Finds the calls that a result may belong to: by id, or by name where either side lacks one."""

    def __init__(self) -> None:
        self.by_id: dict[str, _Queue] = {}
        self.by_name: dict[str, _Queue] = {}
        self.unnumbered: dict[str, _Queue] = {}

    def add(self, call: Call) -> None:
        id, name = call.id.strip(), call.name.strip()
        _enqueue(self.by_id if id else self.unnumbered, id or name, call)
        _enqueue(self.by_name, name, call)
        if call.other_id:
            _enqueue(self.by_id, call.other_id, call)

    def candidates(self, result: Result, id: str) -> _Queue | None:
        name = result.name.strip()
        return (self.by_id.get(id) or self.unnumbered.get(name)) if id else self.by_name.get(name)

    def only_open(self, result: Result, id: str) -> Call | None:
        queue = self.candidates(result, id)
        return queue.calls[-1] if queue is not None and queue.open_ones() == 1 else None


def _enqueue(queues: dict[str, _Queue], key: str, call: Call) -> None:
    if key in queues:
        queues[key].calls.append(call)
    else:
        queues[key] = _Queue(call)


@mypyc_attr(acyclic=True)
class _Frame(_Queue):
    """The calls of the latest assistant turn that made any."""

    def __init__(self, first: Call) -> None:
        super().__init__(first)
        self._index: _Index | None = None

    def take(self, result: Result, id: str) -> Call | None:
        """The first unanswered call that this result can belong to."""
        first = self.first_unanswered()
        if first is None or (id and first.id == id):
            return first
        if not id and not result.name:
            return first if first is self.calls[-1] or not first.id or first.id.startswith(MINTED) else None
        queue = self.candidates(result, id)
        return None if queue is None else queue.first_unanswered()

    def answered(self, result: Result, id: str) -> Call | None:
        queue = self.candidates(result, id)
        return None if queue is None else queue.calls[-1]

    def candidates(self, result: Result, id: str) -> _Queue | None:
        if self._index is None:  # most results come in order, and never need it
            self._index = _Index()
            for call in self.calls:
                self._index.add(call)
        return self._index.candidates(result, id)


class _Matcher:
    def __init__(self, history: History, repairs: bool) -> None:
        self.history = history
        self.repairs = repairs
        self.frame: _Frame | None = None
        self.passed = _Index()  # open calls of earlier frames
        self.running: dict[str, Call] = {}  # calls whose last result was an interim one
        self.stand_ins: set[Result] = set()
        self.at_head = history.past.start == 0
        self.head_cut = False  # the history starts with results whose calls are gone

    def new_frame(self, first: Call) -> None:
        if self.frame is not None:
            for call in self.frame.calls:
                if call.result is None or (self.stand_ins and call.result in self.stand_ins):
                    self.passed.add(call)
        self.frame = _Frame(first)

    def place(self, turn: Turn, result: Result) -> None:
        id = result.id.strip()
        call = self.frame.take(result, id) if self.frame is not None else None
        if call is None and id in self.running:
            self._follow_up(self.running.pop(id), result, id)
            return
        if call is None:
            call = self._late_owner(turn, result, id)
        if call is None:
            return
        if call.result is not None:
            self.history.drop(DUPLICATE, call.result)
        call.result = result
        if result.interim:
            self.running[id] = call
        elif is_stand_in(result):
            self.stand_ins.add(result)

    def _follow_up(self, call: Call, result: Result, id: str) -> None:
        result.stands_alone = True
        if call.later is None:
            call.later = []
        call.later.append(result)
        if result.interim:
            self.running[id] = call

    def _lone_unnumbered_call(self) -> Call | None:
        """With one call and one result, neither with an id, the names need not agree."""
        calls = self.frame.calls if self.frame is not None else []
        return calls[0] if len(calls) == 1 and not calls[0].id and calls[0].result is None else None

    def _late_owner(self, turn: Turn, result: Result, id: str) -> Call | None:
        """The one open call that can own a result which is not next to it. Without one, the result is settled here."""
        history = self.history
        history.past.look_back()
        twin = self.frame.answered(result, id) if self.frame is not None else None
        first = twin.result if twin is not None else None
        if first is not None and first in self.stand_ins:
            call = twin
        elif first is not None and first.raw == result.raw:
            call = None
        else:
            call = self.passed.only_open(result, id)
        if call is None and twin is None and not id and len(turn.blocks) == 1:
            call = self._lone_unnumbered_call()
        answer = call.result if call is not None else None
        if answer is not None and (answer not in self.stand_ins or is_stand_in(result) or not self.repairs):
            twin, call = call, None
        if call is not None:
            return call
        # A bare list cannot show that the server holds the turn before it.
        unseen = bool(history.on_server) or (self.at_head and history.bare and history.source.may_start_with_results)
        if twin is None and unseen and not history.converts(result):
            result.stands_alone = True
        elif self.repairs:
            self.head_cut = self.head_cut or self.at_head
            history.drop(ORPHAN if twin is None else DUPLICATE, result)
        return None


@step(EVERYTHING, uses_past=True)
def match_results(history: History, policy: Policy) -> None:
    """Set each call's `result`, and drop the results that no call can own."""
    matcher = _Matcher(history, policy.repair_tool_use_result_pairing)
    in_frame = False
    for turn in history.turns:
        if turn.role == TOOL:
            in_frame = False
            for block in turn.blocks:
                if isinstance(block, Result) and not block.stands_alone:
                    matcher.place(turn, block)
            continue
        if turn.role != SYSTEM:
            matcher.at_head = False
        in_frame = in_frame and turn.role == ASSISTANT and history.source_of(turn).joins_turns
        for block in turn.blocks:
            if not isinstance(block, Call):
                continue
            if in_frame and matcher.frame is not None:
                matcher.frame.calls.append(block)
            else:
                matcher.new_frame(block)
                in_frame = True
    if matcher.head_cut and policy.prefix_bound:
        history.past.need_everything()
        for turn in history.turns:
            drop_bound_thinking(history, turn)
