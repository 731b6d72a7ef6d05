"""Repairs a growing history at the cost of its new messages.

What has been written up to some assistant turn is sealed, and the same pipeline runs on the rest. Rules say which
turns they may yet treat differently (`History.unsettled`); any finding that reaches into the sealed part starts over.
"""

from typing import Any, Final

from ..core.findings import NO_MESSAGE, Finding
from ..core.model import ASSISTANT, TOOL, USER, Call, Earlier, History, Turn
from ..core.values import as_dict, clone
from ..rules import foreign, images, matching, media, pairing
from .copier import Stencil
from .job import Job

_REACHES_BACK: Final = frozenset(
    rule.id
    for rule in (matching.ORPHAN, matching.DUPLICATE, pairing.DISPLACED, foreign.SERVER_RESULT_ORPHAN, media.TOO_MANY)
)


class Replayer:
    def __init__(self) -> None:
        self._start_over()

    def _start_over(self) -> None:
        self.start = 0  # the first message that is not sealed
        self.earlier = Earlier()
        self.sent = Stencil()
        self.findings: list[Finding] = []
        self.system: list[Turn] = []
        self.crowded = False

    def replay(
        self, job: Job, messages: list[Any], size: int, may_seal: bool
    ) -> tuple[History, list[Any], list[Finding]]:
        """The repaired tail, and the messages and changes of the whole history. The messages are the caller's own."""
        may_seal = may_seal and size <= (job.policy.max_request_bytes // 2 or size)
        if not may_seal:
            self._start_over()
        done = job.run(messages, size, self.start, self.earlier)
        if self.start and self._reaches_back(done):
            self._start_over()
            done = job.run(messages, size)
        if self.start:
            done.system = self.system
        findings = self.findings + done.findings
        cut = _cut(done) if may_seal else 0
        if cut:
            self._seal(job, done, cut)
        return done, self.sent.copy() + clone(job.write(done, done.turns[cut:])), findings

    def _reaches_back(self, done: History) -> bool:
        first = done.turns[0] if done.turns else None
        if first is None or first.index != self.start or first.role != ASSISTANT or done.unsettled < self.start:
            return True
        if self.earlier.images and images.is_crowded(done) != self.crowded:
            return True
        if any(found.media.kind == "document" for found in media.attachments(done)):  # their names must be unique
            return True
        return any(found.rule.id in _REACHES_BACK for found in done.findings)

    def _seal(self, job: Job, done: History, cut: int) -> None:
        sealed, start = done.turns[:cut], done.turns[cut].index
        self.findings += [found for found in done.findings if NO_MESSAGE <= found.position < start]
        self.system = done.system
        self.crowded = images.is_crowded(done)
        self.start = start
        earlier = self.earlier
        earlier.turns += cut
        earlier.images += len([index for index in done.counted if index < start])
        earlier.item_ids.update([id for id, index in done.item_ids.items() if index < start])
        earlier.ids.update([block.id for turn in sealed for block in turn.blocks if isinstance(block, Call)])
        self.sent.extend(job.write(done, sealed))


def _cut(done: History) -> int:
    """The last assistant turn before which all is settled, and across which nothing was moved; 0 if there is none."""
    turns = done.turns
    if len(turns) < 3:
        return 0
    # A user turn that we added closes the tool loop only until the next message comes.
    added = turns[-1].role == USER and turns[-1].blocks[-1].index < 0
    limit = done.open_turn(results_keep_it_open=True, skip=1) + 1 if added else len(turns) - 1
    stale = as_dict(done.messages[0]).get("keptMessages")
    lowest_after = [len(done.messages)] * (len(turns) + 1)
    for n in range(len(turns) - 1, -1, -1):
        lowest_after[n] = min(lowest_after[n + 1], _span(turns[n], len(done.messages))[0])
    cut, highest = 0, stale if isinstance(stale, int) else -1
    for n in range(1, min(limit, len(turns) - 1)):
        before, turn = turns[n - 1], turns[n]
        highest = max(highest, _span(before, 0)[1])
        at_boundary = turn.role == ASSISTANT and (before.role == USER or before.role == TOOL) and before.index >= 0
        if at_boundary and highest < turn.index == lowest_after[n] <= done.unsettled:
            cut = n
    return cut


def _span(turn: Turn, default: int) -> tuple[int, int]:
    """The first and last input message that the turn draws on."""
    low = high = turn.index if turn.index >= 0 else default
    for block in turn.blocks:
        if block.index >= 0:
            low, high = min(low, block.index), max(high, block.index)
    return low, high
