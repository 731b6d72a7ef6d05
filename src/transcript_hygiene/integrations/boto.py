"""boto3's Converse. Its events cannot resend a changed request, so we wrap the two methods."""

from functools import partial
from typing import Any

from ..core.errors import InputError
from ..core.values import as_dict, as_text
from .flow import REFUSALS, Exchange, exchange
from .guard import Guard
from .intercept import intercept
from .routes import Route


def protect(client: Any, guard: Guard) -> Any:
    if not hasattr(client, "converse") or hasattr(client, "__aenter__"):
        raise InputError('of the AWS clients, only boto3.client("bedrock-runtime") can be protected')
    return intercept(client, dict.fromkeys(("converse", "converse_stream"), partial(_converse, guard)))


def _refusal(outcome: Any) -> str | None:
    metadata = as_dict(as_dict(getattr(outcome, "response", None)).get("ResponseMetadata"))
    return str(outcome) if metadata.get("HTTPStatusCode") in REFUSALS else None


def _converse(guard: Guard, client: Any, method: Any, /, **params: Any) -> Any:
    if "messages" not in params:  # a managed prompt
        return method(**params)
    route = Route("bedrock", "bedrock", as_text(params.get("modelId")))
    return exchange(Exchange(guard, route, params, _refusal), lambda body: method(**(body or params)))
