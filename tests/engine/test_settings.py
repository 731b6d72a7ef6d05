"""A converted request asks for the same thing, or says where it does not."""

import copy
import json

import pytest
from click.testing import CliRunner
from histories import assistant, body, call, key_of, result, user
from hypothesis import given, settings
from hypothesis import strategies as st
from requests_of import ASKED, CLAUDE, CONVERSE, GEMINI, GPT_4, GPT_5, MISTRAL, SCHEMA, TARGETS, function, leaves

from transcript_hygiene import Store, Target, policy_for, repair
from transcript_hygiene.cli import main

HI = [user("hi")]
SONNET_4_5 = "anthropic/claude-sonnet-4-5"
ERASE = [function("look"), function("list"), function("erase")]


def convert(format, target, history=HI, **stated):
    return repair(body(format, history, **stated), target, source=format)


def changes(fixed):
    return {(change.rule, change.where) for change in fixed.changes}


def others(value):
    if isinstance(value, str):
        return [value + "x", None, "required", "disabled", "enabled"]
    return [not value if isinstance(value, bool) else value + 1 if isinstance(value, int) else value / 2 + 0.01]


def outcome(fixed):
    """That a value was not understood shows nothing."""
    return fixed.request, [change for change in fixed.changes if change.rule != "not-carried"]


def with_value(given_body, path, value):
    changed = holder = copy.deepcopy(given_body)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return changed


def asks_for_nothing(path, value):
    """The list in docs/conversion.md."""
    names_a_tools_kind = path[0] == "tools" and path[-1] == "type" and len(path) == 3
    kind_of_block = path[-1] == "type" and (value in ("text", "ephemeral", "default"))
    return names_a_tools_kind or kind_of_block or (path[-1], value) in (("strict", False), ("type", "json_schema"))


def goes_without_saying(path, request):
    """A schema means JSON, and these formats always enforce one. So does Gemini in a forced call."""
    sent = json.dumps(request, default=repr)
    if path[-1] == "responseMimeType":
        return "minimum" in sent  # it is in the schema that stands beside it
    if path[-1] == "strict" and "tools" in path:
        return '"mode": "ANY"' in sent
    return path[-1] == "strict" and any(key in sent for key in ("output_config", "textFormat", "responseJsonSchema"))


@pytest.mark.parametrize("format", ASKED)
@settings(max_examples=settings().max_examples // 3)
@given(data=st.data())
def test_every_value_is_carried_or_named_at_its_path(format, data):
    """A value is carried if another in its place has another outcome."""
    stated = data.draw(st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in ASKED[format].items()}))
    target = data.draw(st.sampled_from(TARGETS))
    given_body = body(format, HI, **stated)
    before = copy.deepcopy(given_body)
    fixed = repair(given_body, target, source=format)
    assert given_body == before
    paths = {path: ".".join(map(str, path)) + "." for path, _ in leaves(stated)}
    named = tuple(change.where + "." for change in fixed.changes)
    assert [where for where in named if not any(path.startswith(where) for path in paths.values())] == []
    for path, value in leaves(stated):
        excused = asks_for_nothing(path, value) or goes_without_saying(path, fixed.request) or value == {}
        if not (paths[path].startswith(named) or excused):
            tried = (repair(with_value(given_body, path, each), target, source=format) for each in others(value))
            assert any(outcome(other) != outcome(fixed) for other in tried), path
    assert repair(fixed.request, target, source=target.api).changes == []


# fmt: off
ARRIVALS = [
    (CLAUDE, {"max_tokens": 50, "temperature": 0, "stop_sequences": ["END"], "stream": False,
              "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
              "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}),
    (CONVERSE, {"inferenceConfig": {"maxTokens": 50, "temperature": 0, "stopSequences": ["END"]}}),
    (GEMINI, {"generationConfig": {"maxOutputTokens": 50, "temperature": 0, "stopSequences": ["END"], "seed": 0,
                                   "responseMimeType": "application/json", "responseJsonSchema": SCHEMA}}),
    (GPT_5, {"max_output_tokens": 50, "temperature": 0, "stream": False, "store": False, "parallel_tool_calls": False,
             "text": {"format": {"type": "json_schema", "name": "a", "schema": SCHEMA, "strict": True}}}),
    (MISTRAL, {"max_tokens": 50, "temperature": 0, "random_seed": 0, "parallel_tool_calls": False}),
]
# fmt: on


@pytest.mark.parametrize(("target", "expected"), ARRIVALS, ids=[str(target) for target, _ in ARRIVALS])
def test_false_and_zero_arrive_from_a_body_and_from_a_replay(store, target, expected):
    stated = {
        "max_completion_tokens": 50,
        "temperature": 0,
        "stop": "END",
        "seed": 0,
        "stream": False,
        "store": False,
        "parallel_tool_calls": False,
        "tools": [function("look")],
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA, "strict": True}},
    }
    store.session("s").append("hi")
    for fixed in (convert("openai-chat", target, **stated), store.session("s").replay(target, stated)):
        assert {key: fixed.request.get(key) for key in expected} == expected


