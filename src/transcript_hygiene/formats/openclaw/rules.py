"""House-keeping on messages that stay in OpenClaw's shape."""

from typing import Final

from ...core.history import History
from ...core.model import ASSISTANT, Call, Result, Turn
from ...core.rule import Example, rule
from ...core.values import Json, patched, without
from ...policy import Policy
from ...rules.step import TURN, step
from .. import usage
from ..private import PRIVATE_FIELD
from .read import STAND_IN_FLAG

DETAILS: Final = rule(
    "result-details",
    "tidy",
    "A result has details that are for the application alone.",
    "They are removed.",
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": "Time?"}
    - {"role": "assistant", "content": [{"type": "toolCall", "id": "a", "name": "clock", "arguments": {}}]}
      {
    -   "role": "toolResult",
    -   "toolCallId": "a",
    -   "toolName": "clock",
    -   "isError": false,
    -   "content": [{"type": "text", "text": "9:15"}],
    -   "details": {"ms": 3}
    +   "role": "assistant",
    +   "content": [{"type": "toolCall", "id": "a", "name": "clock", "arguments": {}}],
    +   "usage": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0, "cost": {
    +     "input": 0,
    +     "output": 0,
    +     "cacheRead": 0,
    +     "cacheWrite": 0,
    +     "total": 0
    +   }}
      }
    + {"role": "toolResult", "toolCallId": "a", "toolName": "clock", "isError": false, "content": [
    +   {"type": "text", "text": "9:15"}
    + ]}
    """,
        options={"to": "openclaw"},
    ),
)
USAGE: Final = rule(
    "usage-incomplete",
    "tidy",
    "Usage is incomplete, or counts a context from before compaction.",
    "It is filled in or zeroed.",
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": "Hi"}
    - {"role": "assistant", "content": "Hello", "stopReason": "stop", "usage": {"input_tokens": 3}}
    + {"role": "assistant", "content": "Hello", "stopReason": "stop", "usage": {
    +   "input": 3,
    +   "output": 0,
    +   "cacheRead": 0,
    +   "cacheWrite": 0,
    +   "totalTokens": 3,
    +   "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0}
    + }}
      {"role": "user", "content": "Thanks"}
    """,
        options={"to": "openclaw"},
    ),
)


@step(TURN)
def tidy_messages(history: History, policy: Policy) -> None:
    if history.converting or not history.tidy:
        return
    for turn in history.turns:
        if turn.role == ASSISTANT and turn.raw is not None:
            _complete_usage(history, turn, turn.raw)
        for block in turn.blocks:
            raw = block.raw
            if isinstance(block, Result) and isinstance(raw, dict) and "details" in raw:
                if not (block.stand_in and list(raw["details"]) == [STAND_IN_FLAG]):
                    history.set(DETAILS, block, "raw", without(raw, "details"))
            elif isinstance(block, Call) and isinstance(raw, dict) and "partialJson" in raw:
                history.set(PRIVATE_FIELD, block, "raw", without(raw, "partialJson"), needed=False)


def _complete_usage(history: History, turn: Turn, raw: Json) -> None:
    given = raw.get("usage")
    complete = usage.normalised(None if turn.before_compaction and not usage.is_zero(given) else given)
    if complete is not given:
        history.set(USAGE, turn, "raw", patched(raw, "usage", complete))
