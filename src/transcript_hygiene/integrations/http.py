"""An httpx or httpx2 client, for frameworks that take one.

SDKs sign a request between `build_request` and `send`, so the repair happens in the first. A resend can happen only
in the second; a signed request is therefore not resent, but what its refusal taught applies to the next.
"""

import inspect
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..core.values import Json, parse_json, to_json
from .flow import REFUSALS, Exchange, exchange, exchange_async, off_loop
from .guard import Attempt, Guard, log
from .intercept import intercept
from .routes import UNKNOWN, Route, route_of

_ATTEMPT = "_transcript_hygiene_attempt"  # on a request that `build_request` has dealt with


def protect(client: Any, guard: Guard, assumed: str = UNKNOWN) -> Any:
    hook = _Hook(guard, assumed, inspect.iscoroutinefunction(type(client).send))
    return intercept(
        client, {"build_request": hook.build_request, "send": hook.send_async if hook.is_async else hook.send}
    )


def _is_signed(request: Any) -> bool:
    return bool(request.headers.get("authorization", "").startswith("AWS4"))


def _with_body(request: Any, body: Json | None) -> Any:
    if body is None:
        return request
    headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"content-length"]
    return type(request)(
        request.method, request.url, headers=headers, content=to_json(body), extensions=request.extensions
    )


def _refusal(outcome: Any) -> str | None:
    return None if isinstance(outcome, Exception) or outcome.status_code not in REFUSALS else str(outcome.text)


def _parsed(request: Any) -> Json | None:
    body = parse_json(request.read())
    if body is ...:  # the quick parser refuses lone surrogates, which are among the things to repair
        with suppress(ValueError, RecursionError):
            body = json.loads(request.read())
    return body if isinstance(body, dict) else None


@dataclass(frozen=True)
class _Hook:
    guard: Guard
    assumed: str
    is_async: bool

    def _route(self, request: Any) -> Route | None:
        in_memory = type(request.stream).__name__ == "ByteStream"
        posts_json = request.method == "POST" and "json" in request.headers.get("content-type", "")
        return route_of(str(request.url), self.assumed) if posts_json and in_memory else None

    def build_request(self, client: Any, build: Any, /, *arguments: Any, **keywords: Any) -> Any:
        request = build(*arguments, **keywords)
        route = self._route(request)
        # On an async client images wait for `send`, where they can leave the event loop.
        if route is None or (self.is_async and route.provider != "bedrock" and b"image" in request.read()):
            return request
        body = _parsed(request)
        attempt = None if body is None else self.guard.prepare(route, body)
        request = _with_body(request, self.guard.announce(attempt) if attempt else None)
        setattr(request, _ATTEMPT, attempt)
        return request

    def _begun(self, request: Any) -> Exchange | None:
        attempt: Attempt | None = getattr(request, _ATTEMPT, None)
        if attempt is None:
            return None
        return Exchange(self.guard, attempt.route, attempt.original, _refusal, attempt, not _is_signed(request))

    def _still_to_repair(self, request: Any) -> Route | None:
        route = None if hasattr(request, _ATTEMPT) else self._route(request)
        if route and _is_signed(request):
            log.warning("a request was signed before it could be repaired, so it goes out as it is")
            return None
        return route

    def _new(self, route: Route, request: Any) -> Exchange | None:
        body = _parsed(request)
        return None if body is None else Exchange(self.guard, route, body, _refusal)

    def send(self, client: Any, method: Any, /, request: Any, **keywords: Any) -> Any:
        def send(body: Json | None) -> Any:
            response = method(_sendable(request, body), **keywords)
            if response.status_code in REFUSALS:
                response.read()
            return response

        route = self._still_to_repair(request)
        found = self._new(route, request) if route else self._begun(request)
        return exchange(found, send) if found else method(request, **keywords)

    async def send_async(self, client: Any, method: Any, /, request: Any, **keywords: Any) -> Any:
        async def send(body: Json | None) -> Any:
            response = await method(_sendable(request, body), **keywords)
            if response.status_code in REFUSALS:
                await response.aread()
            return response

        route = self._still_to_repair(request)
        found = await off_loop(self._new, route, request) if route else self._begun(request)
        return await (exchange_async(found, send) if found else method(request, **keywords))


def _sendable(request: Any, body: Json | None) -> Any:
    """A request that holds its first attempt's body already goes as it is, since it may have been signed since."""
    attempt = getattr(request, _ATTEMPT, None)
    if attempt is not None and body is None:  # a harder repair found nothing to change in the original
        body = None if attempt.body is None else attempt.original
    return request if attempt is not None and body is attempt.body else _with_body(request, body)
