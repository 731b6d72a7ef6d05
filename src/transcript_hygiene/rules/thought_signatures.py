"""Gemini's thought signatures, which ride on text and calls."""

import re
from typing import Final

from ..core.history import History
from ..core.model import ASSISTANT, Call, Reasoning
from ..core.rule import Example, lesson, refusal, rule
from ..policy import Policy
from .blame import BYPASS, all_signatures, digest
from .reasoning import checked_turns, drop_unreadable_reasoning, is_mended_while_open
from .step import PROMPT, TURN, step

THOUGHT_INVALID: Final = rule(
    "thought-signature-invalid",
    "refused",
    "A thought signature is not base64, or was made on another route.",
    "It is removed.",
    refusal(
        r"(Invalid|Corrupted) thought signature",
        r"thought.?signature.{0,60}(Base64|not valid)",
        r"failed to decode thinking signature",
        r"require OpenRouter reasoning details to be preserved",
        blames=all_signatures,
    ),
    example=Example(
        "google/gemini-2.5-flash",
        """
      {"role": "user", "parts": [{"text": "Hi"}]}
    - {"role": "model", "parts": [{"text": "Hello", "thoughtSignature": "not base64!"}]}
    + {"role": "model", "parts": [{"text": "Hello"}]}
      {"role": "user", "parts": [{"text": "Thanks"}]}
    """,
    ),
)
THOUGHT_MISSING: Final = rule(
    "thought-signature-missing",
    "refused",
    "The first call of a step has no thought signature.",
    "It gets the value that Google documents for calls from elsewhere.",
    refusal(r"missing a thought_signature", teaches=lesson("thought-signature-missing", thought_signatures="required")),
    example=Example(
        "google/gemini-3-pro-preview",
        """
      {"role": "user", "parts": [{"text": "Time?"}]}
    - {"role": "model", "parts": [{"functionCall": {"name": "clock"}}]}
    + {"role": "model", "parts": [
    +   {
    +     "functionCall": {"name": "clock", "args": {}},
    +     "thoughtSignature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
    +   }
    + ]}
      {"role": "user", "parts": [{"functionResponse": {"name": "clock", "response": {"output": "9:15"}}}]}
    """,
    ),
)

_BASE64: Final = re.compile(r"[A-Za-z0-9+/_-]+={0,2}")


@step(TURN, after=[drop_unreadable_reasoning])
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
                if isinstance(block, Reasoning):
                    history.drop(THOUGHT_INVALID, block, needed)
                else:
                    history.set(THOUGHT_INVALID, block, "signature", "", needed)


@step(PROMPT, concerns=is_mended_while_open, after=[clean_thought_signatures])
def add_thought_bypass(history: History, policy: Policy) -> None:
    if policy.thought_signatures != "required" or not history.on_wire:
        return
    step_has_call = False
    for turn in checked_turns(history):
        step_has_call = step_has_call and turn.role == ASSISTANT
        for block in turn.blocks:
            if isinstance(block, Call) and not step_has_call:
                step_has_call = True
                if not block.signature:
                    history.set(THOUGHT_MISSING, block, "signature", BYPASS)
