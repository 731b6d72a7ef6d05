"""Where a session may be cut."""

from itertools import takewhile

from ..core.errors import InputError
from ..core.history import History
from ..core.model import ASSISTANT, Call
from ..core.values import Json
from ..formats import NATIVE
from ..policy import Policy
from ..rules.matching import match_results
from ..sources.chat import KEPT, is_system
from ..sources.timeline import Timeline


def first_kept(timeline: Timeline, plain: list[Json], keep_from: int | None) -> int:
    """The first message to keep: the one at `keep_from`, or earlier if that would part a call from its result.

    `plain` is the timeline's messages as a replay reads them.
    """
    ids = timeline.entry_ids
    if keep_from is not None and keep_from not in ids:
        raise InputError(f"entry {keep_from} is not a message of the active history", "keep_from")
    start = len(ids) if keep_from is None else ids.index(keep_from)
    reach = _reach(plain)
    for index in range(len(ids) - 1, -1, -1):
        if index < start and (reach.get(index, index) >= start or ids[index] in ids[start : start + 1]):
            start = index
    return max(start, _after_summaries(timeline.messages))


def _after_summaries(messages: list[Json]) -> int:
    """A new summary replaces the old ones, which only system prompts precede."""
    head = takewhile(lambda message: is_system(message) or KEPT in message, messages)
    return max((n + 1 for n, message in enumerate(head) if KEPT in message), default=0)


def _reach(messages: list[Json]) -> dict[int, int]:
    """For each message with calls, the position of its last result. A running call's is still to come."""
    history = History(NATIVE, NATIVE, messages, tidy=False)
    NATIVE.read(history, 0, len(messages))
    match_results(history, Policy())
    running = history.loop_start()
    reach: dict[int, int] = {}
    for n, turn in enumerate(history.turns):
        for call in turn.blocks if turn.role == ASSISTANT else []:
            if isinstance(call, Call):
                end = call.result.index if call.result else len(messages) if n >= running else turn.index
                reach[turn.index] = max(end, reach.get(turn.index, end))
    return reach
