"""Which keys of a format's messages a conversion reads. Any other key is reported, so that none is lost silently."""

from typing import Any, Final, final

from .model import Block, Call, Media, Reasoning, Result, Text
from .values import Json

CACHE_MARKER: Final = "cache_control"

# Each key that is read. Its value is None if all that it holds is read too, and else the keys that are read there.
Keys = dict[str, Any]


def keys(names: str, **nested: Keys) -> Keys:
    return {**dict.fromkeys(names.split()), **nested}


@final
class Carried:
    """The keys of a message, and of each kind of block, whose values reach another format or mean nothing to it."""

    def __init__(self, *, message: Keys, text: Keys, call: Keys, result: Keys, media: Keys, reasoning: Keys) -> None:
        self.message = message
        self.text = text
        self.call = call
        self.result = result
        self.media = media
        self.reasoning = reasoning

    def keys_of(self, block: Block) -> Keys:
        if isinstance(block, Call):
            return self.call
        if isinstance(block, Result):
            return self.result
        return self.media if isinstance(block, Media) else self.reasoning if isinstance(block, Reasoning) else self.text


def left_over(given: Json, read: Keys) -> list[str]:
    """The paths of the values that are not read. Null and what is empty say nothing; false and zero do."""
    found: list[str] = []
    for key, value in given.items():
        if key not in read:
            if value or (value is not None and not isinstance(value, (str, list, dict))):
                found.append(key)
        elif isinstance(value, dict) and read[key] is not None and (inner := left_over(value, read[key])):
            found += [f"{key}.{path}" for path in inner]
    return found


def is_kept_natively(block: Block, path: str) -> bool:
    """An openclaw block keeps left-over keys under `native`, for the way back. Cache markers are for one request."""
    return isinstance(block, (Text, Call, Media)) and "." not in path and path != CACHE_MARKER
