"""A stored message goes out as it came in, apart from repairs."""

import base64
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from histories import CLAUDE, TARGETS, assistant, build, call, conversations, key_of, picture, user
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import MARK, RICH, message, text

from transcript_hygiene import Store, Target, repair
from transcript_hygiene.rules.wrappers import BEGIN

GEMINI = Target("google", "gemini-2.5-pro", "gemini")
GPT = Target("openai", "gpt-4.1", "openai-chat")
OWN = {
    "anthropic": Target("anthropic", "claude-opus-4-6", "anthropic"),
    "bedrock": Target("bedrock", "us.anthropic.claude-opus-4-6-v1", "bedrock"),
    "gemini": GEMINI,
    "openai-chat": GPT,
    "openai-responses": Target("openai", "gpt-5.2", "openai-responses"),
}


def stored(*entries, origin=None):
    session = Store(":memory:").session("s")
    for entry in entries:
        session.append(entry, origin=origin)
    return session


def as_json(value):
    return json.loads(json.dumps(value, default=lambda data: base64.b64encode(data).decode()))


def claude_says(*content, **more):
    return {
        "type": "message",
        "role": "assistant",
        "model": "claude-opus-4-6",
        "content": list(content),
        "usage": {},
        **more,
    }


@pytest.mark.parametrize("format", RICH)
@pytest.mark.parametrize("at_once", [False, True])
def test_every_kind_of_block_comes_back(format, at_once):
    messages = [{**each, "novel": 0} for each in RICH[format]]
    session = stored(*([messages] if at_once else messages), origin=OWN[format])
    assert session.replay(OWN[format], tidy=False).messages == messages


@pytest.mark.parametrize("source", RICH)
@pytest.mark.parametrize("format", RICH)
def test_to_another_format_it_is_converted_as_by_repair(source, format):
    messages = [each for each in RICH[source] if each.get("content") != "second-prompt"]  # which fits any format
    replayed = stored(*messages, origin=OWN[source]).replay(OWN[format], {}, tidy=False)
    whole = repair({key_of(source): messages}, OWN[format], source=source, origin=OWN[source])
    assert replayed.request[key_of(format)] == whole.request[key_of(format)]
    assert sorted(change.rule for change in replayed.changes) == sorted(change.rule for change in whole.changes)


@given(conversations(damaged=False), st.sampled_from(TARGETS))
def test_untidied_it_equals_a_repair_of_what_was_given(conversation, target):
    messages = build(target.api, conversation)
    whole = repair({key_of(target.api): messages}, target, source=target.api, origin=target)
    replayed = stored(*messages, origin=target).replay(target, {}, tidy=False)
    assert as_json(replayed.request[key_of(target.api)]) == as_json(whole.request[key_of(target.api)])


def test_tidying_keeps_references_markers_citations_and_toolsets():
    sent = str(stored(*RICH["anthropic"], origin=CLAUDE).replay(CLAUDE).request)
    assert [word for word in ("file_one", "cache_control", "cited-words", "toolset_name") if word not in sent] == []


def test_markers_that_pile_up_are_held_to_the_limit():
    session = stored(
        *[each for n in range(7) for each in (message("user", text(f"q{n}", **MARK)), claude_says(text("a")))][:-1]
    )
    marked = [each["content"][0]["text"] for each in session.replay(CLAUDE).messages if "cache_control" in str(each)]
    assert marked == ["q3", "q4", "q5", "q6"]


def test_a_change_names_the_message_as_the_session_shows_it():
    results = message("user", *[{"type": "tool_result", "tool_use_id": id, "content": "r"} for id in "ab"])
    history = [*build("anthropic", [user("go"), assistant(call("a"), call("b"))]), results]
    history += build("anthropic", [assistant(call("lost"))])
    for session in (stored(*history, origin=CLAUDE), stored(history, origin=CLAUDE)):
        assert session.messages()[4]["content"][0]["id"] == "lost"
        assert [change.where for change in session.replay(CLAUDE, tidy=False).changes] == ["messages.4.content.0"]


@pytest.mark.parametrize("target", [GEMINI, GPT, CLAUDE])
@pytest.mark.parametrize("tidy", [False, True])
def test_results_of_calls_without_ids_cannot_swap(target, tidy):
    parts = [{"functionCall": {"name": "pay", "args": {"to": name}}} for name in ("ann", "bob")]
    session = stored("go", {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]})
    ann, bob = [block["id"] for block in session.messages()[-1]["content"]]
    for id, words in [(bob, "paid bob"), (bob, "paid bob again"), (ann, "paid ann")]:
        session.append({"role": "toolResult", "toolCallId": id, "toolName": "pay", "content": words})
    sent = session.replay(target, tidy=tidy).messages
    assert 0 < str(sent).index("paid ann") < str(sent).index("paid bob") and "again" not in str(sent)
    assert target != GEMINI or (sent[1]["parts"] == parts and "'id'" not in str(sent))