def test_a_replay_leaves_the_targets_own_settings_as_they_are(store):
    store.session("s").append("hi")
    for target in (CLAUDE, CONVERSE, GEMINI, GPT_4, GPT_5):
        for key, values in ASKED[target.api].items():
            null = [] if key == "max_tokens" else [None]  # Anthropic demands a limit
            for value in [*values, *null] if key != "system" else []:
                direct = repair(body(target.api, HI, **{key: value}), target, source=target.api)
                replayed = store.session("s").replay(target, {key: value})
                assert replayed.request.get(key, ...) == direct.request.get(key, ...)
                assert replayed.request.keys() - direct.request.keys() <= {"model", "modelId", "max_tokens"}


def test_a_replay_mixes_portable_and_own_settings(store):
    session = store.session("s")
    session.append("hi")
    search = {"type": "web_search_20250305", "name": "web_search"}
    request = {"tools": [search, {"name": "look"}], "max_tokens": 3000, "reasoning_effort": "high", "temperature": 0.5}
    fixed = session.replay(SONNET_4_5, request)
    assert [tool["name"] for tool in fixed.request["tools"]] == ["look", "web_search"]
    assert fixed.request["thinking"] == {"type": "enabled", "budget_tokens": 1500}
    assert changes(fixed) == {("reasoning-translated", "reasoning_effort"), ("setting-refused", "temperature")}
    own = {"toolConfig": {"tools": [{"toolSpec": {"name": "erase", "inputSchema": {"json": SCHEMA}}}]}}
    assert "erase" not in str(session.replay(CONVERSE, {**own, "tool_choice": "none"}).request)
    forced = session.replay(CONVERSE, {**own, "tool_choice": {"name": "erase"}}).request["toolConfig"]
    assert forced == {**own["toolConfig"], "toolChoice": {"tool": {"name": "erase"}}}


def test_a_replay_follows_a_change_in_how_tools_are_renamed(store):
    session = store.session("s")
    for message in body("openclaw", [*HI, assistant(call("c", "a.b")), result("c"), *[assistant("x"), *HI] * 3])[
        "messages"
    ]:
        session.append(message)
    for names in (["a.b"], ["a_b"], ["a.b", "a_b"], ["a.b"]):
        fixed = session.replay(CLAUDE, {"tools": [{"name": name} for name in names]})
        assert fixed.messages[1]["content"][0]["name"] == fixed.request["tools"][0]["name"]


def test_renamed_tools_stay_distinct_in_declarations_calls_and_the_choice():
    names = ["fs.read", "fs_read", "fs:read"]
    history = [*HI, assistant(call("c", "fs:read")), result("c")]
    choice = {"type": "function", "function": {"name": "fs.read"}}
    fixed = convert("openai-chat", CLAUDE, history, tools=list(map(function, names)), tool_choice=choice)
    sent = [tool["name"] for tool in fixed.request["tools"]]
    assert len(set(sent)) == 3 and sent == [fixed.renamed_tools.get(name, name) for name in names]
    assert (fixed.request["tool_choice"]["name"], sent[1]) == (sent[0], "fs_read")
    assert fixed.messages[1]["content"][0]["name"] == sent[2]
    assert ("tool-name-invalid", "tools.2.function.name") in changes(fixed)


@pytest.mark.parametrize("target", [CLAUDE, CONVERSE, GEMINI, "deepseek/responses/deepseek-v4-flash"], ids=str)
def test_a_tool_outside_the_allowed_list_is_not_declared(target):
    allowed = {"mode": "auto", "tools": [function("look"), function("list")]}
    fixed = convert("openai-chat", target, tools=ERASE, tool_choice={"type": "allowed_tools", "allowed_tools": allowed})
    assert "erase" not in str(fixed.request) and "list" in str(fixed.request)
    assert ("tool-excluded", "tools.2") in changes(fixed)


def test_other_ways_to_rule_a_tool_out():
    flat = [{"type": "function", "name": "erase"}]
    fixed = convert(
        "openai-responses", CLAUDE, tools=[*flat, {"type": "web_search"}], tool_choice={"type": "web_search"}
    )
    assert fixed.request["tool_choice"] == {"type": "none"}
    assert "tools" not in convert("openai-responses", CLAUDE, tools=[{**flat[0], "allowed_callers": ["x"]}]).request
    history = [*HI, assistant(call("c")), result("c")]
    assert "erase" not in str(convert("openai-chat", CONVERSE, history, tools=ERASE, tool_choice="none").request)
    tools = [{"name": name, "input_schema": SCHEMA} for name in ("erase", "look")]
    fixed = convert(
        "anthropic", "anthropic/claude-fable-5-1", tools=tools, tool_choice={"type": "tool", "name": "look"}
    )
    assert (fixed.request["tools"], fixed.request["tool_choice"]) == (tools[1:], {"type": "auto"})


