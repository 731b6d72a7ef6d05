"""Reads what Messages answers."""

from typing import Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_dict, as_list, as_text, dicts, without
from ..replies import UNFINISHED, Replies, Reply, outcome_of
from ..stream import Stream

_EVENTS: Final = frozenset(
    {
        "message_start", "message_delta", "message_stop", "content_block_start", "content_block_delta",
        "content_block_stop", "ping",
    }
)  # fmt: skip
_CUTS: Final = ("max_tokens", "model_context_window_exceeded")


def read_reply(response: Json) -> Reply | None:
    if (
        response.get("type") != "message"
        or "usage" not in response
        or ("stop_reason" not in response and "model" not in response)
    ):
        return None
    # `parsed_output` is the SDK's own addition.
    content = [without(b, "parsed_output") if isinstance(b, dict) else b for b in as_list(response.get("content"))]
    reason = as_text(response.get("stop_reason"))
    ends_in_call = bool(content) and as_dict(content[-1]).get("type") == "tool_use"
    return Reply(
        [{"role": ASSISTANT, "content": content}],
        as_text(response.get("model")),
        outcome_of(reason) if reason else UNFINISHED,
        as_dict(response.get("usage")),
        reason,
        as_text(as_dict(response.get("stop_details")).get("explanation")),
        # Where there is an `incomplete_content`, the block that was cut off is in that.
        ends_in_call and reason in _CUTS and response.get("incomplete_content") is None,
    )


def without_text(response: Json) -> Json:
    return {**response, "content": [block for block in dicts(response.get("content")) if block.get("type") != "text"]}


def is_chunk(value: Json) -> bool:
    return as_text(value.get("type")) in _EVENTS


def new_stream() -> Stream:
    from .stream import MessageStream

    return MessageStream()


REPLIES: Final = Replies(read_reply, without_text, is_chunk, new_stream)
