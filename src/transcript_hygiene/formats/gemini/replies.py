"""Reads what generateContent answers."""

from typing import Final

from ...core.values import Json, as_dict, as_list, as_text
from ..replies import Replies, Reply
from .keys import lookup


def read_reply(response: Json) -> Reply | None:
    if "candidates" not in response:
        return None
    first = as_dict(next(iter(as_list(response["candidates"])), None))
    content = {"role": "model", "parts": as_list(as_dict(first.get("content")).get("parts"))}
    reason = as_text(lookup(first, "finishReason"))
    stop = "length" if reason == "MAX_TOKENS" else "stop" if reason in ("", "STOP") else "error"
    return Reply([content], as_text(lookup(response, "modelVersion")), stop, as_dict(lookup(response, "usageMetadata")))


REPLIES: Final = Replies(read_reply)
