"""How many attachments fit in a message and in a request."""

from typing import Final

from ..core.errors import InputError
from ..core.history import History
from ..core.model import Block, Media, Result, Text, Turn
from ..core.rule import Example, refusal, rule
from ..core.values import to_json, without
from ..policy import Policy
from .media import attachments, count_in_all, leave_out
from .step import EVERYTHING, TURN, step
from .turns import merge_neighbours

TOO_MANY: Final = rule(
    "image-too-many",
    "refused",
    "There are more images than the target takes.",
    "The oldest become notes.",
    refusal(r"too many images"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": [
    -   {"type": "image", "source": {"type": "url", "url": "https://example.org/old.png"}},
    +   {"type": "text", "text": "[Image left out: the request has too many.]"},
        {"type": "image", "source": {"type": "url", "url": "https://example.org/new.png"}}
      ]}
    """,
        policy={"max_images": 1},
    ),
)
TOO_LARGE: Final = rule(
    "request-too-large",
    "refused",
    "The request is larger than the target takes.",
    "The oldest attachments become notes; text is never cut.",
    refusal(r"request_too_large"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
    - {"role": "user", "content": "More words than this host can take in one request."}
    """,
        policy={"max_request_bytes": 50},
    ),
)

_OVERHEAD: Final = 64


@step(EVERYTHING, uses_past=True, when=lambda policy: policy.max_images)
def limit_image_count(history: History, policy: Policy) -> None:
    images = [found for found in attachments(history) if found.media.kind == "image"]
    total = count_in_all(history, "images", images)
    excess = max(total - policy.max_images, 0)
    history.past.depend_on("images left out", excess)
    for found in images[: max(excess - (total - len(images)), 0)]:
        leave_out(history, TOO_MANY, found.media, "the request has too many")


@step(TURN, after=[merge_neighbours], when=lambda policy: policy.max_images_per_message)
def limit_images_per_message(history: History, policy: Policy) -> None:
    later: dict[Turn, int] = {}
    for found in reversed(attachments(history)):
        if found.result is None and found.media.kind == "image":
            later[found.turn] = later.get(found.turn, 0) + 1
            if later[found.turn] > policy.max_images_per_message:
                leave_out(history, TOO_MANY, found.media, "the message has too many")


@step(EVERYTHING, uses_past=True, after=[limit_images_per_message])
def limit_request_size(history: History, policy: Policy) -> None:
    limit = policy.max_request_bytes
    if not limit or history.size <= limit // 2 or not history.on_wire:
        return
    history.past.need_everything()
    # The input also holds what is never sent, so count what is left.
    excess = sum([_weight(block) for turn in history.turns for block in turn.blocks]) - limit
    excess += _json_size(without(history.envelope, history.output.key))
    for found in attachments(history):
        if excess > 0 and found.media.data:
            excess -= _weight(found.media) - 2 * _OVERHEAD
            leave_out(history, TOO_LARGE, found.media, "the request is too large")
    if excess > 0:
        raise TOO_LARGE.unrepairable(history.source.key)


def _weight(block: Block) -> int:
    if isinstance(block, Result):
        return _OVERHEAD + sum([_weight(inner) for inner in block.content])
    payload: object = block.raw
    if isinstance(block, Media):
        return _OVERHEAD + len(block.data or "") * (4 if isinstance(block.data, bytes) else 3) // 3
    if isinstance(block, Text):
        payload = block.text
    return _OVERHEAD + _json_size(payload)


def _json_size(value: object) -> int:
    try:
        return len(to_json(value).encode())
    except InputError:  # a file or an SDK's own setting
        return 0