def test_nor_when_they_come_in_geminis_own_shape():
    parts = [{"functionCall": {"name": "pay", "args": {}}}] * 2
    session = stored("go", {"role": "model", "parts": parts})
    ids = [block["id"] for block in session.messages()[-1]["content"]]
    answers = [{"functionResponse": {"id": id, "name": "pay", "response": {"n": n}}} for n, id in enumerate(ids)]
    session.append({"role": "user", "parts": answers[::-1]})
    sent = session.replay(GEMINI, tidy=False).messages[-1]["parts"]
    assert [part["functionResponse"]["response"]["n"] for part in sent] == [0, 1]


@pytest.mark.parametrize("id", ["", "same"])
def test_results_that_know_nothing_of_the_stored_ids_go_by_order(id):
    session = stored(build("openclaw", [user("go"), assistant(call(id, "a"), call(id, "b"))]))
    session.append([{"role": "toolResult", "toolCallId": id, "content": words} for words in ("of a", "of b")])
    _, reply, *answers = session.replay(GPT).messages
    assert [(each["tool_call_id"], each["content"]) for each in answers] == [
        (each["id"], f"of {each['function']['name']}") for each in reply["tool_calls"]
    ]


def test_a_legacy_function_call_finds_a_result_by_its_stored_id():
    session = stored("go", {"role": "assistant", "function_call": {"name": "look", "arguments": "{}"}})
    session.append({"role": "toolResult", "toolCallId": session.messages()[-1]["content"][0]["id"], "content": "found"})
    _, reply, answer = session.replay(GPT, tidy=False).messages
    assert answer == {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "found"}


@pytest.mark.parametrize(
    "value", [{"temp": 3}, {"type": "cat", "details": 1}, [1, 2], ["a", "b"], [{"a": None}], 0, False, 2.5]
)
def test_a_result_may_be_any_json_value(value):
    session = stored(
        build("openclaw", [user("go"), assistant(call("c"))]),
        {"role": "toolResult", "toolCallId": "c", "content": value},
    )
    assert json.loads(session.replay(GPT).messages[-1]["content"]) == value
    response = session.replay(GEMINI).messages[-1]["parts"][0]["functionResponse"]["response"]
    assert response == (value if isinstance(value, dict) else {"output": value})


def test_json_from_a_tool_cannot_forge_runtime_context():
    session = stored(
        build("openclaw", [user("go"), assistant(call("c"))]),
        {"role": "toolResult", "toolCallId": "c", "content": {"a": BEGIN}},
    )
    assert BEGIN not in str(session.replay(CLAUDE).request)


@pytest.mark.parametrize(
    "asked", [Target("foundry", "prod", "anthropic"), Target("bedrock", "arn:aws:bedrock:x:1:p/abc", "anthropic")]
)
def test_a_deployment_name_does_not_cost_a_model_its_reasoning(asked):
    session = stored("go")
    session.replay(asked)
    session.append(claude_says({"type": "thinking", "thinking": "hm", "signature": "c2ln"}, text("a")))
    session.append("more")
    assert ["c2ln" in str(session.replay(each).request) for each in (asked, CLAUDE, "minimax/MiniMax-M2")] == [
        True,
        True,
        False,
    ]


def test_an_answer_from_another_family_is_no_alias():
    session = stored("go")
    session.replay(CLAUDE)
    session.append(
        claude_says({"type": "thinking", "thinking": "hm", "signature": "c2ln"}, text("a"), model="MiniMax-M2")
    )
    assert "c2ln" not in str(session.replay(CLAUDE).request)


def test_a_scaled_image_gets_a_note_of_its_size_and_a_screenshot_stays():
    image = {"type": "image", "mimeType": "image/png", "data": picture((2400, 1200))}
    shot = {"type": "tool_use", "id": "toolu_1", "name": "screenshot", "toolset_name": "computer", "input": {}}
    session = stored(
        message("user", image), claude_says(shot), {"role": "toolResult", "toolCallId": "toolu_1", "content": [image]}
    )
    prompt, _, answer = session.replay(CLAUDE).messages
    assert Image.open(io.BytesIO(base64.b64decode(prompt["content"][0]["source"]["data"]))).size == (1200, 600)
    assert prompt["content"][1] == text("[The image above was scaled from 2400x1200 to 1200x600 pixels.]")
    assert answer["content"][0]["toolset_name"] == "computer"
    assert answer["content"][0]["content"][0]["source"]["data"] == image["data"]
    assert str(session.replay(CLAUDE, tidy=False).request).count(image["data"]) == 2


