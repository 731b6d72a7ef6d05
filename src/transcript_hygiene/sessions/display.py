"""The conversation as a person should see it, and as a summariser should."""

import json
import re
from typing import Any

from ..core.model import ASSISTANT, USER
from ..core.values import Json, as_dict, as_text, clone, is_blank, without
from ..formats.openclaw.read import CARRIER_TYPE, OWN_ROLES
from ..formats.openclaw.read_blocks import content_blocks, is_json_value
from ..formats.private import without_private
from ..formats.reading import ROLES
from ..rules.provenance import without_marker
from ..rules.replies import LEGACY_FAILURE
from ..rules.wrappers import is_silent, strip_internal
from ..sources.chat import is_instruction, is_system

FAILED = "The model did not reply: the request failed."

_HIDDEN = frozenset(
    {"details", "errorMessage", "errorBody", "diagnostics", "providerReplay", "keptMessages", "pieceOfReply"}
)
_NOT_SUMMARISED = ("details", "errorMessage", "keptMessages", "__openclaw")
_HIDDEN_IN_BLOCK = frozenset(
    {
        "thinkingSignature",
        "thoughtSignature",
        "thought_signature",
        "textSignature",
        "signature",
        "details",
        "native",
        "block",
        "data",
    }
)
_NOTICE = r"This context is runtime-generated, not user-authored\.\s+Keep internal details private\."
_CHANNELS = "WebChat|WhatsApp|Telegram|Signal|Slack|Discord|Google Chat|iMessage|Teams|Matrix|Zalo"
_EVENT = (
    r"\[Internal task completion event\]\n(?>.*?<<<END_UNTRUSTED_CHILD_RESULT>>>)"
    r"(?:\n\nAction:\n[^\n]*)?(?:\n\n---\n\n)?"
)
# What older gateways put before a person's words. Only at the start: the same words further on are the person's own.
_LEGACY_PREFIX = re.compile(
    rf"""(?:\s*+(?:
        \[[A-Z][a-z]{{2}}\ \d{{4}}-\d\d-\d\d\ \d\d:\d\d[^\]\n]{{0,40}}\]
      | \[(?:{_CHANNELS.replace(" ", "[ ]")})\ [^\]\n]{{0,200}}\d{{4}}-\d\d-\d\d[^\]\n]{{0,40}}\]
      | OpenClaw\ runtime\ (?:context|event)[^\n]{{0,220}}\n\s*+{_NOTICE.replace(" ", "[ ]")}
      | {_EVENT.replace(" ", "[ ]")}
      | Context:\n<active_memory_plugin>(?>.*?</active_memory_plugin>)
      | Delivery:\ [^\n]{{0,200}}`message`\ tool[^\n]{{0,250}}\n
    ))++\s*""",
    re.VERBOSE | re.DOTALL,
)
_LEGACY_SUFFIX = re.compile(
    r"\n\[message_id: [^\]\n]{1,200}\]\s*\Z|(?:\A|\n)Context: ⟦openclaw:ctx⟧\n(?!```).*", re.DOTALL
)


def _user_text(text: str, legacy: bool) -> str:
    text = strip_internal(text, context=legacy)
    if not legacy:
        return text
    found = _LEGACY_PREFIX.match(text)
    return _LEGACY_SUFFIX.sub("", text[found.end() :] if found else text)


def _reply_text(text: str) -> str:
    text = strip_internal(text)
    return "" if is_silent(text) or text.strip() in ("HEARTBEAT_OK", LEGACY_FAILURE) else text


