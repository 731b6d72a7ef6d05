"""Rules for what only Claude's requests have: cache markers, compaction, async results, tool references."""

from typing import Final

from ..core.changes import rule
from ..core.model import ASSISTANT, Block, Call, History, Opaque, Reasoning, Result, Text, Turn
from ..core.values import Json, as_dict, as_text, dicts, is_blank, without
from ..policy import Policy
from ..rules.content import TEXT_BLANK

MARKER_LIMIT: Final = rule(
    "cache-marker-limit",
    "refused",
    "The request has more than four cache markers.",
    "The oldest markers on messages are removed.",
    r"A maximum of 4 blocks with cache_control",
)
TTL_ORDER: Final = rule(
    "cache-ttl-order",
    "refused",
    "A one-hour cache marker follows a five-minute one.",
    "It is lowered to five minutes.",
    r"ttl='1h' cache_control block must not come after",
)
MARKER_MISPLACED: Final = rule(
    "cache-marker-misplaced",
    "refused",
    "A cache marker sits on thinking or on empty text.",
    "It moves to the block before.",
    r"cache_control cannot be set for empty text blocks",
    r"thinking\.cache_control: Extra inputs",
)
COMPACTION: Final = rule(
    "compaction-misplaced",
    "refused",
    "A compaction block or trigger is empty, or not where it must be.",
    "An empty one is removed, what a signed one summarises is removed, and a trigger moves to the end.",
    r"compaction_block_misplaced",
)
ASYNC_RESULT: Final = rule(
    "async-result-invalid",
    "refused",
    "A result has a status beside `is_error`, or is still running while no wait tool is declared.",
    "The status is removed, and the final result replaces the running one.",
)
REFERENCE_UNKNOWN: Final = rule(
    "tool-reference-unknown",
    "refused",
    "A result refers to a tool that is not declared.",
    "The reference becomes text.",
    r"Tool reference .{0,300} not found in available tools",
)
THINKING_REQUIRED: Final = rule(
    "thinking-required",
    "risky",
    "Thinking is enabled, but the running tool loop does not begin with a thinking block.",
    "Thinking is turned off for this request.",
    r"final `assistant` message must start with a thinking block",
    r"first block must be `thinking` or `redacted_thinking`",
)

MAX_MARKERS: Final = 4


def prepare(history: History, policy: Policy) -> None:
    if policy.refuses_blank_text:
        drop_blank_system_text(history)
    if history.converting:
        return
    if history.has_opaque:
        _fix_compaction(history)
        _fix_tool_references(history)
    tools = dicts(history.envelope.get("tools"))
    may_run = not tools or any(as_text(tool.get("type")).startswith("wait_") for tool in tools)
    for turn in history.turns:
        for n, block in enumerate(turn.blocks):
            raw = block.raw
            if not isinstance(raw, dict) or not _has_extras(block, raw):
                continue
            if isinstance(block, Result):
                if "status" in raw:
                    _fix_status(history, turn, block, raw, may_run)
            elif raw.get("cache_control") and not _takes_marker(block):
                _move_marker_back(history, turn, n)


def _has_extras(block: Block, raw: Json) -> bool:
    """Most blocks are bare text or bare calls, and need no look-up."""
    return block.edited or len(raw) > (4 if isinstance(block, Call) else 2)


def drop_blank_system_text(history: History) -> None:
    blocks = dicts(history.envelope.get("system"))
    kept = [block for block in blocks if "text" not in block or block["text"]]
    if all("text" in block and is_blank(as_text(block["text"])) for block in kept):
        kept = []
    if len(kept) < len(blocks):
        history.note(TEXT_BLANK, "system")
        history.envelope = {**history.envelope, "system": kept} if kept else without(history.envelope, "system")


def _fix_status(history: History, turn: Turn, result: Result, raw: Json, may_run: bool) -> None:
    if "is_error" in raw and not result.is_error and (may_run or not result.interim):
        result.raw = without(raw, "is_error")
    elif "is_error" in raw or (result.interim and not may_run):
        result.raw = without(raw, "status")
        result.stand_in, result.interim = result.interim, False
    else:
        return
    history.report(ASYNC_RESULT, turn, result)


def _takes_marker(block: Block) -> bool:
    return not (isinstance(block, Reasoning) or (isinstance(block, Text) and not block.text))


