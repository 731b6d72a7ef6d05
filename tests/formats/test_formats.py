"""Detection, conversion, and what people pass."""

import base64
import io
import itertools
import json
import subprocess
import sys

import anthropic
import openai
import pytest
from clients import aws, google, keyed
from google.genai import types
from histories import CLAUDE, FORMATS, PNG, assistant, body, build, call, key_of, result, user
from openai.types.chat import ChatCompletionMessage
from server import CLAUDE_REPLY

from transcript_hygiene import InputError, Target, TargetError, check, repair

TARGETS = {
    "anthropic": Target("anthropic", "claude-opus-4-6", "anthropic"),
    "bedrock": Target("bedrock", "us.anthropic.claude-opus-4-6-v1", "bedrock"),
    "gemini": Target("google", "gemini-2.5-pro", "gemini"),
    "openai-chat": Target("openai", "gpt-4.1", "openai-chat"),
    "openai-responses": Target("openai", "gpt-5.2", "openai-responses"),
}
TALK = [
    ("user", [("text", "look"), ("image",)]),
    assistant("on it", call("c1")),
    result("c1"),
    assistant("done"),
    user("ok"),
]
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}}
FULL = body(
    "anthropic",
    TALK,
    model="claude-opus-4-6",
    max_tokens=99,
    system="Be brief.",
    tools=[{"name": "look", "description": "Looks.", "input_schema": {"type": "object", "properties": {}}}],
    tool_choice={"type": "tool", "name": "look"},
)
FULL["messages"][-1]["content"].append({**PDF, "title": "report"})


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(TARGETS, 2)))
def test_a_request_survives_a_trip_through_any_two_formats(first, second):
    request = FULL
    for format in (first, second, "anthropic"):
        request = repair(request, TARGETS[format]).request
    last = request["messages"][-1]["content"]
    document = last.pop()
    assert document["source"] == PDF["source"]
    assert "report" in (last.pop()["text"] if "gemini" in (first, second) else document["title"])
    assert request == {**FULL, "messages": build("anthropic", TALK)}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("shape", [build, body])
def test_the_format_is_detected(format, shape):
    history = shape(format, TALK)
    assert repair(history, CLAUDE).request == repair(history, CLAUDE, source=format).request


@pytest.mark.parametrize(
    ("target", "key"),
    [
        (CLAUDE, "messages"),
        ("openai/gpt-5.2", "input"),
        ("openai/gpt-4o", "messages"),
        ("gemini/gemini-3-pro", "contents"),
    ],
)
def test_a_tie_goes_to_the_targets_format(target, key):
    assert list(repair([{"role": "user", "content": "hi"}], target).request) == [key]


def test_the_model_comes_from_the_body_or_replaces_its():
    request = body("openai-chat", [user("a"), assistant("b")], model="anthropic/claude-opus-4.6")
    assert [change.rule for change in check(request, "openrouter")] == ["prefill-unsupported"]
    assert repair(request, "openai/gpt-4.1").request["model"] == "gpt-4.1"


def test_what_conversion_cannot_carry_is_a_change():
    block = {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}
    request = {
        "messages": [{"role": "user", "content": [block, {"type": "future"}]}],
        "container": "c",
        "system": "s",
        "tools": [{"type": "web_search_20250305", "name": "w"}],
    }
    assert [change.where for change in check(request, TARGETS["gemini"])] == [
        "container",
        "tools.0",
        "messages.0.content.0.cache_control",
        "messages.0.content.1",
    ]


def test_a_tool_is_renamed_in_its_declaration_and_its_calls_alike():
    tools = [{"functionDeclarations": [{"name": "mcp.look"}]}]
    request = repair(body("gemini", [user("a"), assistant(call("c", "mcp.look"))], tools=tools), CLAUDE).request
    assert request["tools"][0]["name"] == request["messages"][1]["content"][0]["name"] == "mcp_look"


@pytest.mark.parametrize("format", TARGETS)
def test_an_image_by_link_is_carried_or_named(format):
    link = {"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}
    assert "example.org/a.png" in json.dumps(repair([{"role": "user", "content": [link]}], TARGETS[format]).request)


def test_an_edited_message_keeps_its_unknown_keys_and_blocks():
    request = body("anthropic", [user("a"), assistant(call("a.b")), result("a.b")])
    reply = request["messages"][1]
    reply["x"], reply["content"][0]["caller"] = 1, {"type": "direct"}
    reply["content"].insert(0, {"type": "future"})
    assert repair(request, CLAUDE).messages[1] == {
        **reply,
        "content": [{"type": "future"}, {**reply["content"][1], "id": "ab"}],
    }


def test_sdk_objects_tuples_generators_and_bytes():
    use = anthropic.types.ToolUseBlock(type="tool_use", id="c1", name="look", input={"none": None})
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": io.BytesIO(base64.b64decode(PNG))},
    }
    history = [
        {"role": "user", "content": (image,)},
        {"role": "assistant", "content": [use]},
        *build("anthropic", [result("c1")]),
    ]
    assert repair(history, CLAUDE).messages is history
    assert repair(iter(history), CLAUDE).messages[1]["content"][0]["input"] == {"none": None}
    assert PNG in json.dumps(repair(history, "openai/gpt-4.1").messages)
    chat = build("openai-chat", TALK)
    mixed = [chat[0], ChatCompletionMessage(**chat[1]), *chat[2:]]
    assert (
        repair(mixed, CLAUDE).request
        == repair(chat, CLAUDE).request
        == repair(json.dumps(chat).encode(), CLAUDE).request
    )


