"""boto3's Converse. Its events cannot resend a changed request, so we wrap the two methods."""

import functools
from collections.abc import Callable
from typing import Any

from ..errors import InputError
from ..values import Json, as_dict, as_text
from .guard import REFUSALS, Guard, claim
from .routes import Route


def protect(client: Any, guard: Guard) -> Any:
    if not hasattr(client, "converse") or hasattr(client, "__aenter__"):
        raise InputError('of the AWS clients, only boto3.client("bedrock-runtime") can be protected')
    if claim(client):
        client.converse = _repairing(client.converse, guard)
        client.converse_stream = _repairing(client.converse_stream, guard)
    return client


def _refusal(outcome: Any) -> str | None:
    metadata = as_dict(as_dict(getattr(outcome, "response", None)).get("ResponseMetadata"))
    return str(outcome) if metadata.get("HTTPStatusCode") in REFUSALS else None


def _repairing(method: Callable[..., Any], guard: Guard) -> Callable[..., Any]:
    @functools.wraps(method)
    def repairing(**params: Any) -> Any:
        def send(body: Json | None) -> Any:
            return method(**(body or params))

        if "messages" not in params:  # a managed prompt
            return send(None)
        return guard.exchange(Route("bedrock", "bedrock", as_text(params.get("modelId"))), params, send, _refusal)

    return repairing
