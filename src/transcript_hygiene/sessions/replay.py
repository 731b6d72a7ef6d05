"""Turns a session's active history into a request."""

from typing import Any

from .. import api
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.values import Json, clone
from ..engine import refusals, settings
from ..engine.incremental import Replayer
from ..engine.job import Job
from ..engine.plain import MESSAGE_DEPTH, Flattener
from ..formats import FORMATS, HISTORY_KEYS, NATIVE
from ..policy import Policy, Target
from ..policy.resolve import settle
from ..sources.timeline import Timeline

_WARM_TARGETS = 4


class Request:
    """What a replay was asked for."""

    def __init__(self, target: str | Target, request: Json | None, tidy: bool) -> None:
        self.given = api.Input({} if request is None else request)
        if not isinstance(self.given.value, dict) or not HISTORY_KEYS.isdisjoint(self.given.value):
            raise InputError("request holds the settings only; the session supplies the history")
        self.body = None if request is None else clone(self.given.value)
        self.target = settle(api.with_model(Target.of(target), self.given.value))
        self.tidy = tidy


class Outbound:
    """The active history as plain JSON, and the replays that are warm for it."""

    def __init__(self, timeline: Timeline) -> None:
        self.stored = timeline.messages
        self.messages: list[Any] = []
        self.flattener = Flattener(cut_deep=True)
        self._replayers: list[tuple[object, Replayer]] = []

    @property
    def mended(self) -> list[Finding]:
        return self.flattener.findings

    def catch_up(self) -> None:
        for index in range(len(self.messages), len(self.stored)):
            self.messages.append(self.flattener.flatten(self.stored[index], f"messages.{index}", MESSAGE_DEPTH))

    def plain_messages(self) -> list[Json]:
        """The timeline's messages as plain JSON."""
        return self.messages

    def replayer(self, terms: object) -> Replayer:
        found = next((known for known in self._replayers if known[0] == terms), None) or (terms, Replayer())
        self._replayers = [found, *[known for known in self._replayers if known is not found]][:_WARM_TARGETS]
        return found[1]


def replay(outbound: Outbound, asked: Request, policy: Policy, error: object) -> api.Repaired:
    job = Job(NATIVE, FORMATS[asked.target.api or ""], asked.target, policy, asked.body, asked.tidy)
    size = outbound.flattener.size + asked.given.size
    if error is not None:
        job.policy = refusals.learn(policy, error, job.run(outbound.messages, size))
    terms = asked.target, job.policy, asked.tidy, settings.replay_terms(asked.body, job.output, job.policy)
    done, messages, findings = outbound.replayer(terms).replay(job, outbound.messages, size)
    return api.packed(job, done, messages, asked.given.findings + outbound.mended + findings)
