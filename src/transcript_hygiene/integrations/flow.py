"""Send, learn from a refusal, and send again.

`_attempts` holds the whole logic and does no I/O: it yields each attempt, and is told the words of its refusal.
`exchange` and `exchange_async` only drive it.
"""

from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from ..core.values import Json
from .guard import Attempt, Guard
from .routes import Route

Response = TypeVar("Response")

# Chat templates raise on a server's side, so their refusals come as 500.
REFUSALS = frozenset({400, 404, 413, 422, 500})


def refusal_in_error(outcome: Any) -> str | None:
    """For SDKs that raise an exception with the HTTP status on it."""
    if not isinstance(outcome, Exception):
        return None
    status = getattr(outcome, "status_code", None) or getattr(outcome, "code", None)
    return str(outcome) if isinstance(status, int) and status in REFUSALS else None


@dataclass(frozen=True)
class Exchange:
    """One request of the application's, and how its host shows a refusal."""

    guard: Guard
    route: Route
    body: Json
    # Gives the words of a response or exception that is a refusal, else None.
    refusal: Callable[[Any], str | None] = refusal_in_error
    begun: Attempt | None = None  # the first attempt, if it has been prepared and announced already
    may_resend: bool = True


def _attempts(request: Exchange) -> Generator[Attempt | None, str, None]:
    """Yields None where the refusal is final."""
    guard = request.guard
    attempt = request.begun or guard.prepare(request.route, request.body)
    harder = guard.reconsider(attempt, (yield attempt))
    if harder is not None and request.may_resend:
        yield harder
    yield None


def _body(request: Exchange, attempt: Attempt) -> Json | None:
    return attempt.body if attempt is request.begun else request.guard.announce(attempt)


def exchange(request: Exchange, send: Callable[[Json | None], Response]) -> Response:
    """`send` gets the body to send, or None for the original. The caller gets its last response or exception."""
    flow = _attempts(request)
    attempt = next(flow)
    while attempt is not None:
        try:
            response = send(_body(request, attempt))
        except Exception as error:
            if not (words := request.refusal(error)) or (attempt := flow.send(words)) is None:
                raise
        else:
            attempt = flow.send(words) if (words := request.refusal(response)) else None
    return response


async def exchange_async(request: Exchange, send: Callable[[Json | None], Awaitable[Response]]) -> Response:
    flow = _attempts(request)
    attempt = next(flow) if request.begun else await off_loop(next, flow)
    while attempt is not None:
        try:
            response = await send(_body(request, attempt))
        except Exception as error:
            if not (words := request.refusal(error)) or (attempt := await off_loop(flow.send, words)) is None:
                raise
        else:
            attempt = await off_loop(flow.send, words) if (words := request.refusal(response)) else None
    return response


async def off_loop(work: Callable[..., Response], *arguments: Any) -> Response:
    """Image work must not hold up the event loop. Every async SDK brings anyio."""
    from anyio import to_thread

    return await to_thread.run_sync(work, *arguments)
