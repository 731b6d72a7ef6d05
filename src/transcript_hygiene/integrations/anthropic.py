"""The anthropic SDK, through its middleware. That runs before signing, so Bedrock's signatures stay valid."""

from typing import Any

import anthropic

from ..values import Json, as_dict
from .guard import REFUSALS, Guard
from .routes import UNKNOWN, Route, route_of

_PLATFORMS = {"Bedrock": "bedrock", "Vertex": "vertex", "Foundry": "foundry"}


def _refusal(outcome: Any) -> str | None:
    refused = not isinstance(outcome, Exception) and outcome.status_code in REFUSALS
    return outcome.http_response.text if refused else None


class Repairing(anthropic.Middleware):
    def __init__(self, guard: Guard, client: Any) -> None:
        self.guard = guard
        self.base_url = str(client.base_url).rstrip("/")
        names = " ".join(cls.__name__ for cls in type(client).__mro__)
        self.platform = next((provider for word, provider in _PLATFORMS.items() if word in names), UNKNOWN)

    def _route(self, request: anthropic.APIRequest) -> Route | None:
        return route_of(self.base_url + request.url, self.platform) if isinstance(request.json, dict) else None

    def handle(self, request: anthropic.APIRequest, call_next: Any) -> Any:
        def send(body: Json | None) -> Any:
            response = call_next(request if body is None else request.copy(body=body))
            if response.status_code in REFUSALS:
                response.http_response.read()
            return response

        route = self._route(request)
        return self.guard.exchange(route, as_dict(request.json), send, _refusal) if route else call_next(request)

    async def handle_async(self, request: anthropic.APIRequest, call_next: Any) -> Any:
        async def send(body: Json | None) -> Any:
            response = await call_next(request if body is None else request.copy(body=body))
            if response.status_code in REFUSALS:
                await response.http_response.aread()
            return response

        route = self._route(request)
        return await (
            self.guard.exchange_async(route, as_dict(request.json), send, _refusal) if route else call_next(request)
        )


def protect(client: Any, guard: Guard) -> Any:
    if any(isinstance(middleware, Repairing) for middleware in client.middleware):
        return client
    return client.with_middleware(Repairing(guard, client))