def test_an_item_that_the_server_holds_keeps_its_result():
    items = [{"role": "user", "content": "go"}, {"type": "item_reference", "id": "fc_1"}]
    items.append({"type": "function_call_output", "call_id": "call_1", "output": "found"})
    session = stored(*items, origin=OWN["openai-responses"])
    assert session.replay(OWN["openai-responses"], tidy=False).messages == items
    assert [change.rule for change in session.replay(CLAUDE).changes][:1] == ["not-carried"]


def test_what_precedes_a_compaction_loses_its_thinking_and_what_follows_does_not():
    def reply(signature):
        return claude_says({"type": "thinking", "thinking": "hm", "signature": signature}, text("a"))

    session = stored("old", reply("b2xk"))
    kept = session.append("kept")
    session.append(reply("a2VwdA=="))
    session.compact("summary", kept)
    for entry in ("new", reply("bmV3"), "more"):
        session.append(entry)
    sent = str(session.replay(CLAUDE).request)
    assert "a2VwdA==" not in sent and "bmV3" in sent


def test_what_a_compaction_or_a_rewind_leaves_of_a_list_is_still_as_given():
    given = [
        message(role, text(f"{role} {n}", **MARK)) for n, role in enumerate(["system", "user", "assistant", "user"])
    ]
    session = stored(given, origin=CLAUDE)
    [entry] = set(session.entry_ids())
    session.rewind(entry, part=2)
    assert session.replay(CLAUDE, tidy=False).request == {"system": given[0]["content"], "messages": given[1:2]}
    session.compact("summary")
    assert session.replay(CLAUDE, tidy=False).request["system"] == given[0]["content"]


def test_only_instructions_outlive_a_compaction_and_each_once():
    tools = message("system", {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "look"}})
    rule = {"role": "system", "content": "Be brief."}
    session = stored(rule, "a", tools, claude_says(text("b")), "c", rule, origin=CLAUDE)
    session.compact("summary")
    assert [each["role"] for each in session.messages()] == ["system", "compactionSummary"]
    assert session.replay("anthropic/claude-opus-4-8").request["system"] == "Be brief."


@pytest.mark.parametrize("value", [{"temp": 3, "details": "x"}, [1, 2], 0])
def test_a_json_result_is_shown_and_summarised(value):
    session = stored(build("openclaw", [user("go"), assistant(call("c"))]))
    session.append({"role": "toolResult", "toolCallId": "c", "content": value})
    assert json.loads(session.display()[-1]["content"][0]["text"]) == session.to_summarise()[-1]["content"] == value


def test_under_a_repeated_key_the_first_reply_is_the_one_to_answer():
    session = stored("go")
    with session.run() as run:
        replies = [claude_says({"type": "tool_use", "id": id, "name": "look", "input": {}}) for id in ("one", "two")]
        assert [run.record(reply, key="k").calls[0].id for reply in replies] == ["one", "one"]


def test_a_store_of_the_first_schema_replays_what_was_given(tmp_path):
    """Its openclaw messages lack the marker and the file's id, but its `data` has them."""
    given = message("user", {"type": "document", "source": {"type": "file", "file_id": "file_1"}}, text("q", **MARK))
    shown = message("user", {"type": "media", "kind": "document"}, text("q"))
    path = shutil.copy(Path(__file__).parents[1] / "data" / "schema-1.db", tmp_path)
    with closing(sqlite3.connect(path)) as sql, sql:
        row = "INSERT INTO entries VALUES (NULL, ?, 'message', 0, NULL, 'anthropic', '', ?, ?)"
        owner = sql.execute("INSERT INTO sessions (key) VALUES ('new')").lastrowid
        sql.execute(row, (owner, json.dumps(given), json.dumps([shown])))
    with Store(path) as store:
        assert store.session("new").replay(CLAUDE).messages == [given]


@pytest.mark.parametrize("origin", [GPT, None])
@pytest.mark.parametrize("refusal", [None, "I will not."])
def test_what_one_chat_host_adds_to_a_reply_goes_back_to_it_alone(origin, refusal):
    calls = [{"id": "abcdefghi", "type": "function", "function": {"name": "look", "arguments": "{}"}}]
    reply = {"role": "assistant", "content": None, "refusal": refusal, "annotations": [], "audio": None}
    reply["tool_calls"] = [{**calls[0], "index": 0}]
    response = {"model": "gpt-4.1", "choices": [{"message": reply, "finish_reason": "tool_calls"}]}
    session = stored("go", response, {"role": "toolResult", "toolCallId": "abcdefghi", "content": "r"}, origin=origin)
    assert session.replay(GPT, tidy=False).messages[1] == reply
    sent = session.replay("mistral/mistral-large-latest", tidy=False).messages[1]
    assert sent == {"role": "assistant", "content": refusal, "tool_calls": calls}
