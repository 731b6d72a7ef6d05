"""The google-genai SDK. Its only public hook is the HTTP client, which aiohttp and requests bypass, so we go one up."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ..values import Json
from .guard import Guard, claim, refusal_in_error
from .routes import route_of


def protect(client: Any, guard: Guard) -> Any:
    api = client._api_client
    if claim(api):
        assumed = "vertex" if api.vertexai else "google"
        api._request = _repairing(api._request, guard.exchange, assumed)
        api._async_request = _repairing(api._async_request, guard.exchange_async, assumed)
    return client


def _repairing(request: Callable[..., Any], exchange: Callable[..., Any], assumed: str) -> Callable[..., Any]:
    def repairing(http_request: Any, *arguments: Any, **keywords: Any) -> Any:
        def send(body: Json | None) -> Any:
            return request(
                http_request if body is None else dataclasses.replace(http_request, data=body), *arguments, **keywords
            )

        route = route_of(http_request.url, assumed) if isinstance(http_request.data, dict) else None
        return exchange(route, http_request.data, send, refusal_in_error) if route else send(None)

    return repairing
