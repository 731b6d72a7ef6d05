"""Rules for Responses items: their ids, and reasoning's tie to the item that follows it."""

import re
from typing import Final

from ..core.changes import rule
from ..core.model import ASSISTANT, SYSTEM, TOOL, Block, Call, History, Opaque, Reasoning, Result, Text, Turn
from ..core.values import Json, as_dict, as_id, without
from ..policy import Policy
from ..rules.reasoning import REFUSED, TRAILING, digest, drop_reasoning, release_followers
from .anthropic_rules import COMPACTION
from .base import ROLE_INVALID, WRONG_ROLE

ITEM_ID: Final = rule(
    "item-id-invalid",
    "refused",
    "An item's id is malformed, of another kind, or repeated.",
    "The id is removed; none is ever made up.",
    r"Expected an ID that (begins with|contains letters)",
    r"Duplicate item found with id",
)
NOT_STORED: Final = rule(
    "item-not-stored",
    "refused",
    "An item is known only by an id that the server cannot look up.",
    "It is removed.",
    r"Items are not persisted when `store` is set to false",
    r"Item with id .{0,100} not found",
)
UNVERIFIABLE: Final = rule(
    "encrypted-content-foreign",
    "refused",
    "The provider could not verify encrypted reasoning: it is cut short or from another account.",
    "Given the refusal, the items are removed and their digests remembered.",
    r"encrypted content .{0,100}could not be (verified|decrypted)",
    r"invalid_encrypted_content",
)
WITHOUT_REASONING: Final = rule(
    "follower-without-reasoning",
    "refused",
    "An item keeps its id although the reasoning that it came with is gone.",
    "The id is removed.",
    r"provided without its required 'reasoning' item",
    r"provided without its required reasoning item",
)

_ID: Final = re.compile(r"[A-Za-z0-9_-]{1,64}")


def _prefix(block: Block) -> str:
    if isinstance(block, Call):
        return "ctc" if block.freeform else "fc"
    return "rs" if isinstance(block, Reasoning) else "msg"


def _item(block: Reasoning) -> Json:
    return as_dict(as_dict(block.native).get("openai-responses"))


def prepare(history: History, policy: Policy) -> None:
    checked = policy.checks_items
    stored = not checked or (history.facts.stored and policy.stores_items)
    for turn in history.turns:
        if turn.role == ASSISTANT:
            if checked or history.converting:
                _fix_reply(history, turn, stored)
        elif history.converting or turn.raw is None:
            continue
        elif turn.role == TOOL:
            for block in turn.blocks:
                if (
                    checked
                    and isinstance(block, Result)
                    and _is_repeated(history, as_id(turn.raw.get("id")), turn.index)
                ):
                    block.raw = without(block.raw, "id")
                    history.report(ITEM_ID, turn, block)
        else:
            if policy.system_role and turn.role == SYSTEM and turn.raw.get("role") != policy.system_role:
                history.report(ROLE_INVALID, turn)
            id = as_id(turn.raw.get("id"))
            if checked and id and (_is_repeated(history, id, turn.index) or not _well_formed(id, "msg")):
                turn.raw = without(turn.raw, "id")
                history.report(ITEM_ID, turn)


def _is_repeated(history: History, id: str, index: int) -> bool:
    return bool(id) and (history.item_ids.setdefault(id, index) != index or id in history.earlier.item_ids)


def _well_formed(id: str, prefix: str) -> bool:
    return id.startswith(prefix) and _ID.fullmatch(id) is not None


def _fix_reply(history: History, turn: Turn, stored: bool) -> None:
    previous = ""
    in_turn: set[str] = set()
    for block in turn.blocks:
        id = block.item_id
        repeated = False
        if id:  # the parts of one message share its id
            repeated = _is_repeated(history, id, block.index) or (
                id in in_turn and (id != previous or isinstance(block, (Call, Reasoning)))
            )
            in_turn.add(id)
        previous = id
        if isinstance(block, Opaque) and block.resumable:
            if not stored and block.raw.get("type") in (None, "item_reference"):
                history.drop(NOT_STORED, turn, block)
            elif repeated:
                history.drop(ITEM_ID, turn, block)
        elif isinstance(block, Reasoning):
            if _item(block).get("content"):
                drop_reasoning(history, REFUSED, turn, block)
            elif id and not stored and not _item(block).get("encrypted_content"):
                drop_reasoning(history, NOT_STORED, turn, block)
            elif id and (repeated or not _well_formed(id, "rs")):
                drop_reasoning(history, ITEM_ID, turn, block)
        elif id and (repeated or not _well_formed(id, _prefix(block))):
            block.item_id = ""
            history.report(ITEM_ID, turn, block)
        if (
            isinstance(block, Text)
            and not history.converting
            and as_dict(block.raw).get("type") in ("input_text", "text")
        ):
            history.report(WRONG_ROLE, turn, block)
    if turn.lost_reasoning:
        release_followers(turn)


def finish(history: History, policy: Policy) -> None:
    if history.has_reasoning:
        refused = frozenset(policy.refused_digests)
        needs_follower = policy.checks_items and history.facts.stored and policy.stores_items
        for turn in history.turns:
            if turn.role == ASSISTANT:
                _release_unbacked(history, turn, refused)
                if needs_follower:
                    _drop_unfollowed(history, turn)
    if history.has_opaque:
        _move_trigger_last(history)


def _release_unbacked(history: History, turn: Turn, refused: frozenset[str]) -> None:
    """An id without reasoning before it is fine from a model that does not reason. Only a refusal tells."""
    backed = False
    for block in turn.blocks:
        backed = backed or isinstance(block, Reasoning)
        if not block.item_id or isinstance(block, Reasoning):
            continue
        needed = bool(refused) and digest(block.item_id) in refused
        if isinstance(block, Opaque) and block.resumable:
            if needed and not block.opens:
                history.drop(WITHOUT_REASONING, turn, block)
        elif needed or (history.tidy and not backed):
            block.item_id = ""
            history.report(WITHOUT_REASONING, turn, block, needed=needed)


def _drop_unfollowed(history: History, turn: Turn) -> None:
    followed = False
    for block in reversed(turn.blocks):
        if not isinstance(block, Reasoning):
            followed = followed if block.dropped else bool(block.item_id)
        elif block.item_id and not followed:
            drop_reasoning(history, TRAILING, turn, block)
    if turn.unswept:
        release_followers(turn)
        if all(block.dropped for block in turn.blocks):
            history.discard(turn)


def _move_trigger_last(history: History) -> None:
    last = history.turns[-1].blocks[-1:] if history.turns else []
    triggers = [
        (turn, block)
        for turn in history.turns
        for block in turn.blocks
        if isinstance(block, Opaque) and block.raw.get("type") == "compaction_trigger"
    ]
    if not triggers or [block for _, block in triggers] == last:
        return
    for turn, block in triggers:
        history.drop(COMPACTION, turn, block)
        if len(turn.blocks) == 1:
            history.discard(turn)
    history.sweep()
    triggers[-1][1].dropped = False
    history.turns.append(Turn(TOOL, [triggers[-1][1]]))
