"""Reasoning and signatures: who may read them, when they go stale, and who insists on them."""

import hashlib
import re
from typing import Final

from ..core.changes import Rule, rule
from ..core.model import ASSISTANT, Block, Call, History, Opaque, Origin, Reasoning, Text, Turn
from ..core.values import is_blank
from ..policy import Policy
from ..policy.families import identify
from .content import REASONING_LEFT_OUT

FOREIGN: Final = rule(
    "reasoning-foreign",
    "refused",
    "Reasoning or a signature comes from a model whose work the target cannot verify.",
    "It is removed; it never becomes visible text.",
)
UNSIGNED: Final = rule(
    "thinking-unsigned",
    "refused",
    "A thinking block has no signature.",
    "It is removed.",
    r"thinking\.signature: Field",
)
REJECTED: Final = rule(
    "signature-rejected",
    "refused",
    "The provider could not verify a thinking signature: it is cut short, foreign or stale.",
    "Given the refusal, the blocks are removed and their digests remembered.",
    r"Invalid `?(signature|data)`? in `?(redacted_)?thinking`? block",
)
STALE: Final = rule(
    "thinking-prefix-changed",
    "refused",
    "Thinking was signed over a history that has since changed, by compaction, a cut head or a late result.",
    "It is removed.",
    r"bound to a different conversation",
    r"blocks in the latest assistant message cannot be modified",
)
REFUSED: Final = rule(
    "reasoning-refused",
    "refused",
    "The target takes no reasoning of this kind in a history.",
    "It is removed.",
    r"messages cannot contain reasoning content",
    r"'(reasoning|reasoning_content|thinking_blocks)' is unsupported",
    r"extra_forbidden.{0,200}(reasoning|thinking_blocks)",
    r"Expected an array with maximum length 0",
    r"Only text chunks are supported in assistant message",
)
TRAILING: Final = rule(
    "reasoning-last",
    "refused",
    "A turn ends with reasoning, or a reasoning item has lost the item that it came with.",
    "The reasoning is removed.",
    r"final block in an assistant message cannot be `thinking`",
    r"provided without its required following item",
)
OLD: Final = rule("reasoning-old", "tidy", "Reasoning of a finished turn is of no use to this model.", "It is removed.")
REQUIRED: Final = rule(
    "reasoning-required",
    "refused",
    "The host wants reasoning on each turn that calls a tool, and this turn has none.",
    "A placeholder is added.",
    r"`reasoning_content` in the thinking mode must be passed back",
    r"reasoning_content is missing in assistant tool call message",
)
THOUGHT_INVALID: Final = rule(
    "thought-signature-invalid",
    "refused",
    "A thought signature is not base64, or was made on another route.",
    "It is removed.",
    r"(Invalid|Corrupted) thought signature",
    r"thought.?signature.{0,60}(Base64|not valid)",
    r"failed to decode thinking signature",
    r"require OpenRouter reasoning details to be preserved",
)
THOUGHT_MISSING: Final = rule(
    "thought-signature-missing",
    "refused",
    "The first call of a step has no thought signature.",
    "It gets the value that Google documents for calls from elsewhere.",
    r"missing a thought_signature",
)

BYPASS: Final = "skip_thought_signature_validator"
_BASE64: Final = re.compile(r"[A-Za-z0-9+/_-]+={0,2}")


def digest(secret: str) -> str:
    return hashlib.blake2b(secret.encode(), digest_size=8).hexdigest()


def drop_reasoning(history: History, why: Rule, turn: Turn, block: Block, needed: bool = True) -> None:
    history.drop(why, turn, block, needed=needed)
    turn.lost_reasoning = True


def release_followers(turn: Turn) -> None:
    """An item that keeps its id after its reasoning has gone is refused. Call this before the sweep."""
    orphaned = False
    for block in turn.blocks:
        if isinstance(block, Reasoning):
            orphaned = block.dropped
        elif orphaned and block.item_id and not isinstance(block, Opaque):
            block.item_id = ""
            block.edited = True


def _may_read(history: History, policy: Policy, origin: Origin | None) -> bool:
    """Of unknown origin, reasoning stays within a format and goes across formats."""
    if origin is None or not origin.model or not policy.model:
        return not history.converting or (origin is not None and origin.api == history.output.name)
    theirs, ours = identify(origin.model), identify(policy.model)
    if policy.reasoning_needs_same_model or not (theirs.family or policy.family):
        return theirs.undated == ours.undated
    return theirs.family == policy.family


def drop_unreadable_reasoning(history: History, policy: Policy) -> None:
    if not history.has_reasoning:
        return
    refused = frozenset(policy.refused_digests)
    verdicts: dict[Origin | None, bool] = {}
    for turn in history.turns:
        if turn.role != ASSISTANT:
            continue
        for block in turn.blocks:
            if not (block.signature or block.item_id or isinstance(block, Reasoning)):
                continue
            origin = turn.origin or history.origin
            if origin not in verdicts:
                verdicts[origin] = _may_read(history, policy, origin)
            if isinstance(block, Reasoning):
                why = _fault(history, policy, turn, block, refused) if verdicts[origin] else FOREIGN
                if why is not None:
                    drop_reasoning(history, why, turn, block)
            elif not verdicts[origin] and not isinstance(block, Opaque):
                block.signature = block.item_id = ""
                history.report(FOREIGN, turn, block)
        if turn.lost_reasoning:
            release_followers(turn)


