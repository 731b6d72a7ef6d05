"""Turns whatever is appended to a session into openclaw messages."""

import json
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..core.model import ASSISTANT, USER, Origin
from ..core.values import Json, as_data, as_text, dicts, to_base64
from ..engine.job import Job
from ..engine.plain import MESSAGE_DEPTH, Flattener
from ..formats import FORMATS, NATIVE, usage
from ..formats.detect import detect
from ..formats.format import Format
from ..formats.openclaw.read import CARRIER_TYPE, PIECE
from ..formats.replies import Reply
from ..policy import Policy, Target
from ..rules.wrappers import wrap_context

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
    """Read one message, several, or a provider's response. `author` is who wrote it, unless it says so itself."""
    given = Flattener(mend=False).flatten(
        {"role": USER, "content": message} if isinstance(message, str) else message, ""
    )
    plain = Flattener().flatten(given, "")
    source, reply = _read_reply(plain)
    listed = reply.messages if reply else plain if isinstance(plain, list) else [plain]
    if not reply and not (listed and len(dicts(listed)) == len(listed)):
        raise InputError("expected a message, a list of messages, or a provider's response")
    source = source or detect(None, listed, (author.api or "",) if author else ())
    model = (reply.model if reply else "") or (author.model if author else "")
    origin = Origin(author.provider if author else "", model, source.name)
    job = Job(source, NATIVE, Target(""), _NO_POLICY, None, False, origin)
    history = job.read(source.messages_of({source.key: listed}))
    if source is NATIVE or (not reply and all(_is_plain_text(each, model) for each in listed)):
        messages = given if isinstance(given, list) else [given]
        return Intake(given, NATIVE.name, as_text(messages[-1].get("model")), messages)
    messages = job.write(history, history.turns)
    replies = [each for each in messages if each["role"] == ASSISTANT]
    if reply:
        messages = _finish_reply(messages, replies, reply)
    elif source.reply_spans_messages:
        for each in replies:
            each[PIECE] = True
    return Intake(given, source.name, model if replies else "", messages)


def _read_reply(value: Any) -> tuple[Format | None, Reply | None]:
    for candidate in FORMATS.values() if isinstance(value, dict) else ():
        if reply := candidate.replies.read(value):
            return candidate, reply
    return None, None


def _is_plain_text(message: Json, model: str) -> bool:
    """Such a message is an openclaw message already, unless there is an author to record."""
    roles = (USER, "system") if model else (USER, "system", ASSISTANT)
    return message.keys() == {"role", "content"} and isinstance(message["content"], str) and message["role"] in roles


def _finish_reply(messages: list[Json], replies: list[Json], reply: Reply) -> list[Json]:
    if not replies:
        replies = [{"role": ASSISTANT, "content": [], "model": reply.model}]
        messages = messages + replies
    for each in replies:
        calls = any(block.get("type") == "toolCall" for block in each["content"])
        each["stopReason"] = "toolUse" if calls and reply.stop == "stop" else reply.stop
        each["usage"] = usage.normalised(reply.usage if each is replies[-1] else None)
    return messages


def carrier(context: str) -> Json:
    return {
        "role": "custom",
        "customType": CARRIER_TYPE,
        "content": wrap_context(context),
        "display": False,
        "details": {"source": "openclaw-runtime-context", "runtimeContextCarrier": True},
    }
