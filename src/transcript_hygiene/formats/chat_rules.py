"""Rules for the keys, roles and part types that some Chat Completions hosts refuse."""

from typing import Final

from ..core.changes import rule
from ..core.model import ASSISTANT, SYSTEM, Call, History, Opaque, Reasoning, Text, Turn
from ..core.values import Json, as_dict, as_text, without
from ..policy import Policy
from ..rules.media import UNSUPPORTED
from ..rules.reasoning import REFUSED, drop_reasoning
from ..rules.turns import PREFILL
from .base import MALFORMED, ROLE_INVALID

FIELD_REFUSED: Final = rule(
    "field-refused",
    "refused",
    "A message has a key that this host refuses.",
    "It is removed; reasoning moves to the key that the host reads.",
    r"property '\w+' is unsupported",
    r"extra_forbidden",
)


def prepare(history: History, policy: Policy) -> None:
    if history.has_reasoning and (policy.refused_fields or (history.converting and not policy.reasoning_field)):
        _move_refused_reasoning(history, policy)
    if policy.part_types is not None and (history.has_opaque or history.has_reasoning or history.has_media):
        _replace_refused_parts(history, policy.part_types)
    if history.converting:
        return
    refused, system_role = policy.refused_fields, policy.system_role
    for turn in history.turns if refused or system_role else []:
        raw = turn.raw or {}
        if not refused.isdisjoint(raw):
            turn.raw = without(raw, *refused)
            history.report(FIELD_REFUSED, turn)
        if system_role and turn.role == SYSTEM and raw.get("role") != system_role:
            history.report(ROLE_INVALID, turn)
    for turn in history.turns if policy.strict_schema else []:
        if not turn.blocks or (turn.role == ASSISTANT and not isinstance(turn.blocks[-1], Call)):
            _mend_schema(history, turn, turn.raw or {})


def finish(history: History, policy: Policy) -> None:
    for turn in history.turns[:-1] if policy.prefill == "flagged" else []:
        if turn.continues:
            turn.continues = False
            history.report(PREFILL, turn)


def is_part(block: Reasoning) -> bool:
    return block.native is not None and "part" in as_dict(block.native.get("openai-chat"))


def _move_refused_reasoning(history: History, policy: Policy) -> None:
    for turn in history.turns:
        for block in turn.blocks:
            if not isinstance(block, Reasoning) or is_part(block):
                continue
            if block.native is not None:
                if not policy.refused_fields.isdisjoint(as_dict(block.native.get("openai-chat"))):
                    drop_reasoning(history, REFUSED, turn, block)
            elif not policy.reasoning_field and (history.converting or block.field in policy.refused_fields):
                drop_reasoning(history, REFUSED, turn, block)
            elif block.field in policy.refused_fields:
                block.field = policy.reasoning_field


def _replace_refused_parts(history: History, allowed: frozenset[str]) -> None:
    for turn in history.turns:
        for n, block in enumerate(turn.blocks):
            if history.converting or block.field != "content" or block.raw is None:
                continue
            if isinstance(block, Text) or as_text(block.raw.get("type")) in allowed:
                continue
            if isinstance(block, Reasoning):
                drop_reasoning(history, REFUSED, turn, block)
            else:
                history.report(UNSUPPORTED, turn, block)
                words = block.text if isinstance(block, Opaque) else ""
                turn.blocks[n] = Text(words or "[Content left out: this model cannot receive it.]")


def _mend_schema(history: History, turn: Turn, raw: Json) -> None:
    if raw.get("tool_calls") == [] or (
        raw.get("content") is None and all(isinstance(block, Reasoning) for block in turn.blocks)
    ):
        history.report(MALFORMED, turn)
