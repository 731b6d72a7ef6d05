"""One rich reply in each format: the response, and the events that stream it."""

import json

ARGUMENTS = {"city": "Zürich", "days": [1, 2]}
TEXT = json.dumps(ARGUMENTS)
HALVES = (TEXT[:12], TEXT[12:])


def claude_block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *[{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas],
        {"type": "content_block_stop", "index": index},
    ]


def claude_json(*pieces):
    return [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]


def claude_events(blocks, stop):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 4, "output_tokens": 1}
    return [
        {"type": "message_start", "message": {**CLAUDE, "content": [], "stop_reason": None, "usage": usage}},
        {"type": "ping"},
        *blocks,
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]


CITATION = {"type": "web_search_result_location", "url": "u", "title": "t", "cited_text": "c", "encrypted_index": "e"}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
USE = {"type": "tool_use", "id": "toolu_1", "name": "look", "input": ARGUMENTS}
CLAUDE = {
    "id": "msg_1", "type": "message", "role": "assistant", "model": "claude-opus-4-6", "stop_reason": "tool_use",
    "usage": {"input_tokens": 10, "cache_read_input_tokens": 4, "output_tokens": 7},
    "content": [
        {"type": "thinking", "thinking": "Hm, so.", "signature": "c2ln"}, {"type": "redacted_thinking", "data": "eA=="},
        SEARCH, FOUND, {"type": "text", "text": "Hello", "citations": [CITATION]}, USE,
    ],
}  # fmt: skip
CLAUDE_EVENTS = claude_events(
    [
        *claude_block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "Hm, "},
            {"type": "thinking_delta", "thinking": "so."},
            {"type": "signature_delta", "signature": "c2ln"},
        ),
        *claude_block(1, CLAUDE["content"][1]),
        *claude_block(2, {**SEARCH, "input": {}}, *claude_json("", '{"query"', ': "q"}')),
        *claude_block(3, FOUND),
        *claude_block(
            4,
            {"type": "text", "text": ""},
            {"type": "citations_delta", "citation": CITATION},
            {"type": "text_delta", "text": "Hel"},
            {"type": "text_delta", "text": "lo"},
        ),
        *claude_block(5, {**USE, "input": {}}, *claude_json(*HALVES)),
    ],
    "tool_use",
)


def chat_chunk(delta, end=None, **more):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": end}]
    return {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4.1", "choices": choices, **more}


def chat_call(arguments, name=None, **more):
    return {"tool_calls": [{"function": {"arguments": arguments, **({"name": name} if name else {})}, **more}]}


def chat_reply(end, **message):
    choice = {"index": 0, "finish_reason": end, "message": {"role": "assistant", **message}}
    return {**chat_chunk(None), "object": "chat.completion", "choices": [choice], "usage": CHAT_USAGE}


CHAT_USAGE = {"prompt_tokens": 10, "completion_tokens": 7, "total_tokens": 17}
CHAT_CALL = chat_call(TEXT, "look", id="call_1", type="function")
CHAT = chat_reply("tool_calls", content="Hello", reasoning_content="Hm, so.", **CHAT_CALL)
CHAT_EVENTS = [
    chat_chunk({"role": "assistant", "content": "", "reasoning_content": "Hm, "}),
    chat_chunk({"reasoning_content": "so."}),
    chat_chunk({"content": "Hel"}),
    chat_chunk({"content": "lo"}),
    chat_chunk(chat_call("", "look", id="call_1", type="function", index=0)),
    *[chat_chunk(chat_call(half, index=0)) for half in HALVES],
    chat_chunk({}, "tool_calls"),
    chat_chunk(None, usage=CHAT_USAGE),
]


def thought(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


MISTRAL = chat_reply("tool_calls", content=[thought("Hm, so."), {"type": "text", "text": "Hello"}], **CHAT_CALL)
MISTRAL_EVENTS = [
    chat_chunk({"role": "assistant", "content": ""}),
    chat_chunk({"content": [thought("Hm, ")]}),
    chat_chunk({"content": [thought("so."), {"type": "text", "text": "Hel"}]}),
    chat_chunk({"content": "lo"}),
    chat_chunk(CHAT_CALL, "tool_calls", usage=CHAT_USAGE),
]

REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
PART = {"type": "output_text", "text": "Hello", "annotations": []}
SAID = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [PART]}
CALLED = {
    "type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "look", "arguments": TEXT,
    "status": "completed",
}  # fmt: skip
RESPONSE = {
    "id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5.2", "status": "completed",
    "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": [REASONING, SAID, CALLED],
    "usage": {"input_tokens": 10, "output_tokens": 7, "total_tokens": 17},
}  # fmt: skip
IN_TEXT = {"output_index": 1, "content_index": 0, "item_id": "msg_1"}
RESPONSE_EVENTS = [
    {"type": f"response.{kind}", "sequence_number": number, **fields}
    for number, (kind, fields) in enumerate(
        [
            ("created", {"response": {**RESPONSE, "status": "in_progress", "output": [], "usage": None}}),
            ("output_item.added", {"output_index": 0, "item": REASONING}),
            ("output_item.done", {"output_index": 0, "item": REASONING}),
            ("output_item.added", {"output_index": 1, "item": {**SAID, "status": "in_progress", "content": []}}),
            ("content_part.added", {**IN_TEXT, "part": {**PART, "text": ""}}),
            *[("output_text.delta", {**IN_TEXT, "delta": text, "logprobs": []}) for text in ("Hel", "lo")],
            ("output_item.done", {"output_index": 1, "item": SAID}),
            ("output_item.added", {"output_index": 2, "item": {**CALLED, "arguments": "", "status": "in_progress"}}),
            *[("function_call_arguments.delta", {"output_index": 2, "item_id": "fc_1", "delta": h}) for h in HALVES],
            ("output_item.done", {"output_index": 2, "item": CALLED}),
            ("completed", {"response": RESPONSE}),
        ]
    )
]


def gemini_chunk(*parts, end=None):
    candidate = {"content": {"role": "model", "parts": list(parts)}, **({"finishReason": end} if end else {})}
    usage = {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 7}} if end else {}
    return {"candidates": [candidate], "modelVersion": "gemini-2.5-flash", "responseId": "r1", **usage}


