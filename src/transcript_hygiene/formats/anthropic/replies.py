"""Reads what Messages answers."""

from typing import Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_dict, as_list, as_text
from ..replies import Replies, Reply

_STOPS: Final = {"max_tokens": "length", "model_context_window_exceeded": "length", "tool_use": "toolUse"}


def read_reply(response: Json) -> Reply | None:
    if (
        response.get("type") != "message"
        or "usage" not in response
        or ("stop_reason" not in response and "model" not in response)
    ):
        return None
    message = {"role": ASSISTANT, "content": as_list(response.get("content"))}
    stop = _STOPS.get(as_text(response.get("stop_reason")), "stop")
    return Reply([message], as_text(response.get("model")), stop, as_dict(response.get("usage")))


REPLIES: Final = Replies(read_reply)
