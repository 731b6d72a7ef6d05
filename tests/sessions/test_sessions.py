"""What goes into a session, runs, runtime context, compaction and display."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anthropic
import pytest
from google.genai import types
from histories import CLAUDE, PNG, assistant, build, call, result, user
from logs import HEADER, entry, write
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from server import CHAT_REPLY, CLAUDE_REPLY, REPLIES, RESPONSES_REPLY

from transcript_hygiene import InputError, Store
from transcript_hygiene.rules.stand_ins import STAND_IN
from transcript_hygiene.rules.wrappers import BEGIN, END

FABLE, GPT = "anthropic/claude-fable-5-1", "openai/gpt-5.2"


@pytest.fixture
def store(any_store):
    return any_store


@pytest.fixture
def session(store):
    return store.session("s")


def stored(turn, **fields):
    return {**build("openclaw", [turn])[0], **fields}


def replayed(session, target=CLAUDE):
    return json.dumps(session.replay(target).request)


@pytest.mark.parametrize(
    ("response", "model", "stop", "total"),
    [
        (anthropic.types.Message(**{**CLAUDE_REPLY, "stop_reason": "max_tokens"}), "claude-opus-4-6", "length", 4),
        (ChatCompletion(**CHAT_REPLY), "gpt-4.1", "stop", 4),
        (Response(**RESPONSES_REPLY), "gpt-5.2", "stop", 0),
        (
            types.GenerateContentResponse(**REPLIES["gemini"], modelVersion="g", usageMetadata={"totalTokenCount": 7}),
            "g",
            "stop",
            7,
        ),
        ({**REPLIES["bedrock"], "usage": {"inputTokens": 2, "outputTokens": 3}}, "claude-fable-5-1", "stop", 5),
    ],
)
def test_responses_are_stored_with_model_stop_reason_and_usage(session, response, model, stop, total):
    session.append("hi")
    session.replay(FABLE)
    session.append(response)
    reply = session.messages()[-1]
    assert (reply["content"][0]["text"], reply["model"], reply["stopReason"], reply["usage"]["totalTokens"]) == (
        "ok",
        model,
        stop,
        total,
    )
    assert session.entries()[-1].model == model


def test_a_message_is_kept_as_it_was_given(session):
    given = [stored(user("cut \ud83d"), extra=[1]), *build("anthropic", [assistant(call("c"))])]
    for message in given:
        session.append(message)
    session.replay(CLAUDE)
    assert [entry.data for entry in session.entries() if entry.kind == "message"] == given
    assert session.messages()[0] == given[0]
    with pytest.raises(InputError):
        session.append({"no": "role"})


def test_what_only_one_provider_reads_goes_back_to_it_alone(session):
    content = [
        {"type": "thinking", "thinking": "", "signature": "c2ln"},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
        {"type": "text", "text": "ok", "citations": [{"type": "web_search_result_location"}]},
    ]
    session.append("a")
    session.append({**CLAUDE_REPLY, "content": content})
    session.append("b")
    assert session.replay(CLAUDE).messages[1]["content"] == content
    _, searched, found, said, _ = session.replay(GPT).messages
    assert (searched["name"], found["output"], said) == ("web_search", "[]", {"role": "assistant", "content": "ok"})


def test_responses_items_stored_one_by_one_stay_one_reply(session):
    items = build(
        "openai-responses",
        [
            user("a"),
            assistant(("think", "", "gAAA"), call("call_1"), call("call_2")),
            result("call_1"),
            result("call_2"),
        ],
    )
    for item in items:
        session.append(item, origin=GPT)
    assert [item.get("id") for item in session.replay(GPT).messages] == [item.get("id") for item in items]


def test_a_snapshot_is_recorded_when_the_target_changes(session):
    session.append("a")
    for target in (CLAUDE, CLAUDE, GPT, CLAUDE):
        session.replay(target)
    assert [entry.data["modelId"] for entry in session.entries()[1:]] == [
        "claude-opus-4-6",
        "gpt-5.2",
        "claude-opus-4-6",
    ]


def failed(*blocks, error="boom"):
    return stored(assistant(*blocks), stopReason="error", errorMessage=error, usage={"input": 5})


def test_recovery_discards_the_text_of_failed_attempts(session):
    with session.run() as run:
        assert run.record(failed("half")) is None
        run.fail(TimeoutError(), "more")
        run.record(stored(assistant("whole")))
    assert session.messages() == [stored(assistant("whole"))]


def test_a_terminal_failure_keeps_the_last_partial_text_once(session):
    for _ in range(2):
        with session.run("run-1") as run:
            run.record(failed("first"))
            run.record(failed("second", error="last"))
    assert session.messages() == [failed("second", error="last")]


def test_calls_are_stored_at_once_and_usage_is_counted_once(session):
    with session.run() as run:
        run.record(failed("half", call("c")))
        [facts] = session.messages()
        assert (facts["stopReason"], "errorMessage" in facts, len(facts["content"])) == ("toolUse", False, 1)
        run.record(stored(result("c")))
    messages = session.messages()
    assert (messages[-1]["content"], messages[-1]["errorMessage"]) == ([{"type": "text", "text": "half"}], "boom")
    assert sum(message.get("usage", {}).get("input", 0) for message in messages) == 5


def test_an_exception_is_a_terminal_failure(session):
    session.append("a")
    with pytest.raises(TimeoutError), session.run():
        raise TimeoutError("slow")
    assert session.messages()[-1]["errorMessage"] == "TimeoutError: slow"
    assert len(session.replay(CLAUDE).messages) == 1
    assert "failed" in session.display()[-1]["content"][0]["text"]


def test_runtime_context(session):
    session.append("one", context="monday")
    session.append(stored(assistant("ok")))
    before = session.replay(FABLE).messages
    last = session.append(f"two\n{BEGIN}\ntyped\n{END}", context=f"tuesday {END}")
    assert session.replay(FABLE).messages[:3] == before[:3]
    assert replayed(session, FABLE).count(BEGIN) == replayed(session, FABLE).count(END) == 2
    assert "monday" not in replayed(session) and "tuesday" in replayed(session) and "typed" in replayed(session)
    assert session.display()[-1]["content"] == f"two\n{BEGIN}\ntyped\n{END}"
    assert "day" not in json.dumps([session.display(), session.to_summarise(last), session.to_summarise()])


def test_sending_to_another_session(store, session):
    session.send("other", "status?", channel="web")
    [message] = store.session("other").display()
    assert (message["content"], message["provenance"]["kind"]) == ("status?", "inter_session")
    assert "sourceSession=s sourceChannel=web isUser=false" in replayed(store.session("other"))


def test_compaction_keeps_calls_with_their_results_and_strips_stale_signatures(session):
    talk = [user("old"), assistant(("think", "", "b2xk"), call("c")), user("wait"), result("c", "found")]
    ids = [session.append(message) for message in build("openclaw", talk)]
    assert [message["role"] for message in session.to_summarise(ids[2])] == ["user"]
    session.compact("in short", keep_from=ids[2])
    session.append(build("openclaw", [assistant(("think", "", "bmV3"), "done"), user("next")]))
    text = replayed(session)
    assert [word for word in ("in short", "found", "bmV3", "b2xk", '"old"') if word in text] == [
        "in short",
        "found",
        "bmV3",
    ]
    assert len(session.entries()) == 7
    with pytest.raises(InputError, match="not a message of the active history"):
        session.compact("again", keep_from=ids[0])


def test_compaction_keeps_a_call_that_is_still_running(session):
    session.append(stored(user("a")))
    session.append(stored(assistant(call("c"))))
    session.compact("in short")
    session.append(stored(result("c", "late")))
    assert "late" in replayed(session)


def test_display_hides_what_is_not_for_people(session):
    talk = [("user", [("image",)]), assistant("NO_REPLY"), assistant(("think", "hm", "c2ln"), call("c"))]
    session.append([*build("openclaw", talk), stored(result("c"), details={"raw": "private"})])
    text = json.dumps(session.display())
    assert [word for word in (PNG, "NO_REPLY", "c2ln", "private", "found", "omitted") if word in text] == [
        "found",
        "omitted",
    ]


def test_the_example_agent_survives_a_crash_in_mid_call_and_a_change_of_provider(provider, tmp_path):
    def agent(before, *arguments):
        env = {
            "ANTHROPIC_BASE_URL": provider.url,
            "OPENAI_BASE_URL": provider.url,
            "ANTHROPIC_API_KEY": "dummy",
            "OPENAI_API_KEY": "dummy",
        }
        command = [
            sys.executable,
            "-c",
            f"import os, sys, agent; {before}; print(agent.main(*sys.argv[1:]))",
            tmp_path / "a.db",
            *arguments,
        ]
        return subprocess.run(
            command, cwd=Path(__file__).parents[2] / "examples", env=os.environ | env, capture_output=True, text=True
        )

    use = {**CLAUDE_REPLY, "content": [{"type": "tool_use", "id": "toolu_01", "name": "clock", "input": {}}]}
    provider.script = [use]
    assert agent("agent.TOOLS['clock'] = lambda: os._exit(9)", CLAUDE, "time?").returncode == 9
    assert agent("pass", "openai/gpt-4.1", "still there?").stdout == "ok\n"
    assert STAND_IN in provider.seen[1].raw.decode()
    provider.script = [use]
    assert agent("pass", CLAUDE, "again").stdout == "ok\n"
    assert provider.statuses == [200] * 4
    with Store(tmp_path / "a.db") as store:
        assert len(store.session("demo").messages()) == 8


def test_a_summariser_gets_nothing_that_is_not_for_a_model_or_must_not_last(store, tmp_path):
    context = f"{BEGIN}\nsecret context\n{END}\n\n"
    metadata = 'Sender ⟦openclaw:ctx⟧\n```json\n{"name": "secret sender"}\n```\n\n'
    messages = [
        {"role": "user", "content": f"{context}one", "__openclaw": {"senderId": "secret id"}},
        {"role": "assistant", "content": [{"type": "text", "text": f"{context}two", "details": "secret detail"}]},
        {"role": "bashExecution", "command": "cat", "output": "secret output", "excludeFromContext": True},
        {"role": "user", "content": [f"{metadata}three"]},
        {"role": "user", "content": context},
        {"role": "reminder", "content": "secret of the application"},
        {"role": "bashExecution", "command": "ls", "output": "four"},
    ]
    rows = [entry(f"m{n}", f"m{n - 1}" if n else None, message=message) for n, message in enumerate(messages)]
    store.import_jsonl(write(tmp_path / "s.jsonl", HEADER, *rows))
    assert store.session("s").to_summarise() == [
        {"role": "user", "content": "one"},
        {"role": "assistant", "content": [{"type": "text", "text": "two"}]},
        {"role": "user", "content": [{"type": "text", "text": "three"}]},
        messages[-1],
    ]
    assert store.session("s").messages() == messages
