"""Valid requests and logs, and a strategy that puts any JSON anywhere in them."""

import copy

from histories import FORMATS, assistant, body, call, result, user
from hypothesis import strategies as st

WORDS = [
    "type",
    "role",
    "content",
    "text",
    "user",
    "assistant",
    "system",
    "tool",
    "model",
    "parts",
    "id",
    "name",
    "input",
    "output",
    "arguments",
    "function",
    "tool_calls",
    "tool_use",
    "tool_result",
    "thinking",
    "redacted_thinking",
    "signature",
    "image",
    "document",
    "source",
    "data",
    "url",
    "toolUse",
    "toolResult",
    "json",
    "cachePoint",
    "cache_control",
    "reasoningContent",
    "functionCall",
    "functionResponse",
    "thoughtSignature",
    "inlineData",
    "reasoning",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "message",
    "item_reference",
    "compaction",
    "compaction_trigger",
    "toolCall",
    "custom",
    "compactionSummary",
    "bashExecution",
    "native",
    "media",
    "block",
    "format",
    "provenance",
    "details",
    "usage",
    "status",
    "running",
    "prefix",
    "server_tool_use",
    "tool_reference",
    "image_url",
    "file",
    "input_audio",
    "reasoning_details",
    "keptMessages",
    "anthropic",
    "openai-chat",
    "openai-responses",
    "gemini",
    "bedrock",
    "resumable",
    "mimeType",
    "thinkingSignature",
    "textSignature",
    "stopReason",
    "error",
    "extra_content",
]
words = st.sampled_from(WORDS)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | words | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)
TALK = [
    ("system", [("text", "rules")]),
    ("user", [("text", "look"), ("image",)]),
    assistant(("think", "hm", "c2ln"), "on it", call("call00001")),
    result("call00001", with_image=True),
    assistant("done"),
    user("thanks"),
]
SETTINGS = {
    "anthropic": {
        "system": [{"type": "text", "text": "s"}],
        "tools": [{"name": "look", "input_schema": {}}],
        "tool_choice": {"type": "any"},
        "thinking": {"type": "enabled"},
    },
    "bedrock": {
        "system": [{"text": "s"}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "look"}}], "toolChoice": {"any": {}}},
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "s"}]},
        "tools": [{"functionDeclarations": [{"name": "look"}]}],
    },
    "openai-chat": {"tools": [{"type": "function", "function": {"name": "look"}}], "tool_choice": "auto"},
    "openai-responses": {"instructions": "s", "tools": [{"type": "function", "name": "look"}], "store": False},
    "openclaw": {"systemPrompt": "s", "tools": [{"name": "look", "parameters": {}}]},
}


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@st.composite
def mangled(draw, value):
    value = copy.deepcopy(value)
    for _ in range(draw(st.integers(1, 4))):
        places = list(containers(value))
        holder = places[draw(st.integers(0, len(places) - 1))]
        if isinstance(holder, list):
            at = draw(st.integers(0, len(holder)))
            holder[at : at + draw(st.booleans())] = [draw(values)]
        else:
            holder[draw(st.sampled_from(list(holder)) | words if holder else words)] = draw(values)
    return value


requests = st.sampled_from(FORMATS).flatmap(lambda f: st.tuples(st.just(f), mangled(body(f, TALK, **SETTINGS[f]))))


LOG = [
    {"type": "session", "version": 3, "id": "s"},
    *(
        {"type": "message", "id": f"e{n}", "parentId": f"e{n - 1}" if n else None, "message": m}
        for n, m in enumerate(body("openclaw", TALK)["messages"])
    ),
    {
        "type": "compaction",
        "id": "c",
        "parentId": "e5",
        "summary": "s",
        "firstKeptEntryId": "e2",
        "timestamp": "2026-01-01T00:00:00Z",
    },
    {"type": "leaf", "id": "l", "parentId": "c", "targetId": "c"},
]
