"""Turns whatever is appended to a session into openclaw messages."""

import json
import os
from itertools import chain, islice
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..core.model import ASSISTANT, MINTED, USER, Origin
from ..core.values import Json, as_data, as_id, as_text, dicts, is_blank, present, to_base64, to_json
from ..engine.job import Job
from ..engine.plain import MESSAGE_DEPTH, Flattener
from ..formats import FORMATS, NATIVE, usage
from ..formats.detect import detect
from ..formats.format import Format
from ..formats.openclaw.read import CARRIER_TYPE, PIECE
from ..formats.replies import Reply
from ..policy import Policy, Target
from ..rules.wrappers import wrap_context
from . import streams
from .recorded import call_id, is_call
from .streams import Assembled

_NO_POLICY = Policy()


class Intake(NamedTuple):
    given: Any
    format: str
    model: str
    messages: list[Json]

    def with_extras(self, context: str | None, provenance: Json | None) -> "Intake":
        """With runtime context behind the last message, and provenance on each of the user's."""
        if not (context or provenance):
            return self
        if not self.messages or self.messages[-1].get("role") != USER:
            raise InputError("context and provenance belong to a user message")
        if not isinstance(context or "", str) or not isinstance(provenance or {}, dict):
            raise InputError("context is a string, and provenance a dict")
        extra = Flattener(mend=False).flatten({"provenance": provenance} if provenance else {}, "")
        messages = [{**each, **extra} if each.get("role") == USER else each for each in self.messages]
        return self._replace(messages=[*messages, carrier(str.__str__(context))] if context else messages)

    def encoded(self) -> tuple[str, str | None]:
        """The JSON of what was given, and of the messages if they differ. What a replay could not read is refused."""
        for message in self.messages:
            Flattener().flatten(message, "", MESSAGE_DEPTH)
        as_given = self.messages is self.given or (len(self.messages) == 1 and self.messages[0] is self.given)
        return encode(self.given), None if as_given else encode(self.messages)


def encode(value: Any) -> str:
    """JSON in ASCII, which can hold even a broken string exactly. Bytes become base64, as on the wire."""
    try:
        return json.dumps(value, separators=(",", ":"), default=_encode_bytes)
    except ValueError:
        raise InputError("a number has too many digits to be stored") from None


def _encode_bytes(value: object) -> str:
    data = as_data(value)
    if data is None:
        raise InputError(f"a {type(value).__name__} cannot be stored")
    return to_base64(data)


def take_in(message: Any, author: Target | None) -> Intake:
    """Read one message, several, a provider's response or its whole stream.

    `author` is who wrote it, unless it says so itself.
    """
    whole = _gathered({"role": USER, "content": message} if isinstance(message, str) else message)
    assembled = whole if isinstance(whole, Assembled) else None
    given = Flattener(mend=False).flatten(assembled.response if assembled else whole, "")
    plain = Flattener().flatten(given, "")
    chunked = None if assembled else streams.format_of(plain)
    if chunked and not (chunked.replies.chunks_are_responses or chunked.replies.stands_alone(plain)):
        raise InputError("this is one chunk of a stream; append the whole stream, or give each chunk to `run.record`")
    source = assembled.format if assembled else _format_of_response(plain)
    reply = source.replies.read(plain) if source else None
    if reply and assembled and assembled.broke_off:
        reply = reply._replace(outcome=assembled.broke_off, error=assembled.error)
    listed = plain if isinstance(plain, list) else [plain]
    if source is None:
        if not listed or len(dicts(listed)) != len(listed):
            raise InputError("expected a message, a list of messages, or a provider's response or stream")
        source = detect(None, listed, (author.api or "",) if author else ())
    model = (reply.model if reply else "") or (author.model if author else "")
    origin = Origin(author.provider if author else "", model, source.name)
    job = Job(source, NATIVE, Target(""), _NO_POLICY, None, False, origin)
    history = job.read(wire_messages(source, plain))
    if source is NATIVE or (not reply and all(_is_plain_text(each, model) for each in listed)):
        messages = given if isinstance(given, list) else [given]
        return _with_call_ids(Intake(given, NATIVE.name, as_text(messages[-1].get("model")), messages))
    messages = job.write(history, history.turns)
    replies = [each for each in messages if each["role"] == ASSISTANT]
    if reply:
        if not replies:
            replies = [{"role": ASSISTANT, "content": [], **present({"provider": origin.provider, "model": model})}]
            messages = messages + replies
        asked = author.model if author and author.api in (None, source.name) else ""
        _finish_reply(replies, reply, asked if asked != model else "")
    elif source.reply_spans_messages:
        for each in replies:
            each[PIECE] = True
    return _with_call_ids(Intake(given, source.name, model if replies else "", messages))


