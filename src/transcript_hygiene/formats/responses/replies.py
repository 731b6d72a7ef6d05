"""Reads what Responses answers."""

from typing import Any, Final

from ...core.values import Json, as_dict, as_list, as_text, dicts, without
from ..replies import REFUSAL, Replies, Reply, error_text, outcome_of
from ..stream import Stream

CALLS: Final = ("function_call", "custom_tool_call")


def read_reply(response: Json) -> Reply | None:
    given = response.get("output")
    if "call_id" in response or not (isinstance(given, list) or response.get("object") == "response"):
        return None
    output = [_as_sent(item) for item in as_list(given)]
    status = as_text(response.get("status"))
    reason = as_text(as_dict(response.get("incomplete_details")).get("reason")) or status
    outcome = outcome_of(reason, outcome_of(status))
    if any(part.get("type") == "refusal" for item in dicts(output) for part in dicts(item.get("content"))):
        outcome = REFUSAL
    last = as_dict(output[-1]) if output else {}
    return Reply(
        output,
        as_text(response.get("model")),
        outcome,
        as_dict(response.get("usage")),
        reason,
        error_text(response.get("error")),
        outcome != "stop" and last.get("type") in CALLS and last.get("status") in ("incomplete", "in_progress"),
    )


def _as_sent(item: Any) -> Any:
    """Without `parsed` and `parsed_arguments`, which are the SDK's own additions."""
    if not isinstance(item, dict):
        return item
    sent = without(item, "parsed_arguments")
    if item.get("type") == "message" and isinstance(item.get("content"), list):
        sent["content"] = [without(part, "parsed") if isinstance(part, dict) else part for part in item["content"]]
    return sent


def without_text(response: Json) -> Json:
    return {**response, "output": [item for item in dicts(response.get("output")) if item.get("type") != "message"]}


def is_chunk(value: Json) -> bool:
    kind = as_text(value.get("type"))
    return kind.startswith("response.") or kind == "keepalive"


def new_stream() -> Stream:
    from .stream import ResponseStream

    return ResponseStream()


REPLIES: Final = Replies(read_reply, without_text, is_chunk, new_stream)
