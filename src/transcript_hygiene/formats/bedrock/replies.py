"""Reads what Converse answers."""

from typing import Final

from ...core.values import Json, as_dict, as_text
from ..replies import Replies, Reply

_STOPS: Final = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "toolUse",
    "malformed_model_output": "error",
    "malformed_tool_use": "error",
}


def read_reply(response: Json) -> Reply | None:
    message = as_dict(response.get("output")).get("message")
    if message is None:
        return None
    return Reply([message], "", _STOPS.get(as_text(response.get("stopReason")), "stop"), as_dict(response.get("usage")))


REPLIES: Final = Replies(read_reply)
