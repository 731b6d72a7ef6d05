"""What the formats share to assemble a stream into the response that the unstreamed call would have given.

Chunks are merged into a draft, in which text that is still growing is a list of `Pieces`. It is joined once, at the
end, so the cost is linear. Nothing that came in a chunk is ever changed.
"""

from typing import Any, final

from ..core.values import Json, as_count, as_dict, is_blank, parse_json


class Stream:
    """One reply, as far as it has come."""

    def __init__(self) -> None:
        self.finished = False  # the provider has said that the reply is over
        self.counted = False  # its final usage has come too, so there is nothing to wait for

    def add(self, chunk: Json) -> None:
        raise NotImplementedError

    def response(self) -> Json:
        """The response so far, without a call that was cut off."""
        raise NotImplementedError

    def starts_another(self, chunk: Json) -> bool:
        """Whether the chunk is the first of another reply."""
        return False

    def trails(self, chunk: Json) -> bool:
        """Whether the chunk only adds bookkeeping to this reply, once it is over."""
        return False

    def ignores(self, event_type: str) -> bool:
        """Whether such an event says nothing new. An SDK's helper repeats what the chunks have said."""
        return False


@final
class Pieces:
    def __init__(self) -> None:
        self.texts: list[str] = []


def merge(draft: Json, delta: Json, growing: tuple[str, ...] = ()) -> Json:
    """Add a delta to a draft. Text under a `growing` key and lists are extended; any other value is replaced."""
    for key, value in delta.items():
        held = draft.get(key)
        if isinstance(value, str) and key in growing:
            if not isinstance(held, Pieces):
                held = draft[key] = Pieces()
            if value:
                held.texts.append(value)
        elif isinstance(value, dict):
            draft[key] = merge(as_dict(held), value, growing)
        elif isinstance(value, list):
            if isinstance(held, list):
                held.extend(value)
            else:
                draft[key] = list(value)
        elif value is not None and (value != "" or held is None):
            draft[key] = value
    return draft


def update(draft: Json, latest: Json) -> None:
    """For fields that each chunk states in full."""
    for key, value in latest.items():
        if value is not None and (value or not draft.get(key)):
            draft[key] = value


def joined(draft: Any) -> Any:
    """A draft as plain JSON."""
    if isinstance(draft, Pieces):
        return "".join(draft.texts)
    if isinstance(draft, dict):
        return {key: joined(value) for key, value in draft.items()}
    return [joined(value) for value in draft] if isinstance(draft, list) else draft


def index_of(holder: Json, key: str = "index") -> int:
    return as_count(holder.get(key)) or 0


def whole_arguments(text: str, cut: bool) -> Any:
    """Streamed arguments as an object, or as they are if the model wrote bad JSON. None if they were cut off.

    `cut` says that the reply did not end in good order, so that only JSON which closes is known to be whole.
    """
    value = parse_json(text)
    if isinstance(value, dict):
        return value
    return None if cut else {} if is_blank(text) else text
