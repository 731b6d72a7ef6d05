"""Dumps an SDK's object as that SDK would send it.

The anthropic and openai SDKs send the fields that were set, nulls included, less those that their parsing helpers
add. google-genai, mistralai and LiteLLM send the fields that are not null. Bytes stay bytes.
"""

from typing import Any, Final

import msgspec

_SEND_WHAT_WAS_SET: Final = ("anthropic", "openai")
_SEND_NO_NULLS: Final = ("litellm",)  # its classes derive from openai's
_AS_TEXT: Final = ("datetime", "decimal", "uuid")


def is_sdk_object(value: object) -> bool:
    return hasattr(value, "model_dump") and not isinstance(value, type)


def dumped(value: Any) -> Any:
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    maker = next((name for name in packages if name in _SEND_WHAT_WAS_SET or name in _SEND_NO_NULLS), "")
    options: dict[str, Any] = {"by_alias": True}
    if hasattr(value, "__pydantic_serializer__"):
        options["warnings"] = False  # SDKs build their objects unchecked, so a newer reply need not fit its class
    if maker in _SEND_WHAT_WAS_SET:
        return _as_json(value.model_dump(exclude_unset=True, exclude=_excluded(value) or None, **options))
    return _as_json(value.model_dump(exclude_none=True, **options))


def _excluded(value: Any) -> dict[Any, Any]:
    """The fields that are never sent, at any depth: the items of a whole response are sent one by one."""
    if not (isinstance(value, list) or is_sdk_object(value)):
        return {}
    members: Any = enumerate(value) if isinstance(value, list) else vars(value).items()
    found: dict[Any, Any] = {key: inner for key, each in members if (inner := _excluded(each))}
    own = getattr(value, "__api_exclude__", None) or ()  # names, or pydantic's nested form
    return found | (own if isinstance(own, dict) else dict.fromkeys(own, True))


def _as_json(value: Any) -> Any:
    """What pydantic's JSON mode does for dates and the like. That mode would also turn bytes into text."""
    if isinstance(value, dict):
        return {key: each if isinstance(each, str) else _as_json(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(each) for each in value]
    if isinstance(value, (set, frozenset)):
        return sorted([_as_json(each) for each in value], key=repr)
    package = type(value).__module__.partition(".")[0]
    return (
        msgspec.to_builtins(value) if package in _AS_TEXT else str(value) if package.startswith("pydantic") else value
    )
