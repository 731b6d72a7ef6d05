"""Settings as each format spells them, written from the vendors' types and not from our tables."""

import json

from transcript_hygiene import Target

CLAUDE = Target("anthropic", "claude-opus-4-6", "anthropic")
CONVERSE = Target("bedrock", "us.anthropic.claude-opus-4-6-v1", "bedrock")
GEMINI = Target("google", "gemini-3-pro-preview", "gemini")
GPT_4 = Target("openai", "gpt-4.1", "openai-chat")
GPT_5 = Target("openai", "gpt-5.2", "openai-responses")
MISTRAL = Target("mistral", "mistral-medium-latest", "openai-chat")
TARGETS = [
    *(CLAUDE, CONVERSE, GEMINI, GPT_4, GPT_5, MISTRAL),
    Target("anthropic", "claude-sonnet-4-0", "anthropic"),
    Target("anthropic", "claude-fable-5-1", "anthropic"),
    Target("bedrock", "us.meta.llama4-maverick-17b-instruct-v1:0", "bedrock"),
    Target("google", "gemini-2.5-pro", "gemini"),
    Target("openai", "gpt-5.6-sol", "openai-chat"),
    Target("deepseek", "deepseek-v4-pro", "openai-chat"),
    Target("acme", "acme-1", "openai-responses"),
]
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
LOOSE = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}


def function(name, **more):
    return {"type": "function", "function": {"name": name, "parameters": SCHEMA, **more}}


def leaves(value, path=()):
    if not (isinstance(value, (dict, list)) and (value or not path)):
        yield path, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, (*path, key))


MARKER = {"type": "ephemeral"}
COMMON = {"temperature": [0, 0.5, 1.7], "top_p": [0.5, 1], "stream": [False, True], "new_key": [0, {"a": False}]}
OPENAI = {
    **COMMON,
    "store": [False, True],
    "parallel_tool_calls": [False, True],
    "user": ["u"],
    "prompt_cache_key": ["k"],
}
THINKING = [
    {"type": "enabled", "budget_tokens": 2000},
    {"type": "adaptive", "display": "summarized"},
    {"type": "disabled"},
]
# fmt: off
ASKED = {
    "anthropic": {
        **COMMON, "max_tokens": [5, 4000, 200_000], "top_k": [0, 5], "stop_sequences": [["a"], [" ", *"abcdef"]],
        "system": ["s", [{"type": "text", "text": "s", "cache_control": {**MARKER, "ttl": "1h"}}]],
        "cache_control": [MARKER], "thinking": THINKING, "metadata": [{"user_id": "u"}],
        "output_config": [{"effort": "max"}, {"format": {"type": "json_schema", "schema": SCHEMA}}],
        "tools": [[{"name": "look", "description": "d", "input_schema": SCHEMA, "strict": True},
                   {"name": "list", "input_schema": LOOSE, "cache_control": {**MARKER, "ttl": "1h"},
                    "defer_loading": False},
                   {"type": "web_search_20250305", "name": "web"}]],
        "tool_choice": [{"type": "any", "disable_parallel_tool_use": True}, {"type": "none"},
                        {"type": "tool", "name": "look"}, {"type": "tool", "name": "web"},
                        {"type": "auto", "disable_parallel_tool_use": False}],
    },
    "bedrock": {
        "inferenceConfig": [{"maxTokens": 3000, "temperature": 0, "topP": 0.5, "stopSequences": ["a"]}],
        "system": [[{"text": "s"}, {"cachePoint": {"type": "default"}}]],
        "additionalModelRequestFields": [{"top_k": 4, "new_key": 0}, *[{"thinking": each} for each in THINKING]],
        "outputConfig": [{"effort": "low", "textFormat": {"type": "json_schema", "structure": {
            "jsonSchema": {"name": "a", "schema": json.dumps(LOOSE)}}}}],
        "toolConfig": [{"tools": [{"toolSpec": {"name": "look", "inputSchema": {"json": SCHEMA}, "strict": True}},
                                  {"cachePoint": {"type": "default"}}, {"systemTool": {"name": "web"}}],
                        "toolChoice": choice} for choice in ({"any": {}}, {"tool": {"name": "look"}})],
        "requestMetadata": [{"a": "b"}],
    },
    "gemini": {
        "systemInstruction": [{"parts": [{"text": "s"}]}],
        "generationConfig": [
            {"temperature": 0, "topP": 0.5, "top_k": 3, "seed": 0, "stopSequences": ["a"], "maxOutputTokens": 3000},
            {"responseMimeType": "application/json", "presencePenalty": 0, "candidateCount": 2},
            {"responseMimeType": "application/json", "responseJsonSchema": LOOSE, "newKey": False},
            *[{"temperature": 0.5, "thinkingConfig": {"includeThoughts": shown, **how}} for shown in (False, True)
              for how in ({"thinkingBudget": 0}, {"thinkingBudget": -1}, {"thinkingBudget": 9},
                          {"thinkingLevel": "LOW"})],
        ],
        "tools": [[{"googleSearch": {}},
                   {"functionDeclarations": [{"name": "look", "parameters": {"type": "OBJECT"}}, {"name": "a.b"}]}]],
        "toolConfig": [{"functionCallingConfig": each} for each in (
            {"mode": "NONE"}, {"mode": "VALIDATED"}, {"mode": "ANY", "allowedFunctionNames": ["look"]})],
        "safetySettings": [[{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}]],
    },
    "openai-chat": {
        **OPENAI, "max_tokens": [5, 200_000], "max_completion_tokens": [3000], "stop": ["a", [*"abcdef"]], "seed": [0],
        "top_k": [5], "frequency_penalty": [0, 0.5], "reasoning_effort": ["none", "minimal", "xhigh"], "n": [2],
        "response_format": [{"type": "json_object"}, {"type": "text"},
                            {"type": "json_schema", "json_schema": {"name": "a", "schema": LOOSE, "strict": True}}],
        "tools": [[function("look", strict=True), function("list", strict=False), function("erase", description="d")]],
        "tool_choice": ["none", "required", {"type": "function", "function": {"name": "look"}}],
    },
    "openai-responses": {
        **OPENAI, "max_output_tokens": [16, 200_000], "instructions": ["s"], "truncation": ["auto"],
        "reasoning": [{"effort": "none"}, {"effort": "high", "summary": "auto"}, {"summary": "detailed"}],
        "text": [{"verbosity": "low"}, {"format": {"type": "json_schema", "name": "a", "schema": SCHEMA}}],
        "tools": [[{"type": "function", "name": "look", "parameters": LOOSE, "strict": True}, {"type": "web_search"},
                   {"type": "custom", "name": "sh",
                    "format": {"type": "grammar", "syntax": "regex", "definition": "a"}}]],
        "tool_choice": ["auto", {"type": "web_search"}, {"type": "custom", "name": "sh"},
                        {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "look"}]}],
    },
}
# fmt: on
