"""What every adapter shares: repair on the way out, one resend after a refusal, and the memory of what it taught."""

import logging
import threading
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .. import refusals
from ..api import Repaired, repair, with_model
from ..changes import Change
from ..errors import HygieneError
from ..policy import Policy, Target, policy_for
from ..policy.resolve import settle
from ..values import Json
from .routes import Route

Response = TypeVar("Response")

log = logging.getLogger("transcript_hygiene")
# Chat templates raise on a server's side, so their refusals come as 500.
REFUSALS = frozenset({400, 404, 413, 422, 500})
MARK = "_transcript_hygiene"
_REMEMBERED_ROUTES = 128


@dataclass(frozen=True)
class Attempt:
    route: Route
    original: Json
    fixed: Repaired | None  # None if we failed

    @property
    def body(self) -> Json | None:
        """What to send; None if that is the original, untouched."""
        return self.fixed.request if self.fixed and self.fixed.changes else None


class Guard:
    def __init__(self, provider: str | None, on_change: Callable[[list[Change]], object] | None, tidy: bool) -> None:
        self.provider = provider
        self.on_change = on_change
        self.tidy = tidy
        self._taught: OrderedDict[tuple[Route, Target], Policy] = OrderedDict()
        self._lock = threading.Lock()

    def prepare(self, route: Route, body: Json, error: str | None = None) -> Attempt:
        """Never raises: if our own code fails, the original request goes out."""
        try:
            target = with_model(Target(self.provider or route.provider, route.model, route.api), body)
            policy = self._policy(route, target)
            return Attempt(
                route, body, repair(body, target, source=route.api, tidy=self.tidy, error=error, policy=policy)
            )
        except Exception as failure:
            # Only our own messages are known to hold no content.
            reason = str(failure) if isinstance(failure, HygieneError) else type(failure).__name__
            log.warning("could not repair a request, so it goes out as it is: %s", reason)
            return Attempt(route, body, None)

    def _policy(self, route: Route, target: Target) -> Policy:
        policy = self._taught.get((route, settle(target))) or policy_for(target)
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
        with self._lock:
            known = self._taught.pop(key, None)  # another thread may have learnt something meanwhile
            self._taught[key] = refusals.teach(known, policy.lessons, policy.refused_digests) if known else policy
            if len(self._taught) > _REMEMBERED_ROUTES:
                self._taught.popitem(last=False)
        return harder

    def announce(self, attempt: Attempt) -> Json | None:
        """Tell the log and the callback, and return the body to send."""
        fixed = attempt.fixed
        if fixed is not None and fixed.changes:
            counts = Counter(change.rule for change in fixed.changes)
            log.info(
                "repaired a request to %r: %s",
                str(fixed.target),
                ", ".join(f"{n} {rule}" for rule, n in counts.items()),
            )
            try:
                if self.on_change is not None:
                    self.on_change(list(fixed.changes))
            except Exception as failure:
                log.warning("on_change raised %s", type(failure).__name__)
        return attempt.body

    def exchange(
        self, route: Route, body: Json, send: Callable[[Json | None], Response], refusal: Callable[[Any], str | None]
    ) -> Response:
        """Send, and resend once. `refusal` gives the words of a response or exception that is a refusal, else None."""
        attempt = self.prepare(route, body)
        try:
            response = send(self.announce(attempt))
        except Exception as error:
            if (harder := self._after(attempt, refusal(error))) is None:
                raise
        else:
            if (harder := self._after(attempt, refusal(response))) is None:
                return response
        return send(self.announce(harder))

    async def exchange_async(
        self,
        route: Route,
        body: Json,
        send: Callable[[Json | None], Awaitable[Response]],
        refusal: Callable[[Any], str | None],
    ) -> Response:
        attempt = await off_loop(self.prepare, route, body)
        try:
            response = await send(self.announce(attempt))
        except Exception as error:
            if not (words := refusal(error)) or (harder := await off_loop(self.reconsider, attempt, words)) is None:
                raise
        else:
            if not (words := refusal(response)) or (harder := await off_loop(self.reconsider, attempt, words)) is None:
                return response
        return await send(self.announce(harder))

    def _after(self, attempt: Attempt, words: str | None) -> Attempt | None:
        return self.reconsider(attempt, words) if words else None


async def off_loop(work: Callable[..., Response], *arguments: Any) -> Response:
    """Image work must not hold up the event loop. Every async SDK brings anyio."""
    from anyio import to_thread

    return await to_thread.run_sync(work, *arguments)


def refusal_in_error(outcome: Any) -> str | None:
    """For SDKs that raise an exception with the HTTP status on it."""
    status = (
        getattr(outcome, "status_code", None) or getattr(outcome, "code", None)
        if isinstance(outcome, Exception)
        else None
    )
    return str(outcome) if isinstance(status, int) and status in REFUSALS else None


def claim(client: Any) -> bool:
    """Mark a client as protected. False if it was already."""
    if MARK in vars(client):
        return False
    setattr(client, MARK, True)
    return True
