"""Takes an application's own fields off messages and blocks before they are read, so no writer can send them."""

from typing import Any, Final

from ..core.history import History
from ..core.rule import Example, rule
from ..core.values import PRIVATE_KEYS, Json, as_dict
from .format import Format

PRIVATE_FIELD: Final = rule(
    "private-field",
    "risky",
    "A message or block has bookkeeping that is not for the provider.",
    "It is left out.",
    example=Example(
        "openai/gpt-4.1",
        """
    - {"role": "user", "content": "Hi", "details": {"account": 7}}
    + {"role": "user", "content": "Hi"}
    """,
    ),
)

# The keys that hold a tool's own data or its schema, in which these names mean something else.
_DATA: Final = frozenset(
    {"input", "arguments", "args", "json", "response", "structuredContent", "tools", "input_schema", "parameters"}
)
# In a result, these hold its blocks or else its data.
_DATA_OR_BLOCKS: Final = frozenset({"content", "output"})
_RESULT_ID_KEYS: Final = ("tool_call_id", "tool_use_id", "call_id")


def without_private(value: Any) -> Any:
    """A message, a block or a list of them, with no private field at any level. The same object if it has none."""
    if isinstance(value, list):
        items = [without_private(item) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if not isinstance(value, dict):
        return value
    kept: Json = {}
    changed = False
    for key, item in value.items():
        if key in PRIVATE_KEYS:
            changed = True
        else:
            kept[key] = item if isinstance(item, str) or _is_data(value, key, item) else without_private(item)
            changed = changed or kept[key] is not item
    return kept if changed else value


def _is_data(holder: Json, key: str, item: object) -> bool:
    if key not in _DATA_OR_BLOCKS or not any(name in holder for name in _RESULT_ID_KEYS):
        return key in _DATA
    listed = item if isinstance(item, list) else [None]
    return not any(isinstance(each, dict) and "type" in each for each in listed)


def clean_message(message: Any, source: Format) -> Any:
    """The same object if it has no private field."""
    cleaned = without_private(message)
    reply = source.replies.read(message) if cleaned is not message and "role" in as_dict(message) else None
    # A whole response may have been put where its message belongs.
    return without_private(reply.messages[0]) if reply is not None and reply.messages else cleaned


def clean_messages(history: History, source: Format) -> None:
    cleaned = [clean_message(message, source) for message in history.messages]
    for index, message in enumerate(history.messages):
        if cleaned[index] is not message and history.on_wire:
            history.omit(PRIVATE_FIELD, f"{source.key}.{index}", index)
    history.messages = cleaned


def clean_system_prompt(history: History, keys: tuple[str, ...]) -> None:
    for key in keys:
        given = history.envelope.get(key)
        cleaned = without_private(given)
        if cleaned is not given:
            history.set_request(PRIVATE_FIELD, key, {**history.envelope, key: cleaned})
