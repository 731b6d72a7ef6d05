"""What a format declares about its responses, and what the providers' stop reasons mean."""

from collections.abc import Callable
from typing import Any, Final, NamedTuple

from ..core.values import Json, as_dict, as_text
from .stream import Stream

# Kinds of `error` whose calls must not be run. A stored reply has them as its `errorType`.
REFUSAL: Final = "refusal"  # the model declined, or a filter stopped it
INVALID: Final = "invalid_output"
UNFINISHED: Final = "unfinished"  # a look at a reply that was still being written

# One table for all formats, in lower case, since gateways pass on the reasons of the provider behind them.
_REASONS: Final[dict[str, tuple[str, ...]]] = {
    "toolUse": ("tool_use", "tool_calls", "function_call"),
    # Also the pauses: in each case the model has more to say, and what it said is sent back as it is.
    "length": (
        "length", "max_tokens", "max_output_tokens", "max_messages", "model_length", "model_context_window_exceeded",
        "continuation", "pause_turn", "compaction", "steered", "reasoning_deadline_exceeded", "incomplete",
    ),
    "aborted": ("cancelled", "abort"),
    "error": ("error", "failed", "server_timeout", "network_error", "insufficient_system_resource"),
    REFUSAL: (
        "refusal", "content_filter", "content_filtered", "guardrail_intervened", "sensitive", "safety", "recitation",
        "language", "blocklist", "prohibited_content", "spii", "image_safety", "image_prohibited_content",
        "image_recitation", "escalation", "model_armor", "pup_limited_disabled",
    ),
    INVALID: (
        "schema_enforcement_failed", "malformed_model_output", "malformed_tool_use", "malformed_function_call",
        "malformed_response", "unexpected_tool_call", "too_many_tool_calls",
    ),
    UNFINISHED: ("queued", "in_progress"),
}  # fmt: skip
_OUTCOMES: Final = {reason: outcome for outcome, reasons in _REASONS.items() for reason in reasons}


def outcome_of(reason: str, otherwise: str = "stop") -> str:
    return _OUTCOMES.get(reason.lower(), otherwise)


def error_text(error: object) -> str:
    """The words of a provider's error, which is a string or an object."""
    return as_text(error) or as_text(as_dict(error).get("message"))


class Reply(NamedTuple):
    """A provider's response."""

    messages: list[Any]  # as they would be sent back
    model: str
    outcome: str  # a stop reason of ours, or a kind of error
    usage: Json
    reason: str = ""  # the provider's own
    error: str = ""
    last_call_cut: bool = False  # however whole its arguments look

    @property
    def error_type(self) -> str:
        return self.outcome if self.outcome in (REFUSAL, INVALID, UNFINISHED) else ""

    @property
    def stop(self) -> str:
        return "error" if self.error_type else self.outcome


def _never(value: Json) -> bool:
    return False


class Replies(NamedTuple):
    # None if the value is not one of this format's responses.
    read: Callable[[Json], Reply | None]
    # A copy of a response with its calls and other facts, but not what it says.
    without_text: Callable[[Json], Json]
    # Whether the value can be part of a stream.
    is_chunk: Callable[[Json], bool]
    # Starts to assemble one. The code for that is loaded on first use.
    new_stream: Callable[[], Stream]
    # Whether such a chunk can also be a whole response, where the two have one shape.
    stands_alone: Callable[[Json], bool] = _never


NO_REPLIES: Final = Replies(lambda response: None, lambda response: response, _never, Stream)
