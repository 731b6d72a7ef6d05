"""Tells streams from messages, and follows one stream to its end."""

from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from io import IOBase
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..core.values import Json, as_text, without
from ..engine.plain import Flattener
from ..formats import FORMATS
from ..formats.format import Format
from ..formats.replies import error_text

ENDED_EARLY = "The stream ended before the reply did."


class Assembled(NamedTuple):
    """A stream as one response. `broke_off` is the stop reason of one that did not reach its end."""

    format: Format
    response: Json
    broke_off: str = ""
    error: str = ""


def items_of(value: Any) -> Iterator[Any] | None:
    """The chunks or messages of a list, a stream, or boto3's response. None if the value is one thing."""
    if isinstance(value, Mapping):
        inner = value.get("stream")
        return None if "role" in value or not isinstance(inner, (Iterable, AsyncIterable)) else items_of(inner)
    if isinstance(value, (str, bytes, IOBase, Assembled)) or hasattr(value, "model_dump"):
        return None
    if isinstance(value, Iterable):
        return iter(value)
    if isinstance(value, AsyncIterable):
        raise InputError("an async stream cannot be read here; record each chunk inside `async for`")
    return None


def event_type(value: Any) -> str:
    return as_text(value.get("type") if isinstance(value, Mapping) else getattr(value, "type", None))


def plain(value: Any) -> Any:
    """As JSON, but without the helpers' snapshots: reading the reply so far at every chunk would cost its square."""
    if isinstance(value, Mapping):
        value = without(dict(value), "snapshot") if "snapshot" in value and "role" not in value else value
    elif hasattr(value, "snapshot") and hasattr(value, "model_copy"):
        value = value.model_copy(update={"snapshot": None})
    return Flattener(mend=False).flatten(value, "")


def format_of(chunk: Any) -> Format | None:
    """The format whose streams can hold this value."""
    if not isinstance(chunk, dict) or "role" in chunk:
        return None
    return next((each for each in FORMATS.values() if each.replies.is_chunk(chunk)), None)


def error_of(event: Any) -> str:
    """What an error event says; empty for anything else. All formats' look alike, so none is asked."""
    if not isinstance(event, dict) or "role" in event:
        return ""
    name = next(iter(event), "")
    if event.get("type") == "error" or (len(event) == 1 and (name == "error" or name.endswith("Exception"))):
        return error_text(event.get("error")) or error_text(event) or error_text(event[name]) or name
    return ""


class Incoming:
    """A reply that is being streamed."""

    def __init__(self, format: Format) -> None:
        self.format = format
        self.stream = format.replies.new_stream()
        self.error = ""  # what an error event said

    @property
    def finished(self) -> bool:
        return self.stream.finished

    def continues_with(self, chunk: Json, format: Format) -> bool:
        return format is self.format and not self.stream.starts_another(chunk)

    def add(self, chunk: Json) -> None:
        self.note_error(error_text(chunk.get("error")))
        self.stream.add(chunk)

    def note_error(self, error: str) -> None:
        """The stream stays open, as the provider may still say how far it came."""
        if not self.finished:
            self.error = self.error or error

    def assembled(self, stop: str = "error", error: str = "") -> Assembled:
        """`stop` and `error` say why it is over, in case it did not finish."""
        if self.finished and not self.error:
            return Assembled(self.format, self.stream.response())
        return Assembled(self.format, self.stream.response(), stop, self.error or error or ENDED_EARLY)


def assemble(format: Format, chunks: Iterable[Any]) -> Assembled:
    """A whole stream of one reply."""
    incoming = Incoming(format)
    for index, given in enumerate(chunks):
        if incoming.stream.ignores(event_type(given)):
            continue
        chunk = plain(given)
        found = format_of(chunk)
        if error := error_of(chunk):
            incoming.note_error(error)
        elif found is not None and incoming.continues_with(chunk, found):
            incoming.add(chunk)
        elif found is not None or not isinstance(chunk, dict) or "role" in chunk:
            raise InputError("this is not part of the reply that the stream began with", str(index))
    return incoming.assembled()
