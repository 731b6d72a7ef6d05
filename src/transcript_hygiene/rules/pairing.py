"""Puts each result directly after its call, and stands in for the missing ones."""

from typing import Final

from ..core.changes import rule
from ..core.model import ASSISTANT, TOOL, Block, Call, History, Result, Text, Turn
from ..policy import Policy
from .matching import STAND_IN, TERSE_STAND_IN
from .reasoning import drop_bound_thinking

UNANSWERED: Final = rule(
    "call-unanswered",
    "refused",
    "A tool call has no result.",
    "A stand-in says that the outcome is unknown.",
    r"`tool_use` ids were found without `tool_result` blocks",
    r"Expected toolResult blocks at",
    r"number of function response parts is equal to the number of function call parts",
    r"must be followed by tool messages responding to each",
    r"No tool output found for",
    r"Not the same number of function calls and responses",
)
DISPLACED: Final = rule(
    "result-displaced",
    "refused",
    "A tool result does not directly follow its call.",
    "It is moved there.",
    r"`tool_result` block\(s\) at the beginning of this message",
    r"tool call result does not follow tool call",
)
SPLIT: Final = rule(
    "results-split", "risky", "The results of one turn are spread over several messages.", "They are gathered in one."
)
UNORDERED: Final = rule("results-unordered", "tidy", "Results are not in the order of their calls.", "They are sorted.")
REPLY_SPLIT: Final = rule(
    "reply-split",
    "refused",
    "One reply is spread over several messages, between a call and its result.",
    "They are merged.",
)
BROKEN: Final = rule(
    "pairing-broken",
    "refused",
    "A call has no result, or a result no call, after plugins ran or with pairing switched off.",
    "Fix the plugin or the policy.",
)


def _end_of_run(turns: list[Turn], start: int, role: str) -> int:
    while start < len(turns) and turns[start].role == role:
        start += 1
    return start


def join_split_replies(history: History, policy: Policy) -> None:
    """Streaming clients store a reply as several messages. Merge them where the target would not."""
    particular = policy.text_after_call != "allowed" or policy.results_together
    if not (history.source.joins_turns and (history.converting or particular)):
        return
    turns = history.turns
    n = 0
    while n < len(turns) - 1:
        turn = turns[n]
        n += 1
        if turns[n].role != ASSISTANT or not turn.has_calls():
            continue
        start, n = n, _end_of_run(turns, n, ASSISTANT)
        answered = n < len(turns) and turns[n].role == TOOL
        last = turns[n - 1].blocks
        if answered and (history.converting or not last or not isinstance(last[-1], Call)):
            for later in turns[start:n]:
                turn.absorb(later)
                history.drop(REPLY_SPLIT, later)


class _Placer:
    def __init__(self, history: History, policy: Policy) -> None:
        self.history = history
        self.policy = policy
        self.rebuilt = history.tidy or history.converting
        self.adjacent = policy.results_adjacent or self.rebuilt
        self.together = policy.results_together and not history.converting  # writers gather them anyway
        self.out: list[Turn] = []
        self.taken: set[Block] = set()  # results that were moved up, still to be removed where they stood
        self.jumped_until = -1

    def copy(self, turn: Turn) -> None:
        if self.taken and turn.role == TOOL:
            left = [block for block in turn.blocks if block not in self.taken]
            if len(left) < len(turn.blocks):
                turn.blocks = left
                turn.edited = True
                if not left:
                    return
        if turn.index < self.jumped_until and turn.role == ASSISTANT:
            drop_bound_thinking(self.history, turn)
        self.out.append(turn)

    def in_place(self, start: int, stop: int, end: int) -> bool:
        """Are the calls in turns[start:stop] answered, in order, by exactly the turns[stop:end]?"""
        turns = self.history.turns
        if self.taken or (self.together and end - stop > 1):
            return False
        holder, slot = stop, 0
        for n in range(start, stop):
            for call in turns[n].blocks:
                if not isinstance(call, Call):
                    continue
                if holder == end or not turns[holder].blocks or turns[holder].blocks[slot] is not call.result:
                    return False
                slot += 1
                if slot == len(turns[holder].blocks):
                    holder, slot = holder + 1, 0
        return True

    def repair(self, replies: list[Turn], holders: list[Turn]) -> None:
        history = self.history
        start = len(self.out)
        for holder in holders:
            self.copy(holder)
        holders = self.out[start:]
        here = [block for holder in holders for block in holder.blocks]
        near = set(here)
        results: list[Block] = []
        for turn in replies:
            for call in turn.blocks:
                if isinstance(call, Call):
                    result = self._result_for(turn, call, near)
                    if result is not None:
                        results.append(result)
        owned = set(results)
        if self.together and len(holders) > 1:
            history.report(SPLIT, holders[1])
        elif owned <= near:
            if not self.rebuilt or results == [block for block in here if block in owned]:
                return
            if history.tidy:
                history.report(UNORDERED, holders[0])
        gathered = holders[0] if holders else Turn(TOOL, [], None, replies[-1].index)
        gathered.blocks = [*results, *[block for block in here if block not in owned]]
        gathered.edited = True
        self.out[start:] = [gathered]

    def _result_for(self, turn: Turn, call: Call, near: set[Block]) -> Result | None:
        """The result that must stand after this call's turn, if any."""
        history, policy, result = self.history, self.policy, call.result
        waits = call.owes_result or not policy.async_calls
        if result is None:
            if not waits:
                return None
            if not policy.allow_synthetic_tool_results:
                history.drop(UNANSWERED, turn, call)
                return None
            history.mention(UNANSWERED, turn, call)
            result = call.result = Result(call.id, [Text(TERSE_STAND_IN if policy.terse_stand_in else STAND_IN)])
            result.name = call.name
            result.is_error = result.stand_in = True
        elif result not in near:
            if not (self.adjacent and waits):
                return None
            history.mention(DISPLACED, turn, result, policy.results_adjacent or not history.tidy)
            self.taken.add(result)
            if policy.prefix_bound:
                self.jumped_until = max(self.jumped_until, result.index)
        return result


