"""Repairs a growing history at the cost of its new messages.

How it works. After each run we look for a cut: a reply that follows the user or results, across which no step has
moved anything. The output before the cut is *sealed*: it is kept, with its changes. The next run reads and repairs
only the *tail*, the messages from the cut on, with the same pipeline, and puts the sealed output in front.

Why that equals a whole repair. It does if no step would treat a sealed turn differently now, and none would treat the
tail differently for seeing the sealed turns. Each step's declared reach says why not:

- TURN: it looks no further than the next reply on either side, and the cut is at a reply that stays in the tail.
- PROMPT: the running tool loop is sealed, but only until a user turn comes. Then we go back to the last cut before
  the first turn that the step cared about, and repair from there.
- LOOP: the pipeline keeps the running tool loop out of the sealed part, for as long as it runs.
- EVERYTHING: nothing is ever sealed. With `uses_past`, the step answers for itself through `core/past.py`: it
  remembers what it needs of sealed turns, keeps open what it may yet change, and else has us start over.

This module knows no rule. `tests/engine/test_replay.py` compares both ways after every append.
"""

from typing import Any

from ..core.findings import NO_MESSAGE, Finding
from ..core.history import History
from ..core.model import ASSISTANT, TOOL, USER, Turn
from ..core.past import Past, Reopen, StartOver
from ..core.values import clone
from .copier import Copier
from .job import Job


class Replayer:
    """For one history that only grows, and one job's terms."""

    def __init__(self) -> None:
        self._start_over()

    def _start_over(self) -> None:
        self._past = Past(seals=True)
        self._sealed = Copier()
        self._findings: list[Finding] = []
        self._system: list[Turn] = []
        self._lasting = (0, 0, 0)  # how many messages, output messages and findings are sealed for good

    def replay(self, job: Job, messages: list[Any], size: int) -> tuple[History, list[Any], list[Finding]]:
        """The repaired tail, and the messages and changes of the whole history. The messages are the caller's own."""
        done = self._repair(job, messages, size)
        findings = self._findings + done.findings
        past = self._past
        cut = _cut(done, past.open_from)
        lasting = 0
        if not past.awaits_prompt:
            past.awaits_prompt = cut > 0 and past.prompt_changes < done.turns[cut].index
            lasting = _cut(done, past.prompt_changes) if past.awaits_prompt else cut
            self._seal(job, done, 0, lasting)
            self._lasting = past.start, len(self._sealed), len(self._findings)
        self._seal(job, done, lasting, cut)
        return done, self._sealed.copy() + clone(job.write(done, done.turns[cut:])), findings

    def _seal(self, job: Job, done: History, first: int, cut: int) -> None:
        if first < cut:
            low, start = done.turns[first].index if first else NO_MESSAGE, done.turns[cut].index
            self._findings += [found for found in done.findings if low <= found.position < start]
            self._sealed.extend(job.write(done, done.turns[first:cut]))
            self._system = done.system
            self._past.seal(start)

    def _repair(self, job: Job, messages: list[Any], size: int) -> History:
        while True:  # each failure unseals more, and with nothing sealed there is none
            try:
                return self._run(job, messages, size)
            except StartOver:
                self._start_over()
            except Reopen:
                start, written, found = self._lasting
                self._past.unseal(start)
                self._past.awaits_prompt = False
                self._sealed.truncate(written)
                del self._findings[found:]

    def _run(self, job: Job, messages: list[Any], size: int) -> History:
        self._past.begin_run()
        done = job.run(messages, size, self._past)
        if self._past.start:
            # If the reply at the cut is gone, the turns on both sides of it have new neighbours.
            if not done.turns or done.turns[0].index != self._past.start or done.turns[0].role != ASSISTANT:
                raise StartOver
            done.system = self._system
        return done


def _cut(done: History, limit: int) -> int:
    """The position of the last reply, up to the message `limit`, before which all may be sealed; 0 if there is none."""
    turns = done.turns
    lowest_after = [len(done.messages)] * (len(turns) + 1)
    for n in range(len(turns) - 1, -1, -1):
        lowest_after[n] = min(lowest_after[n + 1], _span(turns[n], len(done.messages))[0])
    cut, highest = 0, -1
    for n in range(1, len(turns) - 1):
        before, turn = turns[n - 1], turns[n]
        highest = max(highest, _span(before, 0)[1])
        # Where only a stand-in parts two replies, the next message may yet show them to be one.
        made_up = n > 1 and turns[n - 2].role == ASSISTANT and turns[n - 2].index == before.index
        spoke = (before.role == USER or before.role == TOOL) and before.index >= 0 and not made_up
        at_boundary = turn.role == ASSISTANT and spoke
        if at_boundary and highest < turn.index == lowest_after[n] <= limit:
            cut = n
    return cut


def _span(turn: Turn, default: int) -> tuple[int, int]:
    """The first and last input message that the turn draws on."""
    low = high = turn.index if turn.index >= 0 else default
    for block in turn.blocks:
        if block.index >= 0:
            low, high = min(low, block.index), max(high, block.index)
    return low, high
