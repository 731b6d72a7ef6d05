"""The openai SDK. It has no middleware, so we wrap `request`, which comes before encoding, signing and retries."""

from functools import partial
from typing import Any

import openai

from ..core.values import Json
from .flow import Exchange, exchange, exchange_async
from .guard import Guard
from .intercept import intercept, is_intercepted
from .routes import UNKNOWN, route_of


def protect(client: Any, guard: Guard) -> Any:
    return client if is_intercepted(client) else _copy(guard, client, client.copy)


def _copy(guard: Guard, client: Any, copy: Any, /, **options: Any) -> Any:
    copying = partial(_copy, guard)
    return intercept(copy(**options), {"request": partial(_request, guard), "copy": copying, "with_options": copying})


def _request(guard: Guard, client: Any, request: Any, /, cast_to: Any, options: Any, **keywords: Any) -> Any:
    def send(body: Json | None) -> Any:
        changed = options if body is None else options.model_copy(update={"json_data": body, "extra_json": None})
        return request(cast_to, changed, **keywords)

    assumed = "azure" if isinstance(client, (openai.AzureOpenAI, openai.AsyncAzureOpenAI)) else UNKNOWN
    route = route_of(f"{str(client.base_url).rstrip('/')}/{options.url.lstrip('/')}", assumed)
    if route is None or options.method.lower() != "post" or not isinstance(options.json_data, dict):
        return send(None)
    drive = exchange_async if isinstance(client, openai.AsyncOpenAI) else exchange
    return drive(Exchange(guard, route, {**options.json_data, **(options.extra_json or {})}), send)
