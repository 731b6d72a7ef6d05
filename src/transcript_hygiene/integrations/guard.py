"""The options and the memory of one protected client: repairs its requests, and keeps what refusals taught."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ..api import Repaired, repair, with_model
from ..core.changes import Change
from ..core.errors import HygieneError
from ..core.values import Json
from ..engine import refusals
from ..formats import FORMATS
from ..formats.private import without_private
from ..policy import Policy, Target, policy_for
from ..policy.resolve import settle
from .routes import Route

log = logging.getLogger("transcript_hygiene")
_REMEMBERED_ROUTES = 128


@dataclass(frozen=True)
class Attempt:
    route: Route
    original: Json
    fixed: Repaired | None  # None if we failed
    body: Json | None  # what to send; None if that is the original, untouched


class Guard:
    def __init__(self, provider: str | None, on_change: Callable[[list[Change]], object] | None, tidy: bool) -> None:
        self.provider = provider
        self.on_change = on_change
        self.tidy = tidy
        # Replaced, never edited, so it needs no lock. Two threads that learn at once cost one more resend at worst.
        self._taught: dict[tuple[Route, Target], Policy] = {}

    def __deepcopy__(self, memo: object) -> "Guard":
        return self  # copies of a client go on reporting to one callback

    def prepare(self, route: Route, body: Json, error: str | None = None) -> Attempt:
        """Never raises: if our own code fails, the request goes out unrepaired."""
        try:
            target = with_model(Target(self.provider or route.provider, route.model, route.api), body)
            policy = self._policy(route, target)
            fixed = repair(body, target, source=route.api, tidy=self.tidy, error=error, policy=policy)
            return Attempt(route, body, fixed, fixed.request if fixed.changes else None)
        except Exception as failure:
            # Only our own messages are known to hold no content.
            reason = str(failure) if isinstance(failure, HygieneError) else type(failure).__name__
            log.warning("could not repair a request, so it goes out unrepaired: %s", reason)
            return Attempt(route, body, None, _without_private(body, FORMATS[route.api].key))

    def _policy(self, route: Route, target: Target) -> Policy:
        policy = self._taught.get((route, settle(target))) or policy_for(target)
        policy = policy.replace(checks_settings=False) if route.gateway else policy
        # The gateway has its own places for these, and fills them as it converts.
        return policy.replace(thought_signatures="ignored", result_media="accepted") if route.bridged else policy

    def reconsider(self, attempt: Attempt, error: str) -> Attempt | None:
        """A harder repair after this refusal. None if the error is unknown, or nothing would change."""
        if attempt.fixed is None or not refusals.explain(error):
            return None
        harder = self.prepare(attempt.route, attempt.original, error)
        if harder.fixed is None or harder.fixed.request == attempt.fixed.request:
            return None
        key, policy = (attempt.route, harder.fixed.target), harder.fixed.policy
        taught = self._taught.copy()
        known = taught.pop(key, None)  # another thread may have learnt something meanwhile
        taught[key] = refusals.teach(known, policy.lessons, policy.refused_digests) if known else policy
        self._taught = dict(list(taught.items())[-_REMEMBERED_ROUTES:])
        return harder

    def announce(self, attempt: Attempt) -> Json | None:
        """Tell the log and the callback, and return the body to send."""
        fixed = attempt.fixed
        if fixed is not None and fixed.changes:
            counts = Counter(change.rule for change in fixed.changes)
            summary = ", ".join(f"{n} {rule}" for rule, n in counts.items())
            log.info("repaired a request to %r: %s", str(fixed.target), summary)
            try:
                if self.on_change is not None:
                    self.on_change(list(fixed.changes))
            except Exception as failure:
                log.warning("on_change raised %s", type(failure).__name__)
        return attempt.body


def _without_private(body: Json, key: str) -> Json | None:
    with suppress(RecursionError):
        messages = without_private(body.get(key))
        if messages is not body.get(key):
            return {**body, key: messages}
    return None