def wire_messages(format: Format, data: Any) -> list[Any]:
    """The format's messages in what an entry was given: a response, a message or a list of messages."""
    reply = format.replies.read(data) if isinstance(data, dict) else None
    listed = reply.messages if reply else data if isinstance(data, list) else [data]
    return format.messages_of({format.key: listed})


def _gathered(value: Any) -> Any:
    """A stream as `Assembled`, other iterables as lists, and anything else as it is."""
    items = streams.items_of(value)
    if items is None:
        return value
    first = list(islice(items, 1))
    chunked = streams.format_of(streams.plain(first[0])) if first else None
    return streams.assemble(chunked, chain(first, items)) if chunked else [*first, *items]


def _format_of_response(value: Any) -> Format | None:
    return next((each for each in FORMATS.values() if isinstance(value, dict) and each.replies.read(value)), None)


def _is_plain_text(message: Json, model: str) -> bool:
    """Such a message is an openclaw message already, unless there is an author to record."""
    roles = (USER, "system") if model else (USER, "system", ASSISTANT)
    return message.keys() == {"role", "content"} and isinstance(message["content"], str) and message["role"] in roles


def _finish_reply(replies: list[Json], reply: Reply, requested_model: str) -> None:
    """Add what the response says beside its content."""
    calls = [block for each in replies for block in each["content"] if is_call(block)]
    for call in calls:
        _mark_if_cut(call, reply, call is calls[-1])
    for each in replies:
        each["stopReason"] = "toolUse" if reply.stop == "stop" and any(map(is_call, each["content"])) else reply.stop
        each["usage"] = usage.normalised(reply.usage if each is replies[-1] else None)
        each |= present({"rawStopReason": reply.reason, "requestedModel": requested_model})
        if reply.stop in ("error", "aborted"):
            each |= present({"errorType": reply.error_type, "errorMessage": reply.error or reply.reason})


def _mark_if_cut(call: Json, reply: Reply, is_last: bool) -> None:
    """A `partialJson` that does not parse is how an openclaw call says that it is not whole."""
    arguments = call["arguments"]
    is_text = isinstance(arguments, str) and not call.get("freeform")
    if is_text and not is_blank(arguments):
        call["partialJson"] = arguments
    elif is_last and (reply.last_call_cut or (is_text and reply.stop not in ("stop", "toolUse"))):
        call["partialJson"] = to_json(arguments)[:-1]


def _with_call_ids(taken: Intake) -> Intake:
    """Give an id to each call that has none, or has that of an earlier call of its message."""
    messages, minted = list(taken.messages), False
    for index, message in enumerate(messages):
        content = message.get("content")
        if message.get("role") != ASSISTANT or not isinstance(content, (list, dict)):
            continue
        blocks = list(content) if isinstance(content, list) else [content]
        seen = {"", "null"}  # Mistral's word for none
        for slot, block in enumerate(blocks):
            if isinstance(block, dict) and is_call(block):
                id = call_id(block.get("id")).strip()
                if id in seen:
                    blocks[slot] = {**block, "id": _new_id(block), **present({"givenId": id})}
                    messages[index] = {**message, "content": blocks}
                    minted = True
                seen.add(id)
    return taken._replace(messages=messages) if minted else taken


def _new_id(call: Json) -> str:
    _, bar, item_id = as_id(call.get("id")).partition("|")
    return f"{MINTED}{os.urandom(12).hex()}{bar}{item_id}"


def carrier(context: str) -> Json:
    return {
        "role": "custom",
        "customType": CARRIER_TYPE,
        "content": wrap_context(context),
        "display": False,
        "details": {"source": "openclaw-runtime-context", "runtimeContextCarrier": True},
    }