def test_a_whole_anthropic_response_in_the_list_is_cut_to_a_message():
    reply = anthropic.types.Message(**CLAUDE_REPLY)
    assert (
        repair([*build("anthropic", [user("a")]), reply, *build("anthropic", [user("b")])], CLAUDE).messages[1]
        == build("anthropic", [assistant("ok")])[0]
    )


def test_gemini_objects_dumps_and_key_styles_give_one_result():
    clean = build("gemini", TALK)
    objects = [types.Content.model_validate_json(json.dumps(content)) for content in clean]
    dumps = [content.model_dump(mode="json") for content in objects]
    for history in (objects, dumps, [*clean[:-1], "ok"]):
        assert check(history, TARGETS["gemini"]) == []
        assert repair(history, CLAUDE).request == repair(clean, CLAUDE).request


def test_chat_dumps_full_of_nulls_give_the_same_result():
    clean = build("openai-chat", TALK)
    dumps = [ChatCompletionMessage(**m).model_dump() if m["role"] == "assistant" else m for m in clean]
    assert check(dumps, "openai/gpt-4.1") == []
    assert repair(dumps, CLAUDE).request == repair(clean, CLAUDE).request


def test_a_path_or_url_in_a_history_is_never_opened(tmp_path):
    (tmp_path / "secret.png").write_bytes(base64.b64decode(PNG))
    sources = [
        {"type": "base64", "media_type": "image/png", "data": tmp_path / "secret.png"},
        {"type": "url", "url": f"file://{tmp_path}/secret.png"},
    ]
    history = [{"role": "user", "content": [{"type": "image", "source": source} for source in sources]}]
    assert check(history, CLAUDE) == []
    assert json.dumps(repair(history, TARGETS["bedrock"]).messages).count("left out") == 2


@pytest.mark.parametrize("format", TARGETS)
def test_the_output_can_be_passed_to_the_vendors_sdk(provider, format):
    send = {
        "anthropic": lambda: keyed(anthropic.Anthropic)(provider.url).messages.create,
        "bedrock": lambda: aws(provider.url).converse,
        "gemini": lambda: client.models.generate_content,
        "openai-chat": lambda: keyed(openai.OpenAI)(provider.url).chat.completions.create,
        "openai-responses": lambda: keyed(openai.OpenAI)(provider.url).responses.create,
    }
    client = google(provider.url)
    send[format]()(**repair(FULL, TARGETS[format]).sdk_arguments)
    [seen] = provider.seen
    assert seen.status == 200 and len(seen.body[key_of(format)]) >= len(TALK)
    assert PNG in seen.raw.decode().replace("-", "+").replace("_", "/") and b"Be brief." in seen.raw


def test_unknown_names_are_errors_that_list_the_known_ones():
    history = build("openai-chat", TALK)
    with pytest.raises(TargetError, match="anthropic, vertex"):
        repair(history, "acme/m")
    with pytest.raises(TargetError, match="openai-chat"):
        repair(history, CLAUDE, source="xml")
    with pytest.raises(InputError, match="LangChain"):
        repair([{"type": "human", "content": "hi"}], CLAUDE)
    assert check(history, Target("acme", "m", "openai-chat")) == []


def test_importing_loads_no_image_library_sdk_or_cli():
    program = "import sys, transcript_hygiene as t; t.repair([{'role': 'user', 'content': 'a'}], 'anthropic')"
    program += "; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "transcript_hygiene" in loaded
    assert {"PIL", "click", "anthropic", "openai", "httpx2", "sqlite3", "zstandard"}.isdisjoint(loaded)


def test_a_signature_is_read_whatever_other_keys_its_block_lacks():
    signed = {"id": "c", "function": {"name": "f"}, "extra_content": {"google": {"thought_signature": "UkVBTA=="}}}
    chat = [{"role": "user", "content": "a"}, {"role": "assistant", "tool_calls": [signed]}]
    assert "UkVBTA==" in str(repair(chat, Target("google", "gemini-3-pro", "openai-chat")).request)
    block = {"type": "toolCall", "id": "c", "name": "f", "thoughtSignature": "UkVBTA=="}
    native = [
        chat[0],
        {"role": "assistant", "model": "gemini-3-pro", "content": [block]},
        *build("openclaw", [result("c")]),
    ]
    assert "UkVBTA==" in str(repair(native, "google/gemini-3-pro").request)


def test_a_whole_response_in_a_list_goes_out_as_its_message():
    reply = {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "model": "claude",
        "content": [{"type": "text", "text": "b"}],
    }
    history = [
        {"role": "user", "content": "a"},
        {**reply, "usage": {"input_tokens": 1}},
        {"role": "user", "content": "c"},
    ]
    assert repair(history, "anthropic/claude-opus-4-6").messages[1] == {
        "role": "assistant",
        "content": reply["content"],
    }


def test_blocks_in_a_message_of_the_wrong_role_get_turns_of_their_own():
    mixed = ("user", [("text", "a"), call("c"), ("result", "c", "look", "found", False), ("text", "b")])
    fixed = repair(build("anthropic", [mixed]), "anthropic/claude-opus-4-6")
    assert fixed.messages == build("anthropic", [user("a"), assistant(call("c")), result("c"), user("b")])
    assert [(change.rule, change.where) for change in fixed.changes] == [("block-wrong-role", "messages.0")]
