"""Assistant turns that are bookkeeping, silence or failure rather than something the model said."""

from typing import Final

from ..core.history import History
from ..core.model import ASSISTANT, Block, Media, Reasoning, Text, Turn
from ..core.places import end_of
from ..core.rule import Example, rule
from ..core.values import is_blank
from ..policy import Policy
from .calls import drop_unusable_calls
from .step import TURN, step
from .wrappers import is_silent, strip_internal

MIRROR: Final = rule(
    "reply-mirrored",
    "tidy",
    "The turn is a gateway's copy or notice, not a reply of the model.",
    "It is left out.",
    example=Example(
        "openai/gpt-4.1",
        """
      {"role": "user", "content": "Hi"}
      {"role": "assistant", "content": "Hello"}
    - {"role": "assistant", "content": "Hello", "provider": "openclaw", "model": "delivery-mirror"}
      {"role": "user", "content": "Thanks"}
    """,
        options={"source": "openclaw"},
    ),
)
FAILED_EMPTY: Final = rule(
    "reply-failed-empty",
    "tidy",
    "A failed or unbilled turn holds nothing but a placeholder.",
    "It is left out.",
    example=Example(
        "openai/gpt-4.1",
        """
      {"role": "user", "content": "Hi"}
    - {"role": "assistant", "content": [], "stopReason": "error"}
      {"role": "user", "content": "Hello?"}
    """,
    ),
)
CUT_OFF: Final = rule(
    "reply-cut-off",
    "tidy",
    "The text of a failed turn would read as a finished reply.",
    "A note says it was cut off.",
    example=Example(
        "openai/gpt-4.1",
        r"""
      {"role": "user", "content": "Time?"}
    - {"role": "assistant", "content": "It is", "stopReason": "aborted"}
    + {"role": "assistant", "content": "It is\n\n[This reply was cut off.]"}
      {"role": "user", "content": "Go on"}
    """,
    ),
)
ECHO: Final = rule(
    "reply-internal-metadata",
    "tidy",
    "The reply echoes runtime context or inbound metadata.",
    "The echo is removed.",
    example=Example(
        "openai/gpt-4.1",
        r"""
      {"role": "user", "content": "Hi"}
    - {
    -   "role": "assistant",
    -   "content": "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nMonday\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>\nHello"
    - }
    + {"role": "assistant", "content": "Hello"}
      {"role": "user", "content": "Thanks"}
    """,
        options={"tidy": True},
    ),
)
SILENT: Final = rule(
    "reply-silent",
    "tidy",
    "The reply is the silent token NO_REPLY.",
    "The token is removed, and the turn too if only reasoning is left.",
    example=Example(
        "openai/gpt-4.1",
        """
      {"role": "user", "content": "Hi"}
    - {"role": "assistant", "content": "NO_REPLY"}
      {"role": "user", "content": "Hello?"}
    """,
        options={"tidy": True},
    ),
)
REASONING_ONLY: Final = rule(
    "reply-reasoning-only",
    "tidy",
    "The output limit ended the turn while it was still reasoning.",
    "It is left out.",
    example=Example(
        "vllm/qwen3-32b",
        r"""
    - {"role": "user", "content": "Hi"}
    - {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}], "stopReason": "length"}
    - {"role": "user", "content": "Hello?"}
    + {"role": "user", "content": "Hi\n\nHello?"}
    """,
    ),
)
DISPLAY_MEDIA: Final = rule(
    "reply-display-media",
    "tidy",
    "The reply holds an attachment that was meant for display.",
    "It is left out.",
    example=Example(
        "openai/gpt-4.1",
        """
      {"role": "user", "content": "Hi"}
    - {"role": "assistant", "content": [
    -   {"type": "text", "text": "Hello"},
    -   {"type": "audio", "url": "https://example.org/a.mp3"}
    - ]}
    + {"role": "assistant", "content": "Hello"}
      {"role": "user", "content": "Thanks"}
    """,
        options={"source": "openclaw"},
    ),
)

LEGACY_FAILURE: Final = "[assistant turn failed before producing content]"
CUT_OFF_NOTE: Final = "[This reply was cut off.]"


@step(TURN)
def clean_replies(history: History, policy: Policy) -> None:
    if not history.tidy:
        return
    previous: Turn | None = None
    for turn in history.turns:
        if turn.role != ASSISTANT:
            previous = None
            continue
        if _is_injected(turn):
            history.drop(MIRROR, turn)
        elif _is_placeholder(turn) and (turn.stop == "error" or _is_unbilled(history, turn)):
            history.drop(FAILED_EMPTY, turn)
        elif turn.stop == "length" and turn.blocks and _says_nothing(turn):
            history.drop(REASONING_ONLY, turn)
        elif _clean_blocks(history, policy, turn) and _says_nothing(turn):
            history.drop(turn.change or SILENT, turn)
        elif previous is not None and _is_unbilled(history, turn) and _repeats(turn, previous):
            history.drop(MIRROR, turn)
        else:
            previous = turn


def _is_unbilled(history: History, turn: Turn) -> bool:
    return turn.stop == "stop" and history.source_of(turn).is_unbilled(turn)


def _is_injected(turn: Turn) -> bool:
    origin = turn.origin
    return (
        origin is not None and origin.provider == "openclaw" and origin.model in ("delivery-mirror", "gateway-injected")
    )


def _is_placeholder(turn: Turn) -> bool:
    for block in turn.blocks:
        if not isinstance(block, Text) or block.text.strip() not in ("", LEGACY_FAILURE):
            return False
    return not turn.may_be_empty


def _says_nothing(turn: Turn) -> bool:
    return all(b.dropped or isinstance(b, Reasoning) or (isinstance(b, Text) and is_blank(b.text)) for b in turn.blocks)


def _clean_blocks(history: History, policy: Policy, turn: Turn) -> bool:
    """Returns whether a silent token was removed."""
    silenced = False
    for block in turn.blocks:
        if isinstance(block, Text):
            text = strip_internal(block.text)
            if is_silent(text):
                history.drop(SILENT, block)
                silenced = True
            elif len(text) != len(block.text):
                history.set(ECHO, block, "text", text)
        elif isinstance(block, Media) and not history.source.on_wire and "image" not in policy.model:
            history.drop(DISPLAY_MEDIA, block)
    return silenced


def _texts(blocks: list[Block]) -> list[str | None]:
    return [block.text if isinstance(block, Text) else None for block in blocks if not isinstance(block, Reasoning)]


def _repeats(turn: Turn, previous: Turn) -> bool:
    texts = _texts(turn.blocks)
    return None not in texts and texts == _texts(previous.blocks)


@step(TURN, after=[drop_unusable_calls])
def mark_cut_off(history: History, policy: Policy) -> None:
    if not history.tidy:
        return
    for turn in history.turns:
        if turn.failed() and turn.blocks and not turn.has_calls():
            last = turn.blocks[-1]
            if isinstance(last, Text) and not last.text.endswith(CUT_OFF_NOTE):
                history.insert(CUT_OFF, Text(CUT_OFF_NOTE), end_of(turn))
