"""The google-genai SDK. Its only public hook is the HTTP client, which aiohttp and requests bypass, so we go one up."""

import dataclasses
from functools import partial
from typing import Any

from ..core.values import Json
from .flow import Exchange, exchange, exchange_async
from .guard import Guard
from .intercept import intercept
from .routes import route_of


def protect(client: Any, guard: Guard) -> Any:
    wrappers = {"_request": exchange, "_async_request": exchange_async}
    intercept(client._api_client, {name: partial(_request, guard, drive) for name, drive in wrappers.items()})
    return client


def _request(guard: Guard, drive: Any, api: Any, method: Any, /, http_request: Any, *more: Any, **keywords: Any) -> Any:
    def send(body: Json | None) -> Any:
        changed = http_request if body is None else dataclasses.replace(http_request, data=body)
        return method(changed, *more, **keywords)

    route = route_of(http_request.url, "vertex" if api.vertexai else "google")
    if route is None or not isinstance(http_request.data, dict):
        return send(None)
    return drive(Exchange(guard, route, http_request.data), send)
