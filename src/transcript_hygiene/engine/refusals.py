"""Reads a provider's refusal: which rule it is about, and how to repair harder so that it does not recur."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from ..core.changes import RULES, Rule
from ..core.model import ASSISTANT, Block, History, Reasoning, Turn
from ..core.values import MB
from ..policy import Policy
from ..rules.reasoning import BYPASS, digest
from .job import Job

MAX_DIGESTS = 8192
_LONGEST_ERROR = 8000

# What a refusal shows about a host that is stricter than its policy. The names are stored with sessions.
LESSONS: dict[str, dict[str, Any]] = {
    "prefill-unsupported": {"prefill": "refused", "results_end_alone": True},
    "prefill-trailing-whitespace": {"trims_prefill": True},
    "roles-not-alternating": {
        "alternation": "strict",
        "first_turn": "user",
        "refuses_user_after_tool": True,
        "system_position": "first",
    },
    "first-not-user": {"first_turn": "user"},
    "user-after-tool": {"refuses_user_after_tool": True},
    "system-position": {"system_position": "first"},
    "system-unsupported": {"system_position": "nowhere"},
    "role-invalid": {"system_role": "system"},
    "system-as-developer": {"system_role": "developer"},
    "text-blank": {"refuses_blank_text": True, "refuses_blank_in_results": True},
    "message-empty": {"refuses_empty_messages": True},
    "message-malformed": {"strict_schema": True},
    "call-id-invalid": {"id_charset": "plain", "id_max_length": 40},
    "call-id-nine": {"id_charset": "nine"},
    "call-id-duplicate": {"ids_unique_in": "history"},
    "call-unanswered": {
        "results_adjacent": True,
        "results_first": True,
        "text_after_call": "never",
        "async_calls": False,
    },
    "result-displaced": {"results_adjacent": True, "results_first": True},
    "tool-name-invalid": {"plain_tool_names": True, "name_max_length": 64},
    "arguments-not-json": {"arguments_must_parse": True, "arguments_may_be_objects": False},
    "reasoning-refused": {
        "refuses_reasoning": True,
        "requires_reasoning": "never",
        "refused_fields": frozenset({"reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"}),
        "reasoning_field": "",
    },
    "reasoning-required": {
        "requires_reasoning": "with-tools",
        "reasoning_field": "reasoning_content",
        "thinks_by_default": True,
        "drop_reasoning_from_history": False,
    },
    "reasoning-last": {"refuses_trailing_reasoning": True, "checks_items": True},
    "thinking-unsigned": {"preserve_signatures": True},
    "signature-rejected": {"preserve_signatures": True},
    "thought-signature-missing": {"thought_signatures": "required"},
    "item-id-invalid": {"checks_items": True},
    "item-not-stored": {"checks_items": True},
    "media-in-result": {"result_media": "refused"},
    "image-type-mismatch": {"checks_image_type": True},
    "image-too-big": {"image_max_side": 2000, "image_max_bytes": 5 * MB},
    "no-images": {"refused_media": frozenset({"image"})},
    "no-audio": {"refused_media": frozenset({"audio"})},
    "no-video": {"refused_media": frozenset({"video"})},
    "no-urls": {"refused_media": frozenset({"image:url", "document:url"})},
    "text-only": {"part_types": frozenset({"text"})},
}
# Where one rule's errors ask for different things, the words decide.
_VARIANTS = {
    "system-position": {"system-unsupported": r"does not support '|System role not supported"},
    "role-invalid": {"system-as-developer": r"System messages are not allowed"},
    "call-id-invalid": {"call-id-nine": r"length (of )?9"},
    "content-unsupported": {
        "text-only": r"expected `text`|multimodal",
        "no-urls": r"URL sources|s3Uri",
        "no-audio": r"Audio input|either text or image_url",
        "no-video": r"video",
        "no-images": r"image",
    },
}


# A chat template names one fault at a time and there is one resend, so its usual demands are met all at once.
_FROM_TEMPLATE = r"Jinja Exception|Failed to parse tool call arguments"
_TEMPLATE_LESSONS = ["roles-not-alternating", "arguments-not-json", "message-empty"]


def error_text(error: object) -> str:
    """The words of a refusal, given as text or as an SDK's exception, with JSON's escapes undone."""
    text = error.decode(errors="replace") if isinstance(error, bytes) else str(error)
    text = re.sub(r"\\u00([2-7][0-9a-f])", lambda found: chr(int(found[1], 16)), text[:_LONGEST_ERROR])
    return " ".join(re.sub(r"\\+(['\"])", r"\1", text).replace("\\n", " ").replace("’", "'").split())  # noqa: RUF001


def explain(error: object) -> list[Rule]:
    """The rules that a provider's refusal is about; empty if we do not know it."""
    text = error_text(error).replace("`", "")  # pasted text often loses its backticks
    return [
        rule
        for rule in RULES.values()
        if any(re.search(p.replace("`?", "").replace("`", ""), text, re.I) for p in rule.errors)
    ]


