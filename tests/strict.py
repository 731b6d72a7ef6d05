"""A strict provider in miniature, which shares no code with the package. It answers in the providers' words."""

import itertools
import json
import re


def events(api, request):
    """The history as (kind, id, detail), where kind is user, assistant, system, call or result."""
    for message in request.get("messages") or request.get("contents") or request.get("input") or []:
        role = {"model": "assistant", "developer": "system"}.get(message.get("role"), message.get("role"))
        if role == "tool" or message.get("type") == "function_call_output":
            yield "result", message.get("tool_call_id") or message.get("call_id"), message
        elif message.get("type") == "function_call":
            yield "call", message["call_id"], message
        elif role:
            content = message.get("content", message.get("parts"))
            blocks = content if isinstance(content, list) else [{"text": content or ""}]
            for block in blocks or ([] if message.get("tool_calls") else [{"text": ""}]):
                yield block_event(role, block)
            yield from (("call", each["id"], each["function"]) for each in message.get("tool_calls") or [])


def block_event(role, block):
    if block.get("type") == "tool_use":
        return "call", block["id"], block
    if block.get("type") == "tool_result":
        return "result", block["tool_use_id"], block
    for kind, keys in {"call": ("toolUse", "functionCall"), "result": ("toolResult", "functionResponse")}.items():
        for key in keys:
            if key in block:
                return kind, block[key].get("toolUseId") or block[key].get("id"), {**block, **block[key]}
    return role, None, block


UNANSWERED = {
    "anthropic": "`tool_use` ids were found without `tool_result` blocks immediately after",
    "bedrock": "Expected toolResult blocks at messages.2.content for the following Ids",
    "gemini": "Please ensure that the number of function response parts is equal to the number of function call parts",
    "openai-chat": "'tool_calls' must be followed by tool messages responding to each 'tool_call_id'",
    "openai-responses": "No tool output found for function call",
}


def refusal(api, model, request):
    """Why the request is refused, or None."""
    seen = list(events(api, request))
    if not seen:
        return "at least one message is required"
    waiting, answering = [], False
    for kind, id, _ in seen:
        if kind == "result":
            if id not in waiting and not (api == "gemini" and waiting):
                return "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'"
            waiting.remove(id if id in waiting else waiting[0])
        elif waiting and api != "openai-responses":
            beside_results = api in ("gemini", "bedrock") and kind == "user" and "claude" not in model
            if not beside_results and (answering or kind not in ("call", "assistant")):
                return UNANSWERED[api]
        answering = kind == "result"
        waiting += [id] if kind == "call" else []
    if waiting:
        return UNANSWERED[api]
    calls = [(id, detail) for kind, id, detail in seen if kind == "call"]
    if "claude" in model and api != "gemini":
        if not all(re.fullmatch(r"[\w-]+", id, re.ASCII) for id, _ in calls):
            return "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
        if len({id for id, _ in calls}) < len(calls):
            return "`tool_use` ids must be unique"
        if re.search("4[-.]6|fable", model) and seen[-1][0] == "assistant" and seen[-1][2].get("text"):
            return "This model does not support assistant message prefill"
    if "claude" in model and api in ("anthropic", "bedrock"):
        if any(detail.get("text") == "" for _, _, detail in seen[:-1]):
            return "text content blocks must be non-empty"
        if any(detail.get("type") == "thinking" and not detail["signature"] for _, _, detail in seen):
            return "Invalid `signature` in `thinking` block"
        if not all(isinstance(detail["input"], dict) for _, detail in calls):
            return "tool_use.input: Input should be a valid dictionary"
    if "stral" in model and api == "openai-chat":
        if not all(re.fullmatch("[A-Za-z0-9]{9}", id) for id, _ in calls):
            return "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9"
        if any(a[0] == "result" and b[0] == "user" for a, b in itertools.pairwise(seen)):
            return "Unexpected role 'user' after role 'tool'"
    if api == "gemini" and seen[0][0] == "call":
        return "function call turn comes immediately after a user turn or after a function response turn"
    try:
        json.dumps(request, ensure_ascii=False, default=repr).encode()
    except UnicodeEncodeError:
        return "no low surrogate in string"
    return None
