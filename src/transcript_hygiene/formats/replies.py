"""What a format declares about its responses."""

from collections.abc import Callable
from typing import Any, Final, NamedTuple

from ..core.values import Json


class Reply(NamedTuple):
    """A provider's response."""

    messages: list[Any]
    model: str
    stop: str
    usage: Json


class Replies(NamedTuple):
    # None if the value is not one of this format's responses.
    read: Callable[[Json], Reply | None]


NO_REPLIES: Final = Replies(lambda response: None)