def test_a_custom_tool_stays_custom_where_the_host_has_them():
    grammar = {"syntax": "regex", "definition": "ls|pwd"}
    stated = {
        "tools": [{"type": "custom", "name": "sh", "format": {"type": "grammar", **grammar}}],
        "tool_choice": {"type": "custom", "name": "sh"},
    }
    chat = convert("openai-responses", Target("openai", "gpt-5.2", "openai-chat"), **stated).request
    assert chat["tools"] == [
        {"type": "custom", "custom": {"name": "sh", "format": {"type": "grammar", "grammar": grammar}}}
    ]
    assert stated.items() <= repair(chat, GPT_5).request.items()
    [tool] = convert("openai-responses", GPT_4, **stated).request["tools"]
    assert "ls|pwd" in tool["function"]["parameters"]["properties"]["input"]["description"]


def test_geminis_schema_dialect_becomes_json_schema():
    properties = {
        "max_items": {"type": "ARRAY", "max_items": "3", "items": {"ref": "#/defs/Size", "nullable": True}},
        "type": {"type": "STRING", "enum": ["a"], "format": "enum", "nullable": True, "default": {"type": "KEEP"}},
    }
    schema = {
        "type": 6,
        "properties": properties,
        "propertyOrdering": ["type"],
        "defs": {"Size": {"any_of": [{"type": "INTEGER", "enum": ["1"], "example": 1}]}},
    }
    tools = [{"function_declarations": [{"name": "f", "parameters": schema}]}]
    sent = convert("gemini", CLAUDE, tools=tools).request["tools"][0]["input_schema"]
    assert list(sent["properties"]) == ["type", "max_items"]
    assert sent == {
        "type": "object",
        "properties": {
            "type": {"type": ["string", "null"], "enum": ["a", None], "default": {"type": "KEEP"}},
            "max_items": {
                "type": "array",
                "maxItems": 3,
                "items": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
            },
        },
        "$defs": {"Size": {"anyOf": [{"type": "integer", "enum": [1], "examples": [1]}]}},
    }


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "additionalProperties": {"type": "string"}},
        {"type": "object", "properties": {"next": {"$ref": "#"}}},
    ],
    ids=["map", "recursive"],
)
def test_a_schema_that_claude_cannot_enforce_is_asked_for_in_words(schema):
    fixed = convert("gemini", CLAUDE, generationConfig={"responseJsonSchema": schema})
    assert "output_config" not in fixed.request
    assert json.loads(fixed.request["system"].partition("\n")[2]) == schema


def test_strictness_stays_only_where_the_schema_allows_it():
    open_schema = {"type": "object", "properties": SCHEMA["properties"], "required": ["city"]}
    optional = {**open_schema, "required": []}
    tools = [{"name": f"t{n}", "input_schema": each, "strict": True} for n, each in enumerate([open_schema, optional])]
    sent = convert("anthropic", GPT_5, tools=tools).request["tools"]
    assert [(tool["parameters"], tool["strict"]) for tool in sent] == [(SCHEMA, True), (optional, False)]
    many = [function(f"t{n}", strict=True) for n in range(25)]
    assert str(convert("openai-chat", CLAUDE, tools=many).request).count("strict") == 20


def test_cache_markers_go_between_anthropic_and_converse():
    hour, short = {"type": "ephemeral", "ttl": "1h"}, {"type": "ephemeral"}
    stated = {
        "tools": [{"name": "look", "input_schema": SCHEMA, "cache_control": hour}],
        "system": [{"type": "text", "text": "a", "cache_control": short}, {"type": "text", "text": "b"}],
    }
    there = convert("anthropic", CONVERSE, **stated)
    assert there.changes == [] and there.request["toolConfig"]["tools"][1] == {
        "cachePoint": {"type": "default", "ttl": "1h"}
    }
    assert stated.items() <= repair(there.request, CLAUDE).request.items()
    whole = convert("anthropic", CONVERSE, cache_control=short)
    assert (whole.messages[0]["content"][1], whole.changes) == ({"cachePoint": {"type": "default"}}, [])
    assert "cachePoint" not in str(convert("anthropic", "bedrock/meta.llama3", cache_control=short, **stated).request)


