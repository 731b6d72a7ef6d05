"""Arranges a request as keywords for boto3."""

from typing import Any

from ...core.values import Json, to_bytes
from ...policy import Policy


def for_converse(request: Json, model: str, policy: Policy) -> Json:
    """boto3 refuses nulls, and would encode base64 text a second time."""
    arguments = {key: value for key, value in {"modelId": model, **request}.items() if value is not None}
    return {key: _with_bytes(value) if key in ("messages", "system") else value for key, value in arguments.items()}


def _with_bytes(value: Any, key: str = "") -> Any:
    if key == "input" or key == "json":  # a tool's own data
        return value
    if isinstance(value, dict):
        return {name: _with_bytes(inner, name) for name, inner in value.items() if inner is not None}
    if isinstance(value, list):
        return [_with_bytes(inner) for inner in value]
    return to_bytes(value) if isinstance(value, str) and (key == "bytes" or key == "redactedContent") else value
