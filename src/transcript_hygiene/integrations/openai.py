"""The openai SDK. It has no middleware, so we wrap `request`, which comes before encoding, signing and retries."""

from typing import Any

import openai

from ..values import Json
from .guard import MARK, Guard, claim, refusal_in_error
from .routes import UNKNOWN, Route, route_of


def protect(client: Any, guard: Guard) -> Any:
    return client if MARK in vars(client) else _hook(client.copy(), guard)


def _hook(client: Any, guard: Guard) -> Any:
    claim(client)
    request, copy = client.request, client.copy
    assumed = "azure" if isinstance(client, (openai.AzureOpenAI, openai.AsyncAzureOpenAI)) else UNKNOWN
    exchange = guard.exchange_async if isinstance(client, openai.AsyncOpenAI) else guard.exchange

    def route(options: Any) -> Route | None:
        posts_json = options.method.lower() == "post" and isinstance(options.json_data, dict)
        return (
            route_of(f"{str(client.base_url).rstrip('/')}/{options.url.lstrip('/')}", assumed) if posts_json else None
        )

    def repairing(cast_to: Any, options: Any, **keywords: Any) -> Any:
        def send(body: Json | None) -> Any:
            changed = options if body is None else options.model_copy(update={"json_data": body, "extra_json": None})
            return request(cast_to, changed, **keywords)

        if (found := route(options)) is None:
            return send(None)
        return exchange(found, {**options.json_data, **(options.extra_json or {})}, send, refusal_in_error)

    client.request = repairing
    client.copy = client.with_options = lambda **changes: _hook(copy(**changes), guard)
    return client
