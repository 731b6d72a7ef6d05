"""One stored conversation."""

import json
import threading
import time
from dataclasses import dataclass
from typing import Any

from .. import api, refusals
from ..engine import Job
from ..errors import InputError
from ..findings import Finding
from ..formats import FORMATS, HISTORY_KEYS
from ..model import USER
from ..plain import Flattener
from ..policy import Policy, Target, plugins, policy_for
from ..policy.resolve import settle
from ..values import Json, as_text, clone, present, without
from . import display, timeline
from .compaction import first_kept
from .database import Database
from .intake import OPENCLAW, Intake, carrier, encode, take_in
from .replay import Replayer
from .runs import Run
from .timeline import Timeline

_WARM_TARGETS = 4


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a session. `data` is what was stored, as it was given."""

    id: int
    kind: str
    time: int
    format: str
    model: str
    data: Any


class _Outbound:
    """The active history as plain JSON, and the replays that are warm for it."""

    def __init__(self, stored: list[Json]) -> None:
        self.stored = stored
        self.messages: list[Any] = []
        self.mended: list[Finding] = []
        self.size = 0
        self.replayers: list[tuple[object, Replayer]] = []

    def catch_up(self) -> None:
        flattener = Flattener()
        for index in range(len(self.messages), len(self.stored)):
            self.messages.append(flattener.flatten(self.stored[index], f"messages.{index}", 2))
        self.mended += flattener.findings
        self.size += flattener.size

    def replayer(self, terms: object) -> Replayer:
        found = next((known for known in self.replayers if known[0] == terms), None) or (terms, Replayer())
        self.replayers = [found, *[known for known in self.replayers if known is not found]][:_WARM_TARGETS]
        return found[1]


class Session:
    """Get one from `Store.session`. It is safe to share between threads, and sees what other processes append."""

    def __init__(self, database: Database, key: str) -> None:
        self.key = key
        self._database = database
        self._lock = threading.RLock()
        self._timeline = Timeline()
        self._outbound = _Outbound([])
        self._taught: tuple[object, Policy] | None = None

    def _current(self) -> Timeline:
        owner, rows = self._database.rows(self.key, self._timeline.last)
        if owner != self._timeline.owner:
            self._timeline = Timeline(owner)
        for row in rows:
            self._timeline.apply(row)
        return self._timeline

    def append(
        self,
        message: Any,
        context: str | None = None,
        provenance: Json | None = None,
        *,
        origin: str | Target | None = None,
        key: str | None = None,
    ) -> int:
        """Store a message, a list of them, or an SDK's response, and return the entry's id once it is on disk.

        context: text from the application for this user turn. The model sees it; people and summarisers do not.
        provenance: where a user turn came from, such as {"kind": "inter_session", "sourceSessionKey": ...}.
        origin: the model that wrote it, if the message does not say; by default, the last replay's target.
        key: an idempotency key. Appending under it again stores nothing and returns the first id.
        """
        taken = self.read(message, origin)
        messages = taken.messages
        if context or provenance:
            if not messages or messages[-1].get("role") != USER:
                raise InputError("context and provenance belong to a user message")
            if not isinstance(context or "", str) or not isinstance(provenance or {}, dict):
                raise InputError("context is a string, and provenance a dict")
        if provenance:
            messages = [{**each, "provenance": provenance} if each.get("role") == USER else each for each in messages]
        return self.write(taken._replace(messages=[*messages, carrier(context)] if context else messages), key)

    def read(self, message: Any, origin: str | Target | None) -> Intake:
        """The first half of `append`."""
        if origin is not None:
            return take_in(message, Target.of(origin))
        snapshot = self._database.last_snapshot(self.key)
        return take_in(message, timeline.snapshot_target(json.loads(snapshot)) if snapshot else None)

    def write(self, taken: Intake, key: str | None) -> int:
        """The second half of `append`."""
        as_given = taken.messages is taken.given or (len(taken.messages) == 1 and taken.messages[0] is taken.given)
        data, messages = encode(taken.given), None if as_given else encode(taken.messages)
        with self._database.transaction():
            return self._database.insert(
                self.key, timeline.MESSAGE, data, key=key, format=taken.format, model=taken.model, messages=messages
            )[0]

    def send(
        self, to: "Session | str", message: Any, *, channel: str = "", tool: str = "", key: str | None = None
    ) -> int:
        """Append to another session of this store as a turn from this one, which its model will see marked as such."""
        receiver = to if isinstance(to, Session) else Session(self._database, to)
        provenance = {
            "kind": "inter_session",
            "sourceSessionKey": self.key,
            "sourceChannel": channel,
            "sourceTool": tool,
        }
        return receiver.append(message, provenance=present(provenance), key=key)

    def run(self, id: str | None = None) -> Run:
        """The attempts of one logical run. Give the same `id` after a restart to store its failure only once."""
        return Run(self, id)

    def compact(self, summary: str, keep_from: int | None = None) -> int:
        """Replace the history before the entry `keep_from` by a summary. The old entries stay in the store."""
        if not isinstance(summary, str) or not summary.strip():
            raise InputError("the summary is empty")
        with self._lock, self._database.transaction():
            current = self._current()
            start = first_kept(current, keep_from)
            data = {"summary": summary, "keepFrom": current.entry_ids[start] if start < len(current.messages) else None}
            return self._database.insert(self.key, timeline.COMPACTION, encode(data))[0]

    def to_summarise(self, keep_from: int | None = None) -> list[Json]:
        """The messages that `compact` would replace, without runtime context and result details."""
        with self._lock:
            current = self._current()
            older = current.messages[: first_kept(current, keep_from)]
            return [clone(without(each, "details", "keptMessages")) for each in older if not display.is_carrier(each)]

    def messages(self) -> list[Json]:
        """The active history, as openclaw messages."""
        with self._lock:
            return list(clone(self._current().messages))

    def entry_ids(self) -> list[int]:
        """The entry of each of `messages()`."""
        with self._lock:
            return list(self._current().entry_ids)

    def entries(self) -> list[Entry]:
        """Everything that was ever stored, in order and as it was given."""
        return [
            Entry(row.id, row.kind, row.time, row.format, row.model, json.loads(row.data))
            for row in self._database.rows(self.key)[1]
        ]

    def legacy_positions(self) -> set[int]:
        """The positions in `messages()` of those imported from a file that kept runtime context in user text."""
        with self._lock:
            current = self._current()
            return {n for n, id in enumerate(current.entry_ids) if id in current.legacy}

    def display(self) -> list[Json]:
        """What a person should see of the active history."""
        with self._lock:
            current = self._current()
            shown = [
                display.shown(each, id in current.legacy)
                for each, id in zip(current.messages, current.entry_ids, strict=True)
            ]
        return [each for each in shown if each is not None]

    def policy(self, target: str | Target, base: Policy | None = None) -> Policy:
        """The target's policy, with all that its refusals have taught this session."""
        with self._lock:
            return self._policy(self._current(), settle(Target.of(target)), base)

    def _policy(self, current: Timeline, target: Target, base: Policy | None) -> Policy:
        base = base or policy_for(target)
        taught = current.lessons.get(timeline.route(target)) if current.lessons else None
        if not taught:
            return base
        terms = (current.owner, target, base, len(taught))
        if self._taught is None or self._taught[0] != terms:
            lessons, digests = ([each for entry in taught for each in entry[key]] for key in ("lessons", "digests"))
            self._taught = terms, refusals.teach(base, lessons, digests)
        return self._taught[1]

    def replay(
        self, target: str | Target, request: Json | None = None, *, error: object = None, policy: Policy | None = None
    ) -> api.Repaired:
        """`repair` of the active history, at the cost of the messages since the last replay.

        request: the rest of the request (tools, thinking, ...) in the target's format; a `system` string suits any.
        error: the provider's refusal of the last replay. What it teaches is kept with the session.
        """
        given = api.Input({} if request is None else request)
        if not isinstance(given.value, dict) or not HISTORY_KEYS.isdisjoint(given.value):
            raise InputError("request holds the settings only; the session supplies the history")
        body = None if request is None else clone(given.value)
        target = settle(api.with_model(Target.of(target), given.value))
        with self._lock:
            current = self._current()
            if self._outbound.stored is not current.messages:
                self._outbound = _Outbound(current.messages)
            outbound = self._outbound
            outbound.catch_up()
            job = Job(
                OPENCLAW, FORMATS[target.api or ""], target, self._policy(current, target, policy), body, tidy=True
            )
            if error is not None:
                job.policy = self._learn(job, outbound, error)
            prompts = [body.get("systemPrompt"), body.get("system")] if body else None
            terms = (
                target,
                job.policy,
                body is None,
                [as_text(each) for each in prompts or []],
                job.output.facts(body or {}),
            )
            size = outbound.size + given.size
            done, messages, findings = outbound.replayer(terms).replay(
                job, outbound.messages, size, not plugins.edits_histories()
            )
            if (
                current.snapshot is None or timeline.route(current.snapshot) != timeline.route(target)
            ) and not self._database.read_only:
                self._note(
                    timeline.SNAPSHOT,
                    {
                        "timestamp": time.time_ns() // 1_000_000,
                        "provider": target.provider,
                        "modelApi": target.api,
                        "modelId": target.model,
                    },
                )
            return api.packed(job, done, messages, given.findings + outbound.mended + findings)

    def _learn(self, job: Job, outbound: _Outbound, error: object) -> Policy:
        old = job.policy
        new = refusals.learn(old, error, job, job.run(outbound.messages, outbound.size))
        digests = set(new.refused_digests) - set(old.refused_digests)
        if new != old:
            lessons = new.lessons[len(old.lessons) :]
            self._note(
                timeline.LESSON,
                {
                    "route": timeline.route(job.target),
                    "lessons": lessons,
                    "digests": [d for d in new.refused_digests if d in digests],
                },
            )
        return new

    def _note(self, kind: str, data: Json) -> None:
        with self._database.transaction():
            self._database.insert(self.key, kind, encode(data))