def test_thinking_that_a_conversion_turns_on_does_not_break_a_running_loop():
    loop = [*HI, assistant(call("c")), result("c")]
    fixed = convert("openai-chat", SONNET_4_5, loop, reasoning_effort="high")
    assert "thinking" not in fixed.request and ("thinking-required", "reasoning_effort") in changes(fixed)
    thinking = {"thinkingConfig": {"thinkingBudget": 9000}}
    assert convert("gemini", CLAUDE, loop, generationConfig=thinking).request["thinking"] == {"type": "adaptive"}


def test_a_budget_gets_room_inside_the_limit():
    sent = convert("openai-chat", SONNET_4_5, reasoning_effort="medium").request
    assert (sent["thinking"]["budget_tokens"], sent["max_tokens"]) == (8192, 8192 + 4096)
    assert "thinking" not in convert("openai-chat", SONNET_4_5, reasoning_effort="medium", max_tokens=1000).request


def test_within_one_format_a_setting_is_patched_where_and_as_it_is_spelt():
    config = {"thinking_config": {"thinking_level": "LOW"}, "max_output_tokens": 10**6}
    expected = {"thinking_config": {"thinkingBudget": 2048}, "max_output_tokens": 65_536}
    for key in ("config", "generation_config"):
        sent = convert("gemini", "google/gemini-2.5-pro", **{key: config}).request
        assert {name: value for name, value in sent.items() if name != "contents"} == {key: expected}
    both = convert("openai-chat", "openai/gpt-5.2", max_tokens=5, max_completion_tokens=9, reasoning={"effort": "low"})
    assert both.request == body("openai-chat", HI, max_completion_tokens=9, reasoning_effort="low")


def test_the_check_of_settings_can_be_turned_off():
    request = body("openai-chat", HI, seed=1)
    assert repair(request, MISTRAL, policy=policy_for(MISTRAL).replace(checks_settings=False)).request is request


@pytest.mark.parametrize("format", ASKED)
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_a_value_of_any_type_anywhere_is_no_crash(format, data):
    stated = {key: data.draw(st.sampled_from(values)) for key, values in ASKED[format].items()}
    path, _ = data.draw(st.sampled_from(list(leaves(stated))))
    odd = st.sampled_from([None, True, -1, 1.5, 10**30, "", "x", [], [1], [{}], [[]], {}, {"type": []}, {"a": {}}])
    stated = with_value(stated, path[: data.draw(st.integers(1, len(path)))], data.draw(odd))
    with Store(":memory:") as store:
        store.session("s").append("hi")
        for target in TARGETS:
            assert key_of(target.api) in repair(body(format, HI, **stated), target, source=format).sdk_arguments
            assert key_of(target.api) in store.session("s").replay(target, stated).request


# fmt: off
PLAIN_BODIES = [
    ({"model": "gpt-4.1"}, "anthropic/claude-opus-4-6", {"max_tokens": 4096}),
    ({"model": "claude-opus-4-6", "max_tokens": 99}, "openai/gpt-5.2", {"max_output_tokens": 99}),
    ({"stop": ["END"]}, "anthropic/claude-opus-4-6", {"stop_sequences": ["END"]}),
    ({"model": "openai/gpt-oss-120b", "tools": [{"type": "browser_search"}]}, "groq", None),
    ({"model": "anthropic/claude-opus-4.6", "max_tokens": 9}, "openrouter", None),
    ({"model": "deepseek-v4", "system": "s", "reasoning_effort": "high", "stop_sequences": ["a"]}, "deepseek", None),
    ({"model": "MiniMax-M2", "max_tokens": 9}, "minimax", None),
]
# fmt: on


@pytest.mark.parametrize(("stated", "target", "expected"), PLAIN_BODIES)
def test_plain_messages_are_told_apart_by_the_model_and_the_settings(stated, target, expected):
    request = {**stated, "messages": [{"role": "user", "content": "hi"}]}
    sent = repair(request, target).request
    assert sent is request if expected is None else expected.items() <= sent.items()


def test_messages_that_only_look_like_another_formats():
    audio = {"type": "input_audio", "audio_url": "data:audio/wav;base64,AAAA"}
    for parts in ([audio], [{"type": "input_text", "text": "x"}, audio]):
        assert "input" in repair([{"role": "user", "content": parts}], "openai/gpt-6-sol").request
    request = {"messages": [{"role": "user", "content": "hi"}, {"role": "system", "output_config": {"effort": "low"}}]}
    assert repair(request, "anthropic/claude-opus-4-8").request is request


def test_the_command_makes_a_whole_request_of_a_session(store, tmp_path):
    store.session("s").append("hi")

    def written(*options):
        return json.loads(CliRunner().invoke(main, ["repair", str(tmp_path / "sessions.db"), *options]).stdout)

    assert {"model": "claude-opus-4-6", "max_tokens": 4096}.items() <= written("-t", str(CLAUDE)).items()
    assert written("-t", str(GPT_5), "--to", "vendor", "--max-tokens", "99")["max_output_tokens"] == 99
