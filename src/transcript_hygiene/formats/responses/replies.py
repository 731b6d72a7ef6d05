"""Reads what Responses answers."""

from typing import Final

from ...core.values import Json, as_dict, as_list, as_text
from ..replies import Replies, Reply


def read_reply(response: Json) -> Reply | None:
    if not isinstance(response.get("output"), list) or "call_id" in response:
        return None
    stop = {"incomplete": "length", "failed": "error", "cancelled": "aborted"}.get(
        as_text(response.get("status")), "stop"
    )
    return Reply(as_list(response["output"]), as_text(response.get("model")), stop, as_dict(response.get("usage")))


REPLIES: Final = Replies(read_reply)
