"""Works out which format a history is in."""

from typing import Any

from ..core.errors import InputError
from ..core.values import Json, as_dict, as_text, dicts
from . import FORMATS
from .base import Format

_CLAUDE_CODE = ("parentUuid", "sessionId", "leafUuid")
_CODEX = ("session_meta", "response_item", "event_msg", "turn_context")
_LANGCHAIN = ("human", "ai", "constructor", "AIMessageChunk")


def refuse_other_kinds(entry: Json, where: str) -> None:
    """Name the kinds of transcript that people will try, and that we do not read."""
    kind = as_text(entry.get("type"))
    if "role" in entry:
        return
    if any(key in entry for key in _CLAUDE_CODE) or kind == "file-history-snapshot":
        name = "a Claude Code session"
    elif kind in _CODEX or "record_type" in entry:
        name = "a Codex session"
    elif (
        kind in _LANGCHAIN
        or "lc" in entry
        or "additional_kwargs" in entry
        or "additional_kwargs" in as_dict(entry.get("data"))
    ):
        name = "LangChain messages"
    elif "parts" in entry and entry.get("kind") in ("request", "response"):
        name = "Pydantic AI messages"
    else:
        return
    raise InputError(
        f"this looks like {name}, which we do not read; use the request that was sent to the provider", where
    )


def _is_bare_text(message: Json) -> bool:
    return (
        len(message) == 2
        and isinstance(message.get("content"), str)
        and message.get("role") in ("user", "assistant", "system")
    )


def detect(body: Json | None, messages: list[Any], served: tuple[str, ...]) -> Format:
    """The format of a body, or of a bare list if `body` is None. A tie goes to the first that the target serves."""
    if body is not None and "messages" not in body:
        if "contents" in body:
            return FORMATS["gemini"]
        if (
            "input" in body
            or "previous_response_id" in body
            or "conversation" in body
            or ("prompt" in body and "model" in body)
        ):
            return FORMATS["openai-responses"]
        raise InputError("no history found: expected a list, or an object with messages, contents or input")
    typed_parts = stamped = False
    for index, message in enumerate(messages):
        if isinstance(message, str) and "gemini" in served:
            return FORMATS["gemini"]
        if not isinstance(message, dict) or _is_bare_text(message):
            continue
        refuse_other_kinds(message, f"messages.{index}")
        for candidate in FORMATS.values():
            if candidate.recognises(message) and (body is None or candidate.key == "messages"):
                return candidate
        typed_parts = typed_parts or isinstance(message.get("content"), list)
        stamped = stamped or "provenance" in message or isinstance(message.get("timestamp"), int)
    if stamped:
        return FORMATS["openclaw"]
    possible = ["openai-chat", "anthropic"] + ([] if typed_parts or body is not None else ["openai-responses"])
    if body is not None:
        tools = dicts(body.get("tools"))
        for name in ("openclaw", *possible, "bedrock"):
            if any(key in body for key in FORMATS[name].body_keys):
                return FORMATS[name]
        if tools:
            return FORMATS["openai-chat" if any("function" in tool for tool in tools) else "anthropic"]
    if body is None and served[:1] == ("gemini",):
        # Plain messages do not ask for Google's second endpoint. Read as Anthropic's, they get its usual one.
        return FORMATS["anthropic"]
    return FORMATS[next((name for name in served if name in possible), possible[0])]
