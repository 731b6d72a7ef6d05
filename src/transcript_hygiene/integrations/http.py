"""An httpx or httpx2 client, for frameworks that take one.

SDKs sign a request between `build_request` and `send`, so the repair happens in the first. A resend can happen only
in the second; a signed request is therefore not resent, but what its refusal taught applies to the next.
"""

import inspect
import json
from typing import Any

from ..values import Json, parse_json, to_json
from .guard import MARK, REFUSALS, Attempt, Guard, claim, log, off_loop
from .routes import UNKNOWN, Route, route_of


def protect(client: Any, guard: Guard, assumed: str = UNKNOWN) -> Any:
    if claim(client):
        hook = _Hook(client, guard, assumed)
        client.build_request = hook.build_request
        client.send = hook.send_async if hook.is_async else hook.send
    return client


def _is_signed(request: Any) -> bool:
    return bool(request.headers.get("authorization", "").startswith("AWS4"))


def _with_body(request: Any, body: Json | None) -> Any:
    if body is None:
        return request
    headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"content-length"]
    return type(request)(
        request.method, request.url, headers=headers, content=to_json(body), extensions=request.extensions
    )


class _Hook:
    def __init__(self, client: Any, guard: Guard, assumed: str) -> None:
        self.guard = guard
        self.assumed = assumed
        self.is_async = inspect.iscoroutinefunction(client.send)
        self._build, self._send = client.build_request, client.send

    def _route(self, request: Any) -> Route | None:
        in_memory = type(request.stream).__name__ == "ByteStream"
        posts_json = request.method == "POST" and "json" in request.headers.get("content-type", "")
        return route_of(str(request.url), self.assumed) if posts_json and in_memory else None

    def _prepare(self, route: Route, content: bytes) -> Attempt | None:
        body = parse_json(content)
        if body is ...:  # the quick parser refuses lone surrogates, which are among the things to repair
            try:
                body = json.loads(content)
            except (ValueError, RecursionError):
                return None
        return self.guard.prepare(route, body) if isinstance(body, dict) else None

    def _apply(self, request: Any, attempt: Attempt | None) -> Any:
        request = _with_body(request, self.guard.announce(attempt) if attempt else None)
        setattr(request, MARK, attempt)
        return request

    def build_request(self, *arguments: Any, **keywords: Any) -> Any:
        request = self._build(*arguments, **keywords)
        route = self._route(request)
        # On an async client images wait for `send`, where they can leave the event loop.
        if route is None or (self.is_async and route.provider != "bedrock" and b"image" in request.read()):
            return request
        return self._apply(request, self._prepare(route, request.read()))

    def _still_to_repair(self, request: Any) -> Route | None:
        route = None if hasattr(request, MARK) else self._route(request)
        if route and _is_signed(request):
            log.warning("a request was signed before it could be repaired, so it goes out as it is")
            return None
        return route

    def send(self, request: Any, **keywords: Any) -> Any:
        if route := self._still_to_repair(request):
            request = self._apply(request, self._prepare(route, request.read()))
        response = self._send(request, **keywords)
        attempt = getattr(request, MARK, None)
        if attempt is None or response.status_code not in REFUSALS:
            return response
        response.read()
        harder = self.guard.reconsider(attempt, response.text)
        return (
            response if harder is None or _is_signed(request) else self._send(self._apply(request, harder), **keywords)
        )

    async def send_async(self, request: Any, **keywords: Any) -> Any:
        if route := self._still_to_repair(request):
            request = self._apply(request, await off_loop(self._prepare, route, request.read()))
        response = await self._send(request, **keywords)
        attempt = getattr(request, MARK, None)
        if attempt is None or response.status_code not in REFUSALS:
            return response
        await response.aread()
        harder = await off_loop(self.guard.reconsider, attempt, response.text)
        return (
            response
            if harder is None or _is_signed(request)
            else await self._send(self._apply(request, harder), **keywords)
        )