def gemini_arguments(*pieces):
    return gemini_chunk({"functionCall": {"partialArgs": list(pieces), "willContinue": True}})


GEMINI = gemini_chunk(
    {"text": "Hm, so.", "thought": True},
    {"text": "Hello", "thoughtSignature": "dGV4"},
    {"functionCall": {"id": "call_1", "name": "look", "args": ARGUMENTS}, "thoughtSignature": "c2ln"},
    end="STOP",
)
GEMINI_EVENTS = [
    gemini_chunk({"text": "Hm, ", "thought": True}),
    gemini_chunk({"text": "so.", "thought": True}, {"text": "Hel"}),
    gemini_chunk({"text": "lo"}, {"text": "", "thoughtSignature": "dGV4"}),
    gemini_chunk({"functionCall": {"id": "call_1", "name": "look", "willContinue": True}, "thoughtSignature": "c2ln"}),
    gemini_arguments({"jsonPath": "$.city", "stringValue": "Zü", "willContinue": True}),
    gemini_arguments({"jsonPath": "$.city", "stringValue": "rich"}, {"jsonPath": "$.days[0]", "numberValue": 1}),
    gemini_arguments({"jsonPath": "$['days'][1]", "numberValue": 2}),
    gemini_chunk({"functionCall": {}}),
    gemini_chunk({"text": ""}, end="STOP"),
]


def converse_block(index, *deltas, start=None):
    return [
        *([{"contentBlockStart": {"contentBlockIndex": index, "start": start}}] if start else []),
        *[{"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}} for delta in deltas],
        {"contentBlockStop": {"contentBlockIndex": index}},
    ]


SOURCE = {"title": "t", "sourceContent": [{"text": "c"}]}
CONVERSE_CONTENT = [
    {"reasoningContent": {"reasoningText": {"text": "Hm, so.", "signature": "c2ln"}}},
    {"reasoningContent": {"redactedContent": "eHk="}},
    {"text": "Hel"},
    {"citationsContent": {"content": [{"text": "lo"}], "citations": [SOURCE]}},
    {"toolUse": {"toolUseId": "call_1", "name": "look", "input": ARGUMENTS}},
]
CONVERSE = {
    "output": {"message": {"role": "assistant", "content": CONVERSE_CONTENT}},
    "stopReason": "tool_use",
    "usage": {"inputTokens": 10, "outputTokens": 7, "totalTokens": 17},
}
CONVERSE_EVENTS = [
    {"messageStart": {"role": "assistant"}},
    *converse_block(0, *[{"reasoningContent": d} for d in ({"text": "Hm, "}, {"text": "so."}, {"signature": "c2ln"})]),
    *converse_block(1, *[{"reasoningContent": {"redactedContent": piece}} for piece in ("eA==", "eQ==")]),
    *converse_block(2, {"text": "He"}, {"text": "l"}),
    *converse_block(3, {"text": "lo"}, {"citation": SOURCE}),
    *converse_block(
        4,
        *[{"toolUse": {"input": half}} for half in HALVES],
        start={"toolUse": {"toolUseId": "call_1", "name": "look"}},
    ),
    {"messageStop": {"stopReason": "tool_use"}},
    {"metadata": {"usage": CONVERSE["usage"], "metrics": {"latencyMs": 1}}},
]

# By the names of `clients.HOSTS`.
SAMPLES = {
    "anthropic": (CLAUDE, CLAUDE_EVENTS),
    "chat": (CHAT, CHAT_EVENTS),
    "mistral": (MISTRAL, MISTRAL_EVENTS),
    "responses": (RESPONSE, RESPONSE_EVENTS),
    "google": (GEMINI, GEMINI_EVENTS),
    "boto3": (CONVERSE, CONVERSE_EVENTS),
}
