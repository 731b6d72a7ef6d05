"""What one format says about a message or an attachment in a field, and another can say only in words or not at all."""

from typing import Final

from ..core.carried import CACHE_MARKER
from ..core.history import History
from ..core.model import TOOL, Reasoning, Text
from ..core.places import before
from ..core.rule import Example, rule
from ..core.values import to_json
from ..policy import Policy
from .content import drop_empty_turns
from .foreign import NOT_CARRIED
from .media import attachments, caption, replace_unsupported_media
from .step import TURN, step

AS_WORDS: Final = rule(
    "label-as-text",
    "risky",
    "The target's format has no field for a message's speaker, or for an attachment's title or context.",
    "A short text in front of it says the same.",
    example=Example(
        "anthropic/claude-opus-4-6",
        r"""
    - {"role": "user", "name": "Ada", "content": "Hi"}
    + {"role": "user", "content": [{"type": "text", "text": "[From \"Ada\"]"}, {"type": "text", "text": "Hi"}]}
    """,
        options={"source": "openai-chat"},
    ),
)


@step(TURN, after=[drop_empty_turns])
def name_speakers(history: History, policy: Policy) -> None:
    for turn in history.turns if history.has_speakers and history.on_wire else []:
        if turn.speaker and turn.role != TOOL and history.converts(turn):
            first = next((block for block in turn.blocks if not isinstance(block, Reasoning)), None)
            if first is not None:
                history.insert(AS_WORDS, Text(f"[From {to_json(turn.speaker)}]"), before(first), at=turn)


@step(TURN, after=[replace_unsupported_media])
def label_attachments(history: History, policy: Policy) -> None:
    labels, details = history.output.document_labels, history.output.image_details
    for found in attachments(history) if history.converting and history.on_wire else []:
        media = found.media
        if not history.converts(media):
            continue
        if media.detail and media.detail != "auto" and media.detail not in details:
            history.set(NOT_CARRIED, media, "detail", "")
        kept = labels == "all" or (labels == "inline-name" and not (media.url or media.context))
        if (media.name or media.context) and not (kept and media.kind == "document"):
            history.insert(AS_WORDS, Text(f"[Attached {media.kind}{caption(media)}]"), before(media))


@step(TURN)
def carry_cache_markers(history: History, policy: Policy) -> None:
    """Any that this leaves behind is reported with the other keys that a conversion does not read."""
    if not (history.converting and history.output.has_cache_markers and policy.max_cache_markers):
        return
    for turn in history.turns if history.source.on_wire or history.sources else []:
        for block in turn.blocks:
            raw = block.raw
            marked = block.cache_point is not None or (isinstance(raw, dict) and CACHE_MARKER in raw)
            if marked and history.converts(block) and not isinstance(block, Reasoning):
                ttl = history.source_of(block).cache_ttl(block)
                history.set(history.unless_converting(NOT_CARRIED, block), block, "cache_ttl", ttl)
