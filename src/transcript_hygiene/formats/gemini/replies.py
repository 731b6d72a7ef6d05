"""Reads what generateContent answers."""

from typing import Any, Final

from ...core.values import Json, as_dict, as_list, as_text, dicts
from ..replies import REFUSAL, Replies, Reply, outcome_of
from ..stream import Stream
from .keys import field

_SIGNS: Final = ("candidates", "promptFeedback", "prompt_feedback", "usageMetadata", "usage_metadata")


def first_candidate(response: Json) -> Json:
    return next(iter(dicts(response.get("candidates"))), {})


def parts_of(candidate: Json) -> list[Any]:
    return as_list(as_dict(candidate.get("content")).get("parts"))


def finish_reason(candidate: Json) -> str:
    reason = as_text(field(candidate, "finishReason"))
    return "" if reason == "FINISH_REASON_UNSPECIFIED" else reason


def block_reason(response: Json) -> str:
    return as_text(field(field(response, "promptFeedback"), "blockReason"))


def is_response(value: Json) -> bool:
    """A chunk has the same shape. A prompt that was blocked gets no candidates."""
    return "candidates" in value or ("role" not in value and "content" not in value and any(k in value for k in _SIGNS))


def read_reply(response: Json) -> Reply | None:
    if not is_response(response):
        return None
    first = first_candidate(response)
    reason = as_text(field(first, "finishReason")) or block_reason(response)
    if not first:
        outcome = REFUSAL if reason else "error"
    else:
        outcome = "stop" if reason in ("", "STOP") else outcome_of(reason, "error")
    return Reply(
        [{"role": "model", "parts": parts_of(first)}],
        as_text(field(response, "modelVersion")),
        outcome,
        as_dict(field(response, "usageMetadata")),
        reason,
        as_text(field(first, "finishMessage") or field(field(response, "promptFeedback"), "blockReasonMessage")),
    )


def without_text(response: Json) -> Json:
    first = first_candidate(response)
    parts = [part for part in dicts(parts_of(first)) if part.get("text") is None or part.get("thought")]
    return {**response, "candidates": [{**first, "content": {"role": "model", "parts": parts}}]}


def stands_alone(chunk: Json) -> bool:
    first = first_candidate(chunk)
    return not first or bool(finish_reason(first))


def new_stream() -> Stream:
    from .stream import ContentStream

    return ContentStream()


REPLIES: Final = Replies(read_reply, without_text, is_response, new_stream, stands_alone, chunks_are_responses=True)
