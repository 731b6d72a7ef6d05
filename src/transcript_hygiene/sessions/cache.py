"""What a session keeps in memory between calls. All of it can be rebuilt from the rows."""

from collections import deque
from collections.abc import Callable

from ..policy import Policy, Target
from ..sources import store, timeline
from ..sources.database import Outcome
from ..sources.timeline import Timeline
from .replay import Outbound

_SPARE_CACHES = 4


class Cache:
    def __init__(self) -> None:
        self.timeline = Timeline()
        self._outbound = Outbound(self.timeline)
        self._taught: tuple[object, Policy] | None = None

    def apply(self, owner: int, rows: list[store.Row]) -> Timeline:
        if owner != self.timeline.owner:  # the session was deleted, and perhaps begun again
            self.timeline = Timeline(owner)
        for row in rows:
            self.timeline.apply(row)
        return self.timeline

    def outbound(self) -> Outbound:
        if self._outbound.stored is not self.timeline.messages:
            self._outbound = Outbound(self.timeline)
        self._outbound.catch_up()
        return self._outbound

    def policy(self, target: Target, base: Policy) -> Policy:
        taught = self.timeline.lessons.get(timeline.route(target)) if self.timeline.lessons else None
        if not taught:
            return base
        terms = (self.timeline.owner, target, base, len(taught))
        if self._taught is None or self._taught[0] != terms:
            self._taught = terms, self.timeline.taught(target, base)
        return self._taught[1]


class Caches:
    """Lends a cache to one call at a time, and takes it back only if that call ends well.

    So an exception or a fork in the middle of an update costs a cache, but never leaves a wrong one, and no lock is
    needed: a thread that finds none to borrow builds another.
    """

    def __init__(self) -> None:
        self._spare: deque[Cache] = deque(maxlen=_SPARE_CACHES)

    def lend(self, work: Callable[[Cache], Outcome]) -> Outcome:
        try:
            cache = self._spare.pop()
        except IndexError:
            cache = Cache()
        outcome = work(cache)
        self._spare.append(cache)
        return outcome

    def clear(self) -> None:
        self._spare.clear()
