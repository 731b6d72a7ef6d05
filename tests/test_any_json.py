"""Any JSON value in any place gives a result or a HygieneError, never another exception."""

import contextlib
import copy
import json

import pytest
from click.testing import CliRunner
from histories import CLAUDE, FORMATS, TARGETS, assistant, body, call, result, user
from hypothesis import given
from hypothesis import strategies as st

from transcript_hygiene import HygieneError, InputError, Store, check, repair
from transcript_hygiene.cli import main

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


@given(requests, st.sampled_from(TARGETS), st.booleans(), st.booleans(), st.sampled_from([None, "openclaw", "same"]))
def test_in_a_request(request, target, tidy, named, to):
    format, history = request
    with contextlib.suppress(HygieneError):
        fixed = repair(history, target, source=format if named else None, tidy=tidy, to=format if to == "same" else to)
        if to is None:  # native messages keep their private fields as stored
            json.dumps(fixed.request, allow_nan=False, ensure_ascii=False, default=repr).encode()


@given(requests, st.sampled_from(TARGETS))
def test_in_a_session(request, target):
    with Store(":memory:") as store:
        session = store.session("s")
        listed = next((value for value in request[1].values() if isinstance(value, list)), [])
        for message in listed:
            with contextlib.suppress(HygieneError):
                session.append(message)
        if session.messages():  # what was accepted must not poison the session
            assert session.replay(target).request
            session.display()
            session.compact("summary", session.entry_ids()[-1])
            assert store.export("s")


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


@given(mangled(LOG) | requests.map(lambda pair: [pair[1]]), st.sampled_from(["check", "repair", "show", "doctor"]))
def test_in_a_file(lines, command):
    options = ["--fix", "--db", ":memory:"] if command == "doctor" else ["--target", CLAUDE]
    text = "\n".join(map(json.dumps, lines))
    outcome = CliRunner().invoke(main, [command, "-", *options], input=text, catch_exceptions=False)
    assert outcome.exit_code in (0, 1, 2)


@pytest.mark.parametrize(
    ("history", "where"),
    [
        ([{"role": "user", "content": "a"}, 7], "messages.1"),
        ([{"role": "user", "content": [{"type": "text", "text": "a"}, 7]}], "messages.0.content.1"),
        ([{"role": "user", "content": 7}], "messages.0.content"),
        ([{"content": "secret"}], "messages.0"),
        ({"messages": "secret"}, "messages"),
    ],
)
def test_bad_input_is_named_by_its_path(history, where):
    with pytest.raises(InputError) as raised:
        check(history, CLAUDE)
    assert raised.value.where == where
    assert "secret" not in str(raised.value)


def test_nesting_has_a_limit_and_a_cycle_ends():
    deep, loop = {}, {}
    for _ in range(150):
        deep = {"a": deep}
    assert check(body("anthropic", [user("a"), assistant(call("c", arguments=deep)), result("c")]), CLAUDE) == []
    loop["again"] = loop["twice"] = loop
    with pytest.raises(InputError, match=r"messages\.1\.content\.0: nested more than 200"):
        repair(body("anthropic", [user("a"), assistant(call("c", arguments=loop))]), CLAUDE)