def place_results(history: History, policy: Policy) -> None:
    if not policy.repair_tool_use_result_pairing:
        return
    placer = _Placer(history, policy)
    joined = history.source.joins_turns and not history.converting
    turns = history.turns
    n = 0
    while n < len(turns):
        turn = turns[n]
        stop = n + 1
        placer.copy(turn)
        if turn.role != ASSISTANT or not turn.has_calls():
            n = stop
            continue
        if joined and stop < len(turns) and turns[stop].role == ASSISTANT:
            stop = _end_of_reply(turns, stop)
            for later in turns[n + 1 : stop]:
                placer.copy(later)
        end = _end_of_run(turns, stop, TOOL)
        if placer.in_place(n, stop, end):
            for at in range(stop, end):
                placer.out.append(turns[at])
        else:
            placer.repair(turns[n:stop], turns[stop:end])
        n = end
    history.turns = placer.out


def _end_of_reply(turns: list[Turn], start: int) -> int:
    """Where results belong in a run of assistant messages: where they are, else after its last call."""
    end = _end_of_run(turns, start, ASSISTANT)
    if end == len(turns) or turns[end].role != TOOL:
        while not turns[end - 1].has_calls():
            end -= 1
    return end


def put_results_first(history: History, policy: Policy) -> None:
    """Readers split a message into its results and the rest, so writing it again is the whole cure."""
    if not policy.results_first or history.converting:
        return
    for n, turn in enumerate(history.turns):
        if turn.joins and n and _stood_before(turn, history.turns[n - 1]):
            results = history.turns[n - 1]
            history.mention(DISPLACED, results, results.blocks[-1])
            turn.edited = True


def _stood_before(rest: Turn, results: Turn) -> bool:
    one_message = rest.index == results.index and bool(rest.blocks and results.blocks)
    return one_message and 0 <= rest.blocks[0].slot < results.blocks[-1].slot


def assert_paired(history: History, policy: Policy) -> None:
    """An independent check by id, for when the rules above are not the last word."""
    waiting: dict[str, list[tuple[Turn, Call]]] = {}
    previous = ""
    for turn in [*history.turns, None]:
        role = turn.role if turn is not None else ""
        same_reply = role == previous == ASSISTANT and history.output.joins_turns
        if turn is None or (policy.results_adjacent and role != TOOL and not same_reply):
            for calls in waiting.values():
                for holder, call in calls:
                    if call.owes_result or not policy.async_calls:
                        raise BROKEN.unrepairable(history.where(holder, call))
        if turn is None:
            return
        previous = role
        for block in turn.blocks:
            if isinstance(block, Call):
                waiting.setdefault(block.id if history.output.needs_ids else "", []).append((turn, block))
            elif isinstance(block, Result) and not block.free:
                key = block.id if history.output.needs_ids else ""
                if key not in waiting:
                    raise BROKEN.unrepairable(history.where(turn, block))
                waiting[key].pop()
                if not waiting[key]:
                    del waiting[key]
