"""Reads what Chat Completions answers."""

from typing import Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_dict, as_list, as_text
from ..replies import Replies, Reply

_STOPS: Final = {"length": "length", "model_length": "length", "tool_calls": "toolUse", "error": "error"}


def read_reply(response: Json) -> Reply | None:
    if "choices" not in response:
        return None
    first = as_dict(next(iter(as_list(response["choices"])), None))
    message = {**as_dict(first.get("message")), "role": ASSISTANT}
    stop = _STOPS.get(as_text(first.get("finish_reason")), "stop")
    return Reply([message], as_text(response.get("model")), stop, as_dict(response.get("usage")))


REPLIES: Final = Replies(read_reply)
