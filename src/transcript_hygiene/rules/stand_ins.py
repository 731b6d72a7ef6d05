"""The results that we make up for unanswered calls, and how to know one again once it has been stored."""

from typing import Final

from ..core.model import Result, Text

STAND_IN: Final = "No result was recorded for this call. It may or may not have run."
TERSE_STAND_IN: Final = "aborted"
_STAND_IN_TEXTS: Final = frozenset(
    {
        STAND_IN,
        TERSE_STAND_IN,
        "No result provided",
        "[openclaw] missing tool result in session history; inserted synthetic error result for transcript repair.",
    }
)


def is_stand_in(result: Result) -> bool:
    """The whole text must match, so output that merely quotes a stand-in is real."""
    if result.stand_in or len(result.content) != 1:
        return result.stand_in
    only = result.content[0]
    return isinstance(only, Text) and len(only.text) < 120 and only.text in _STAND_IN_TEXTS


def has_failed(result: Result) -> bool:
    """A stand-in is flagged as an error, though its outcome is unknown."""
    return result.is_error and not is_stand_in(result)