def _shown_block(block: Json) -> Json:
    shown = {key: clone(value) for key, value in block.items() if key not in _HIDDEN_IN_BLOCK}
    if isinstance(block.get("data"), str) and block.get("type") != "redacted_thinking":
        shown |= {"omitted": True, "bytes": len(block["data"].rstrip("=")) * 3 // 4}
    return shown


def is_carrier(message: Json) -> bool:
    return message.get("role") in ("custom", "hookMessage") and message.get("customType") == CARRIER_TYPE


def for_summariser(message: Json, legacy: bool) -> Json | None:
    """A copy of an openclaw message without what a summary would make permanent, or None if nothing is left."""
    role = as_text(message.get("role"))
    for_model = (role in OWN_ROLES or role.strip().lower() in ROLES) and not message.get("excludeFromContext")
    if is_carrier(message) or is_instruction(message) or not for_model:
        return None
    copy: Json = clone(without(message, *_NOT_SUMMARISED))
    if isinstance(copy.get("summary"), str):
        copy["summary"] = strip_internal(copy["summary"])
    if role == "toolResult" and is_json_value(copy.get("content")):
        return copy
    content = without_private(copy.get("content"))
    if role == "toolResult" or not content:
        return {**copy, "content": content} if content else copy
    typed = ROLES.get(role.strip().lower()) == USER
    blocks = content_blocks(content)
    for block in blocks:
        if isinstance(block.get("text"), str):
            block["text"] = _user_text(block["text"], legacy) if typed else strip_internal(block["text"])
    kept = [block for block in blocks if block.get("text") != ""]
    return {**copy, "content": kept[0]["text"] if isinstance(content, str) else kept} if kept else None


def shown(message: Any, legacy: bool) -> Json | None:
    """A copy of an openclaw message for display, or None if a person should not see it.

    `legacy` says that it was stored at a time when runtime context was written into the user's own text.
    """
    if (
        not isinstance(message, dict)
        or is_carrier(message)
        or (message.get("role") == "custom" and message.get("display") is False)
    ):
        return None
    role, content = message.get("role"), message.get("content")
    routed = as_dict(message.get("provenance")).get("kind") == "inter_session"

    def clean(text: str) -> str:
        if role == ASSISTANT:
            return _reply_text(text)
        return _user_text(without_marker(text) if routed else text, legacy) if role == USER else text

    copy = {key: None if key == "content" else clone(value) for key, value in message.items() if key not in _HIDDEN}
    if "content" not in message:
        return copy
    if role == "toolResult" and is_json_value(content):
        return {**copy, "content": [{"type": "text", "text": json.dumps(content, ensure_ascii=False)}]}
    kept: list[Json] = []
    silenced = False
    for block in map(_shown_block, content_blocks(content)):
        if block.get("type") == "text":
            block["text"] = clean(as_text(block.get("text")))
            if is_blank(block["text"]):
                silenced = True
                continue
        kept.append(block)
    if silenced and all(block.get("type") in ("thinking", "redacted_thinking") for block in kept):
        kept = []
    if not kept and message.get("stopReason") == "error":
        kept = [{"type": "text", "text": FAILED}]
    if not kept and role != "toolResult" and not as_dict(message.get("__openclaw")).get("media"):
        return None
    copy["content"] = kept[0]["text"] if isinstance(content, str) and kept else kept
    return copy


def page(ids: list[int], messages: list[Json], legacy: set[int], end: int, limit: int | None) -> list[tuple[int, Json]]:
    """The last `limit` messages before `end` that a person should see, each with its position.

    The next page ends before this one's first entry, so a page takes the whole of that entry, whatever the limit.
    """
    found: list[tuple[int, Json]] = []
    for n in reversed(range(end)):
        if limit is not None and len(found) >= limit and ids[n] != ids[found[-1][0]]:
            break
        if not is_system(messages[n]) and (seen := shown(messages[n], ids[n] in legacy)) is not None:
            found.append((n, seen))
    return found[::-1]


def with_ids(ids: list[int], found: list[tuple[int, Json]]) -> list[Json]:
    """A page's messages, each with its entry and its place among that entry's messages."""
    first: dict[int, int] = {}
    for n, _ in found:
        start = first.get(ids[n], n)
        while start and ids[start - 1] == ids[n]:
            start -= 1
        first[ids[n]] = start
    return [{**message, "entryId": ids[n], "entryPart": n - first[ids[n]]} for n, message in found]