def _fault(history: History, policy: Policy, turn: Turn, block: Reasoning, refused: frozenset[str]) -> Rule | None:
    if policy.refuses_reasoning or (history.converting and not history.output.carries(block)):
        return REFUSED
    if policy.preserve_signatures and is_blank(block.signature):
        return UNSIGNED
    if policy.preserve_signatures and turn.stale:
        return STALE
    return REJECTED if refused and digest(block.signature) in refused else None


def drop_thinking_after_cut(history: History, policy: Policy) -> None:
    if history.head_cut and policy.prefix_bound:
        history.unsettled = 0
        for turn in history.turns:
            drop_bound_thinking(history, turn)


def drop_bound_thinking(history: History, turn: Turn) -> None:
    for block in turn.blocks:
        if isinstance(block, Reasoning) and not block.dropped:
            drop_reasoning(history, STALE, turn, block)


def clean_thought_signatures(history: History, policy: Policy) -> None:
    needed = policy.thought_signatures != "ignored"
    tidy = history.tidy and policy.sanitize_thought_signatures and policy.sanitize_mode == "full"
    if not (history.has_reasoning and (needed or tidy)):
        return
    refused = frozenset(policy.refused_digests)
    for turn in history.turns:
        for block in turn.blocks:
            signature = block.signature
            if not signature or (isinstance(block, Reasoning) and block.native is not None):
                continue
            if (
                not _BASE64.fullmatch(signature)
                or len(signature.rstrip("=")) % 4 == 1
                or (refused and digest(signature) in refused)
            ):
                block.signature = ""
                if isinstance(block, Reasoning):
                    drop_reasoning(history, THOUGHT_INVALID, turn, block, needed)
                else:
                    history.report(THOUGHT_INVALID, turn, block, needed=needed)


def drop_trailing_reasoning(history: History, policy: Policy) -> None:
    if not (history.has_reasoning and policy.refuses_trailing_reasoning):
        return
    continued = False
    for turn in reversed(history.turns):
        if turn.role != ASSISTANT or continued:
            continued = turn.role == ASSISTANT
            continue
        for block in reversed(turn.blocks):
            # An item without an id has no follower to miss.
            if not isinstance(block, Reasoning) or block.redacted or (block.native is not None and not block.item_id):
                continued = True
                break
            drop_reasoning(history, TRAILING, turn, block)


def drop_old_reasoning(history: History, policy: Policy) -> None:
    if not (history.tidy and history.has_reasoning):
        return
    if not (policy.drop_reasoning_from_history or policy.drop_thinking_blocks):
        return
    turns = history.turns
    keep_from = history.open_turn(history.output.joins_turns)
    if not policy.drop_reasoning_from_history:
        keep_from = min(keep_from, max([n for n, turn in enumerate(turns) if turn.role == ASSISTANT], default=0))
    for n, turn in enumerate(turns):
        for block in turn.blocks:
            if isinstance(block, Reasoning):
                if n < keep_from:
                    drop_reasoning(history, OLD, turn, block)
                else:
                    history.unsettle(turn)
        if turn.unswept and all(block.dropped for block in turn.blocks):
            turn.blocks.append(Text(REASONING_LEFT_OUT))


def _demanded_from(history: History) -> int:
    """Only the running loop is checked. A history that we build gets it everywhere, so sent turns never change."""
    return 0 if history.tidy or history.converting else history.open_turn()


def add_required_reasoning(history: History, policy: Policy) -> None:
    thinking = history.facts.thinking
    if policy.requires_reasoning == "never" or not history.output.on_wire:
        return
    if thinking == "disabled" or not (thinking or policy.thinks_by_default):
        return
    everywhere = policy.requires_reasoning == "with-tools"
    if everywhere and not (history.facts.tools or history.bare):
        return
    field = policy.reasoning_field
    for turn in history.turns[0 if everywhere else _demanded_from(history) :]:
        if not turn.has_calls():
            continue
        have = [block for block in turn.blocks if isinstance(block, Reasoning)]
        if not (have if history.converting else [block for block in have if block.field == field]):
            text = "".join([block.text for block in have]) or ("" if everywhere else REASONING_LEFT_OUT)
            turn.blocks.insert(0, Reasoning(text))
            history.report(REQUIRED, turn)


def add_thought_bypass(history: History, policy: Policy) -> None:
    if policy.thought_signatures != "required" or not history.output.on_wire:
        return
    step_has_call = False
    for turn in history.turns[_demanded_from(history) :]:
        step_has_call = step_has_call and turn.role == ASSISTANT
        for block in turn.blocks:
            if isinstance(block, Call) and not step_has_call:
                step_has_call = True
                if not block.signature:
                    block.signature = BYPASS
                    history.report(THOUGHT_MISSING, turn, block)
