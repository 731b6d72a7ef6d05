"""Where Claude's cache markers may sit, how many there may be, and in which order."""

from typing import Final

from ...core.history import History
from ...core.model import Block, Opaque, Reasoning, Text
from ...core.rule import Example, Rule, refusal, rule
from ...core.values import Json, as_dict, dicts, without
from ...policy import Policy
from ...rules.step import EVERYTHING, TURN, step

MARKER_LIMIT: Final = rule(
    "cache-marker-limit",
    "refused",
    "The request has more than four cache markers.",
    "The oldest markers on messages are removed.",
    refusal(r"A maximum of 4 blocks with cache_control"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": [
    -   {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}},
    +   {"type": "text", "text": "a"},
        {"type": "text", "text": "b", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "c", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "d", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "e", "cache_control": {"type": "ephemeral"}}
      ]}
    """,
    ),
)
TTL_ORDER: Final = rule(
    "cache-ttl-order",
    "refused",
    "A one-hour cache marker follows a five-minute one.",
    "It is lowered to five minutes.",
    refusal(r"ttl='1h' cache_control block must not come after"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": [
        {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}},
    -   {"type": "text", "text": "b", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    +   {"type": "text", "text": "b", "cache_control": {"type": "ephemeral"}}
      ]}
    """,
    ),
)
MARKER_MISPLACED: Final = rule(
    "cache-marker-misplaced",
    "refused",
    "A cache marker sits on thinking or on empty text.",
    "It moves to the block before.",
    refusal(r"cache_control cannot be set for empty text blocks", r"thinking\.cache_control: Extra inputs"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
    - {"role": "user", "content": [
    -   {"type": "text", "text": "Hi"},
    -   {"type": "text", "text": "", "cache_control": {"type": "ephemeral"}}
    - ]}
    + {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]}
    """,
    ),
)

_KEY: Final = "cache_control"


def _marker(history: History, block: Block) -> Json:
    if block.cache_ttl:
        return {"ttl": block.cache_ttl}
    raw = block.raw
    return (
        as_dict(raw.get(_KEY))
        if isinstance(raw, dict) and _KEY in raw and (block.index < 0 or not history.converts(block))
        else {}
    )


def _may_have_markers(history: History) -> bool:
    return history.source.on_wire or bool(history.sources or history.system)


def _takes_marker(block: Block) -> bool:
    return not (isinstance(block, Reasoning) or (isinstance(block, Text) and not block.text))


@step(TURN)
def move_misplaced_markers(history: History, policy: Policy) -> None:
    for turn in history.turns if history.sources or not history.converting else []:
        for n, block in enumerate([] if history.converts(turn) else turn.blocks):
            if not _takes_marker(block) and as_dict(block.raw).get(_KEY):
                marker, earlier = block.raw[_KEY], turn.blocks[n - 1]
                change = history.set(MARKER_MISPLACED, block, "raw", without(block.raw, _KEY))
                if n and _takes_marker(earlier) and not _marker(history, earlier):
                    history.set(change, earlier, "raw", {**as_dict(earlier.raw), _KEY: marker})


class _Markers:
    """Those of the tools and the system prompt take part as blocks that belong to no message."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.lists = {key: dicts(history.envelope.get(key)) for key in ("tools", "system")}
        self.outside = [
            Opaque("").at(raw, -1, key, n)
            for key, raws in self.lists.items()
            for n, raw in enumerate(raws)
            if raw.get(_KEY)
        ]
        self.inside: list[Block] = []
        for turn in history.system + history.turns if _may_have_markers(history) else []:
            for block in turn.blocks:
                if _marker(history, block):
                    self.inside.append(block)

    def change(self, why: Rule, block: Block, marker: Json | None) -> None:
        history = self.history
        if block.cache_ttl:
            history.set(why, block, "cache_ttl", "" if marker is None else "5m")
            return
        raw = without(block.raw, _KEY) if marker is None else {**block.raw, _KEY: marker}
        if block.index >= 0:
            history.set(why, block, "raw", raw)
        else:
            self.lists[block.field][block.slot] = raw
            history.set_request(
                why, f"{block.field}.{block.slot}", {**history.envelope, block.field: self.lists[block.field]}
            )


@step(EVERYTHING, uses_past=True)
def fix_cache_markers(history: History, policy: Policy) -> None:
    if not policy.max_cache_markers:
        return
    markers = _Markers(history)
    if markers.inside:
        history.past.need_everything()
    last = history.turns[-1].blocks[-1:] if history.turns else []
    automatic = bool(history.envelope.get(_KEY)) and not (last and _marker(history, last[0]))
    excess = len(markers.outside) + len(markers.inside) + automatic - policy.max_cache_markers
    removed = (markers.inside + markers.outside)[: max(excess, 0)]
    for block in removed:
        markers.change(MARKER_LIMIT, block, None)
    gone = set(removed)
    short_seen = False
    for block in markers.outside + markers.inside:
        marker = {} if block in gone else _marker(history, block)
        if marker.get("ttl") != "1h":
            short_seen = short_seen or bool(marker)
        elif short_seen:
            markers.change(TTL_ORDER, block, without(marker, "ttl"))