def _move_marker_back(history: History, turn: Turn, n: int) -> None:
    block = turn.blocks[n]
    marker = block.raw["cache_control"]
    block.raw = without(block.raw, "cache_control")
    history.report(MARKER_MISPLACED, turn, block)
    before = turn.blocks[n - 1]
    if n and _takes_marker(before) and not as_dict(before.raw).get("cache_control"):
        before.raw = {**as_dict(before.raw), "cache_control": marker}
        before.edited = True


def _opaque(history: History, kind: str) -> list[tuple[Turn, Block]]:
    return [(t, b) for t in history.turns for b in t.blocks if isinstance(b, Opaque) and b.raw.get("type") == kind]


def _fix_compaction(history: History) -> None:
    signed: Block | None = None
    for turn, block in _opaque(history, "compaction"):
        if block.raw.get("content") == "":
            history.drop(COMPACTION, turn, block)
        elif block.raw.get("signature") and not history.envelope.get("context_management"):
            signed = block
    for turn in history.turns if signed else []:
        for block in turn.blocks:
            if block is signed:
                return
            if not block.dropped:
                history.drop(COMPACTION, turn, block)


def _fix_tool_references(history: History) -> None:
    if history.bare or history.envelope.get("mcp_servers") or _opaque(history, "tool_addition"):
        return
    for turn, result in [(t, b) for t in history.turns for b in t.blocks if isinstance(b, Result)]:
        for n, inner in enumerate(result.content):
            if not isinstance(inner, Opaque) or inner.raw.get("type") != "tool_reference":
                continue
            if as_text(inner.raw.get("tool_name")) not in history.facts.tools:
                history.report(REFERENCE_UNKNOWN, turn, result, inner)
                result.content[n] = Text(inner.text)


def _marker(block: Block) -> Json:
    return as_dict(as_dict(block.raw).get("cache_control"))


def fix_cache_markers(history: History, policy: Policy) -> None:
    if policy.family != "claude":
        return
    envelope = history.envelope
    # Tools and the system prompt take part as blocks that belong to no message.
    outside = {
        key: [Opaque("").at(raw, -1, key, n) for n, raw in enumerate(dicts(envelope.get(key)))]
        for key in ("tools", "system")
    }
    nowhere = Turn("", [])
    fixed = [(nowhere, block) for blocks in outside.values() for block in blocks if _marker(block)]
    moving: list[tuple[Turn, Block]] = []
    for turn in [] if history.converting else history.system + history.turns:
        for block in turn.blocks:
            raw = block.raw
            if isinstance(raw, dict) and _has_extras(block, raw) and raw.get("cache_control"):
                moving.append((turn, block))
    last = history.turns[-1].blocks[-1:] if history.turns else []
    automatic = bool(envelope.get("cache_control")) and not (last and _marker(last[0]))
    excess = len(fixed) + len(moving) + automatic - MAX_MARKERS
    for turn, block in (moving + fixed)[: max(excess, 0)]:
        _set_marker(history, turn, block, None)
    short_seen = False
    for turn, block in fixed + moving:
        marker = _marker(block)
        if marker.get("ttl") != "1h":
            short_seen = short_seen or bool(marker)
        elif short_seen:
            _set_marker(history, turn, block, without(marker, "ttl"))
    if nowhere.edited:
        history.envelope = {**envelope, **{key: [b.raw for b in blocks] for key, blocks in outside.items() if blocks}}


def _set_marker(history: History, turn: Turn, block: Block, marker: Json | None) -> None:
    block.raw = {**block.raw, "cache_control": marker} if marker is not None else without(block.raw, "cache_control")
    why = MARKER_LIMIT if marker is None else TTL_ORDER
    if turn.role:
        history.report(why, turn, block)
    else:
        turn.edited = True
        history.note(why, f"{block.field}.{block.slot}")


def lacks_required_thinking(history: History, policy: Policy, where: str) -> bool:
    """Reports the finding; the caller knows where its format keeps the setting."""
    if history.facts.thinking != "enabled" or not policy.preserve_signatures or history.facts.held:
        return False
    for turn in history.turns[history.open_turn(results_keep_it_open=True) :]:
        if turn.role == ASSISTANT and turn.blocks:
            history.unsettle(turn)
            if isinstance(turn.blocks[0], Reasoning):
                return False
            history.note(THINKING_REQUIRED, where, turn.index)
            return True
    return False