def teach(policy: Policy, lessons: Iterable[str], digests: Iterable[str] = ()) -> Policy:
    """The policy with these lessons applied and these signatures refused."""
    fields: dict[str, Any] = {}
    new = [lesson for lesson in dict.fromkeys(lessons) if lesson not in policy.lessons]
    for lesson in new:
        name, _, key = lesson.partition(":")
        for field, value in (
            {"refused_fields": frozenset({key})} if name == "field" else LESSONS.get(name, {})
        ).items():
            adds = field in ("refused_fields", "refused_media")
            fields[field] = fields.get(field, getattr(policy, field)) | value if adds else value
    if policy.id_charset == "nine":
        fields.pop("id_charset", None)
    refused = tuple(dict.fromkeys([*policy.refused_digests, *digests]))[-MAX_DIGESTS:]
    return policy.replace(**fields, lessons=(*policy.lessons, *new), refused_digests=refused)


def learn(policy: Policy, error: object, job: Job, sent: History) -> Policy:
    """What this refusal of `sent` teaches. The same policy if it teaches nothing."""
    text = error_text(error)
    lessons: list[str] = []
    suspects: list[str] = []
    for rule in explain(text):
        variant = next((name for name, words in _VARIANTS.get(rule.id, {}).items() if re.search(words, text)), rule.id)
        lessons += [variant] if variant in LESSONS else []
        if rule.id == "field-refused":
            named = re.findall(r"property '(\w+)' is unsupported|\"(?:assistant|user|tool)\", ?\"(\w+)\"\]", text)
            lessons += [
                f"field:{a or b}"
                for a, b in named[:4]
                if (a or b) not in ("role", "content", "tool_calls", "tool_call_id")
            ]
        if re.search(_FROM_TEMPLATE, text):
            lessons += _TEMPLATE_LESSONS
        if rule.id in _SUSPECTS:
            suspects += _SUSPECTS[rule.id](text, job, sent)
    return teach(policy, lessons, map(digest, suspects)) if lessons or suspects else policy


def _signatures(turns: list[Turn], of: type[Block] = Block) -> list[str]:
    return [
        b.signature
        for turn in turns
        for b in turn.blocks
        if isinstance(b, of) and b.signature and b.signature != BYPASS
    ]


def _all_signatures(text: str, job: Job, sent: History) -> list[str]:
    return _signatures(sent.turns)


def _finished_thinking(text: str, job: Job, sent: History) -> list[str]:
    """The running loop needs its thinking, so it goes only if the refusal points there or nothing else can be meant."""
    start = sent.open_turn(results_keep_it_open=True)
    place = re.search(r"messages\.(\d{1,9})", text)
    in_loop = place is not None and int(place[1]) >= len(job.write(sent, sent.turns[:start]))
    return (not in_loop and _signatures(sent.turns[:start], Reasoning)) or _signatures(sent.turns, Reasoning)


def _unbacked_ids(text: str, job: Job, sent: History) -> list[str]:
    """The item that the refusal names, and those with no reasoning before them, which would be refused next."""
    ids = []
    for turn in sent.turns:
        backed = False
        for block in turn.blocks if turn.role == ASSISTANT else []:
            backed = backed or isinstance(block, Reasoning)
            if block.item_id and (not backed or block.item_id in text):
                ids.append(block.item_id)
    return ids


def _everything_stored(text: str, job: Job, sent: History) -> list[str]:
    return _signatures(sent.turns) + [block.item_id for turn in sent.turns for block in turn.blocks if block.item_id]


def _named_reasoning(text: str, job: Job, sent: History) -> list[str]:
    return [
        b.signature
        for turn in sent.turns
        for b in turn.blocks
        if isinstance(b, Reasoning) and b.item_id and b.item_id in text
    ]


_SUSPECTS: dict[str, Callable[[str, Job, History], list[str]]] = {
    "signature-rejected": _finished_thinking,
    "thinking-prefix-changed": _all_signatures,
    "thought-signature-invalid": _all_signatures,
    "encrypted-content-foreign": _all_signatures,
    "follower-without-reasoning": _unbacked_ids,
    "item-not-stored": _everything_stored,
    "reasoning-last": _named_reasoning,
}
