"""One history in each wire format that uses every kind of block and field, each with a value of its own."""

import base64

from histories import PNG, URL

PDF = base64.b64encode(b"%PDF-1.4 a file").decode()
WAV = base64.b64encode(b"RIFF a sound").decode()
MARK = {"cache_control": {"type": "ephemeral"}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def message(role, *content, **more):
    return {"role": role, "content": list(content), **more}


ANTHROPIC = [
    message(
        "user",
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF},
         "title": "pdf-title", "context": "pdf-context", "citations": {"enabled": True}},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "plain-words"},
         "title": "plain-title", "context": "plain-context"},
        {"type": "document", "source": {"type": "content", "content": [text("chunk-words")]},
         "title": "chunk-title", "context": "chunk-context"},
        {"type": "document", "source": {"type": "file", "file_id": "file_one"}, "title": "file-title"},
        {"type": "search_result", "source": "found-source", "title": "found-title", "content": [text("found-words")]},
        text("first-prompt", **MARK),
    ),
    message(
        "assistant",
        {"type": "thinking", "thinking": "a-thought", "signature": "c2lnbmVk"},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "search-query"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [
            {"type": "web_search_result", "url": "search-url", "title": "search-output", "encrypted_content": "SEALED"},
        ]},
        {"type": "server_tool_use", "id": "srvtoolu_2", "name": "web_fetch", "input": {"url": "fetch-url"}},
        {"type": "web_fetch_tool_result", "tool_use_id": "srvtoolu_2", "content": {
            "type": "web_fetch_result", "url": "fetch-url",
            "content": {"type": "document", "source": {"type": "text", "data": "fetch-output"}},
        }},
        {"type": "server_tool_use", "id": "srvtoolu_3", "name": "bash_code_execution", "input": {"command": "ls-it"}},
        {"type": "bash_code_execution_tool_result", "tool_use_id": "srvtoolu_3", "content": {
            "type": "bash_code_execution_result", "stdout": "bash-output", "stderr": "", "return_code": 0,
        }},
        {"type": "mcp_tool_use", "id": "mcptoolu_1", "name": "ask", "server_name": "wiki", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "mcptoolu_1", "is_error": True, "content": [text("mcp-output")]},
        text("It is "),
        text("four", citations=[{"type": "char_location", "cited_text": "cited-words", "document_title": None}]),
        text(" "),
        text("point six", citations=[{"type": "char_location", "cited_text": "more-cited-words"}]),
        text(", I read."),
        {"type": "tool_use", "id": "toolu_1", "name": "screenshot", "toolset_name": "computer", "input": {"n": 41}},
    ),
    message(
        "user",
        {"type": "tool_result", "tool_use_id": "toolu_1", "toolset_name": "computer", **MARK, "content": [
            text("shot-words"), {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        ]},
        text("last-prompt"),
    ),
]  # fmt: skip

BEDROCK = [
    message(
        "user",
        {"document": {"format": "pdf", "name": "pdf-title", "context": "pdf-context", "citations": {"enabled": True},
                      "source": {"bytes": base64.b64decode(PDF)}}},
        {"document": {"format": "pdf", "name": "far-title",
                      "source": {"s3Location": {"uri": "s3://far/a.pdf", "bucketOwner": "111122223333"}}}},
        {"searchResult": {"source": "found-source", "title": "found-title", "content": [{"text": "found-words"}]}},
        {"guardContent": {"text": {"text": "guarded-words", "qualifiers": ["query"]}}},
        {"text": "first-prompt"},
        {"cachePoint": {"type": "default"}},
    ),
    message(
        "assistant",
        {"toolUse": {"toolUseId": "s1", "name": "nova_grounding", "type": "server_tool_use",
                     "input": {"q": "a-query"}}},
        {"toolResult": {"toolUseId": "s1", "type": "nova_grounding_result", "content": [{"text": "search-output"}]}},
        {"text": "It is "},
        {"citationsContent": {"content": [{"text": "four point six"}], "citations": [{"title": "cited-title"}]}},
        {"text": ", I read."},
        {"toolUse": {"toolUseId": "t1", "name": "look", "input": {"n": 41}}},
    ),
    message("user", {"toolResult": {"toolUseId": "t1", "status": "error",
                                    "content": [{"json": {"why": "json-words"}}]}}),
]  # fmt: skip

