"""Reads what Converse answers."""

from typing import Final

from ...core.values import Json, as_dict, as_text, dicts
from ..replies import Replies, Reply, outcome_of
from ..stream import Stream

_EVENTS: Final = ("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")


def read_reply(response: Json) -> Reply | None:
    message = as_dict(response.get("output")).get("message")
    if message is None:
        return None
    reason = as_text(response.get("stopReason"))
    outcome = outcome_of(reason)
    content = dicts(as_dict(message).get("content"))
    ends_in_call = bool(content) and content[-1].get("toolUse") is not None
    cut = ends_in_call and outcome == "length" and "incompleteContent" not in response
    return Reply([message], "", outcome, as_dict(response.get("usage")), reason, "", cut)


def without_text(response: Json) -> Json:
    message = as_dict(response["output"]["message"])
    content = [b for b in dicts(message.get("content")) if b.get("text") is None and not b.get("citationsContent")]
    return {**response, "output": {"message": {**message, "content": content}}}


def is_chunk(value: Json) -> bool:
    return any(key in value for key in _EVENTS) or list(value) == ["metadata"]


def new_stream() -> Stream:
    from .stream import ConverseStream

    return ConverseStream()


REPLIES: Final = Replies(read_reply, without_text, is_chunk, new_stream)
