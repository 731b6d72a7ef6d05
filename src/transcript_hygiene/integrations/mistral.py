"""The mistralai SDK, through its HTTP clients."""

import copy
from typing import Any

from . import http
from .guard import Guard


def protect(client: Any, guard: Guard) -> Any:
    settings = client.sdk_configuration
    for name in ("client", "async_client"):
        # A copy shares the connections, and leaves alone whoever else uses an HTTP client that was passed in.
        if getattr(settings, name) is not None:
            setattr(settings, name, http.protect(copy.copy(getattr(settings, name)), guard, "mistral"))
    return client