GEMINI = [
    {"role": "user", "parts": [
        {"inlineData": {"mimeType": "application/pdf", "data": PDF, "displayName": "pdf-title"}},
        {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://far/a.mp4"}, "videoMetadata": {"startOffset": "17s"}},
        {"inline_data": {"mime_type": "image/png", "data": PNG}, "media_resolution": {"level": "MEDIA_RESOLUTION_LOW"}},
        {"text": "first-prompt"},
    ]},
    {"role": "model", "parts": [
        {"executableCode": {"language": "PYTHON", "code": "print-it"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "code-output"}},
        {"toolCall": {"id": "s1", "toolType": "GOOGLE_SEARCH_WEB", "args": {"q": "search-query"}}},
        {"toolResponse": {"id": "s1", "toolType": "GOOGLE_SEARCH_WEB", "response": {"found": "search-output"}}},
        {"text": "It is four point six"},
        {"text": ", I read.", "thoughtSignature": "dGV4dA=="},
        {"functionCall": {"name": "look", "args": {"n": 41}}, "thoughtSignature": "Y2FsbA=="},
    ]},
    {"role": "user", "parts": [{"function_response": {
        "name": "look", "response": {"why": "json-words"}, "scheduling": "SILENT",
        "parts": [{"file_data": {"mime_type": "audio/wav", "file_uri": "gs://far/a.wav"}}],
    }}]},
]  # fmt: skip

CHAT = [
    {"role": "system", "name": "the-boss", "content": "the-rules"},
    message(
        "user",
        {"type": "file", "file": {"filename": "pdf-title", "file_data": f"data:application/pdf;base64,{PDF}"}},
        {"type": "file", "file": {"file_id": "file-one"}},
        {"type": "image_url", "image_url": {"url": URL, "detail": "high"}},
        text("first-prompt", **MARK),
        name="the-speaker",
    ),
    {"role": "assistant", "content": None, "refusal": "a-refusal", "annotations": [{"url": "cited-url"}]},
    {"role": "user", "content": "second-prompt"},
    {"role": "assistant", "name": "the-agent", "content": "It is four point six, I read.", "tool_calls": [
        {"id": "call_1", "type": "function", "function": {"name": "look", "arguments": '{"n":41}'}},
    ]},
    {"role": "tool", "tool_call_id": "call_1", "content": [text("tool-words")]},
]  # fmt: skip

RESPONSES = [
    message(
        "user",
        {"type": "input_file", "filename": "pdf-title", "file_data": f"data:application/pdf;base64,{PDF}"},
        {"type": "input_file", "file_id": "file-one"},
        {"type": "input_image", "image_url": URL, "detail": "original"},
        {"type": "input_text", "text": "first-prompt"},
    ),
    {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "a-query"}},
    {"type": "file_search_call", "id": "fs_1", "status": "completed", "queries": ["file-query"],
     "results": [{"filename": "found-title", "text": "search-output"}]},
    {"type": "code_interpreter_call", "id": "ci_1", "status": "completed", "container_id": "cntr_1", "code": "print-it",
     "outputs": [{"type": "logs", "logs": "code-output"}]},
    {"type": "mcp_call", "id": "mcp_1", "name": "ask", "server_label": "wiki", "arguments": "{}",
     "error": "mcp-output"},
    {"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": PNG},
    {"type": "shell_call", "call_id": "call_s", "action": {"commands": ["ls-it"]}},
    {"type": "shell_call_output", "call_id": "call_s", "output": [{"stdout": "shell-output", "stderr": ""}]},
    {"type": "local_shell_call", "id": "lsh_1", "call_id": "call_l", "action": {"command": ["pwd-it"]}},
    {"type": "local_shell_call_output", "id": "call_l", "output": "local-output"},
    {"type": "apply_patch_call", "call_id": "call_p", "operation": {"type": "delete_file", "path": "a-path"}},
    {"type": "apply_patch_call_output", "call_id": "call_p", "status": "failed", "output": "patch-output"},
    {"type": "computer_call", "id": "cu_1", "call_id": "call_c", "action": {"type": "screenshot"}},
    {"type": "computer_call_output", "call_id": "call_c", "output": {"type": "computer_screenshot", "image_url": URL}},
    message(
        "assistant",
        {"type": "output_text", "text": "It is four point six, I read.", "annotations": [{"url": "cited-url"}]},
        type="message", id="msg_1", status="completed", phase="commentary",
    ),
    {"type": "function_call", "call_id": "call_1", "name": "look", "namespace": "a-space", "arguments": '{"n":41}'},
    {"type": "function_call_output", "call_id": "call_1", "output": "tool-words"},
]  # fmt: skip

RICH = {
    "anthropic": ANTHROPIC,
    "bedrock": BEDROCK,
    "gemini": GEMINI,
    "openai-chat": CHAT,
    "openai-responses": RESPONSES,
}
