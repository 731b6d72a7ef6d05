"""Streams, read by the real SDKs from a loopback server, and as plain dicts."""

import asyncio
import copy
import inspect
import json
from contextlib import suppress

import pytest
from clients import HOSTS
from hypothesis import given
from hypothesis import strategies as st
from streamed import (
    ARGUMENTS,
    CHAT_EVENTS,
    CHAT_USAGE,
    CLAUDE_EVENTS,
    CONVERSE_EVENTS,
    GEMINI_EVENTS,
    HALVES,
    RESPONSE,
    RESPONSE_EVENTS,
    SAMPLES,
    USE,
    chat_call,
    chat_chunk,
    claude_block,
    claude_events,
    claude_json,
    converse_block,
    gemini_chunk,
)

from transcript_hygiene import InputError, Store
from transcript_hygiene.sessions.journal import Journal

HI = [{"role": "user", "content": "hi"}]
PROMPTS = {"google": "hi", "boto3": [{"role": "user", "content": [{"text": "hi"}]}]}
TARGETS = {
    "anthropic": "anthropic/claude-opus-4-6",
    "chat": "openai/gpt-4.1",
    "mistral": "mistral/magistral-medium-latest",
    "responses": "openai/gpt-5.2",
    "google": "google/gemini-2.5-flash",
    "boto3": "bedrock/us.anthropic.claude-opus-4-6-v1",
}
every_sdk = pytest.mark.parametrize("name", SAMPLES)
TEXT_ONLY = [chat_chunk({"role": "assistant", "content": "Hel"}), chat_chunk({"content": "lo"}), chat_chunk({}, "stop")]


@pytest.fixture
def session(store):
    opened = store.session("s")
    opened.append("hi")
    return opened


@pytest.fixture
def ask(provider):
    """Has an SDK fetch a list of events as a stream, or a dict as a response."""
    clients = {}

    def fetch(name, answer):
        _, make, send = HOSTS[name]
        client = clients[name] = clients.get(name) or make(provider.url)
        (provider.streams if isinstance(answer, list) else provider.script).append(answer)
        return send(client, PROMPTS.get(name.removesuffix("-async"), HI), isinstance(answer, list))

    return fetch


def stored(*records):
    """The messages of a new session after a run that recorded these."""
    with Store(":memory:") as store:
        session = store.session("s")
        with session.run() as run:
            for each in records:
                run.record(each)
        return session.messages()


def data_of(events):
    with Store(":memory:") as store:
        store.session("s").append(events)
        return store.session("s").entries()[-1].data


def blocks(messages, kind):
    return [b for each in messages if isinstance(each["content"], list) for b in each["content"] if b["type"] == kind]


@every_sdk
def test_a_stream_is_stored_like_the_unstreamed_response(name, ask):
    response, events = SAMPLES[name]
    before = copy.deepcopy(events)
    expected = stored(ask(name, response))
    assert [(each["stopReason"], each["usage"]["output"]) for each in expected] == [("toolUse", 7)]
    assert stored(ask(name, events)) == expected
    assert stored(*ask(name, events)) == expected
    assert stored(list(ask(name, events))) == expected
    assert stored(*events) == stored(iter(events)) == stored(response)
    assert events == before


@every_sdk
def test_a_streamed_call_is_answered_and_sent_back(name, ask, session, provider):
    session.replay(TARGETS[name])
    with session.run() as run:
        returned = [run.record(chunk) for chunk in ask(name, SAMPLES[name][1])]
        reply = run.end_stream()
        assert returned == [None] * (len(returned) - 1) + [reply]
        [call] = reply.calls
        assert (reply.text, reply.stop, call.name, call.arguments) == ("Hello", "toolUse", "look", ARGUMENTS)
        run.record({"role": "toolResult", "toolCallId": call.id, "content": "sunny"})
    assert session.entry_ids()[1] == reply.id and len(session.messages()) == 3
    assert "sunny" in str(session.replay(TARGETS[name]).request)


@pytest.mark.parametrize("name", ["anthropic", "chat", "responses", "google", "mistral"])
def test_async_streams_are_recorded_chunk_by_chunk(name, ask, session):
    async def main():
        stream = ask(f"{name}-async", SAMPLES[name][1])
        stream = await stream if inspect.isawaitable(stream) else stream
        with session.run() as run:
            with pytest.raises(InputError, match="async for"):
                run.record(stream)
            async for chunk in stream:
                run.record(chunk)
            return run.end_stream()

    assert asyncio.run(main()).calls[0].arguments == ARGUMENTS


CLAUDE_REQUEST = {"model": "claude-opus-4-6", "max_tokens": 9, "messages": HI}
HELPERS = {
    "messages": ("anthropic", lambda c: c.messages.stream(**CLAUDE_REQUEST), "get_final_message"),
    "beta": ("anthropic", lambda c: c.beta.messages.stream(**CLAUDE_REQUEST), "get_final_message"),
    "chat": ("chat", lambda c: c.chat.completions.stream(model="gpt-4.1", messages=HI), "get_final_completion"),
    "responses": ("responses", lambda c: c.responses.stream(model="gpt-5.2", input=HI), "get_final_response"),
}


@pytest.mark.parametrize("helper", HELPERS)
@pytest.mark.parametrize("feed", [lambda s: stored(s), lambda s: stored(*s), lambda s: stored(list(s))])
def test_a_helper_s_events_give_what_its_own_accumulator_gives(helper, feed, provider):
    name, start, final = HELPERS[helper]
    provider.streams = [SAMPLES[name][1]]
    with start(HOSTS[name][1](provider.url)) as stream:
        assert feed(stream) == stored(getattr(stream, final)())


def test_a_fallback_and_a_compaction_are_assembled_as_the_beta_sdk_does(provider):
    cut = claude_block(1, {**USE, "input": {}}, *claude_json(HALVES[0]))
    cut[-1]["incomplete"] = True
    summary = {"type": "compaction_delta", "content": "in short", "encrypted_content": "eA=="}
    fallback = {"type": "fallback", "from": {"model": "claude-opus-4-6"}, "to": {"model": "claude-sonnet-4-6"}}
    events = [
        *claude_block(0, {"type": "compaction", "content": None}, summary),
        *cut,
        *claude_block(1, fallback),
        *claude_block(2, {**USE, "input": {}}),
    ]
    provider.streams = [claude_events(events, "tool_use")]
    with HELPERS["beta"][1](HOSTS["anthropic"][1](provider.url)) as stream:
        [message] = stored(stream)
        assert [message] == stored(stream.get_final_message())
    assert (message["model"], len(message["content"])) == ("claude-sonnet-4-6", 3)


def test_boto3_s_response_holds_its_stream(provider):
    provider.streams = [CONVERSE_EVENTS]
    response = HOSTS["boto3"][1](provider.url).converse_stream(modelId="m", messages=PROMPTS["boto3"])
    assert stored(response) == stored(CONVERSE_EVENTS)


@pytest.mark.parametrize(("name", "model"), [("anthropic", "anthropic/claude-opus-4-6"), ("chat", "openai/gpt-4.1")])
def test_litellm_s_chunks_give_what_its_own_builder_gives(name, model, provider):
    litellm = pytest.importorskip("litellm")

    def stream():
        provider.streams = [SAMPLES[name][1]]
        options = {"stream": True, "stream_options": {"include_usage": True}}
        return litellm.completion(model, HI, api_base=provider.url, api_key="dummy", **options)

    chunks = list(stream())
    assert stored(stream()) == stored(*chunks) == stored(litellm.stream_chunk_builder(chunks))


def test_gemini_s_chunks_may_be_in_snake_case_with_nulls(ask):
    dumped = [chunk.model_dump(mode="json") for chunk in ask("google", GEMINI_EVENTS)]
    assert stored(dumped) == stored(GEMINI_EVENTS)


@pytest.mark.parametrize(
    "calls",
    [
        [("{}", "a", {"id": "1", "index": 0}), ('{"x":1}', "b", {"id": "2", "index": 0})],
        [("{}", "a", {}), ('{"x"', "b", {}), (":1}", None, {})],
        [("{}", "a", {"id": "1", "index": 0}), ('{"x":1}', "b", {"id": "1", "index": 0})],
        [("{", "a", {"index": 0}), ('{"x"', "b", {"index": 1}), ("}", None, {"index": 0}), (":1}", "b", {"index": 1})],
        [("", "a", {"id": "1", "index": 0}), ("{}", None, {"id": "9", "index": 0}), ('{"x":1}', "b", {"index": 1})],
    ],
)
def test_calls_are_told_apart_however_a_host_numbers_them(calls, session):
    chunks = [chat_chunk(chat_call(text, name, **more)) for text, name, more in calls]
    with session.run() as run:
        found = run.record([*chunks, chat_chunk({}, "tool_calls")]).calls
    assert [(call.name, call.arguments) for call in found] == [("a", {}), ("b", {"x": 1})]
    assert len({call.id for call in found}) == 2


def test_the_other_fields_of_a_chat_message_are_assembled():
    def detail(**fields):
        return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}

    hidden = {"type": "reasoning.encrypted", "data": "eA==", "index": 0}
    deltas = [
        *[detail(text="a", signature=""), detail(text="b"), detail(signature="s"), {"reasoning_details": [hidden] * 2}],
        *[{"refusal": "No"}, {"refusal": "pe"}, {"annotations": [1]}, {"annotations": [2]}],
        *[{"audio": {"id": "a", "data": "eA==", "transcript": "x"}}, {"audio": {"data": "eQ==", "transcript": "y"}}],
        *[{"function_call": {"name": "f", "arguments": "{"}}, {"function_call": {"arguments": "}"}}],
    ]
    assert data_of([*map(chat_chunk, deltas), chat_chunk({}, "stop")])["choices"][0]["message"] == {
        "role": "assistant",
        "content": None,
        "reasoning_details": [*detail(text="ab", signature="s")["reasoning_details"], hidden, hidden],
        "refusal": "Nope",
        "annotations": [1, 2],
        "audio": {"id": "a", "data": "eHk=", "transcript": "xy"},
        "function_call": {"name": "f", "arguments": "{}"},
    }


def test_choices_are_kept_apart():
    steps = [(0, "a", None), (1, "x", None), (0, "b", "stop"), (1, "y", "stop")]
    chunks = [{"choices": [{"index": n, "delta": {"content": text}, "finish_reason": end}]} for n, text, end in steps]
    assert [choice["message"]["content"] for choice in data_of(chunks)["choices"]] == ["ab", "xy"]


def test_a_text_completion_streams_too():
    steps = [("a", None), ("b", "length")]
    chunks = [{"object": "text_completion", "choices": [{"text": text, "finish_reason": end}]} for text, end in steps]
    assert [(each["content"][0]["text"], each["stopReason"]) for each in stored(*chunks)] == [("ab", "length")]


def test_a_last_event_without_output_takes_it_from_the_items():
    events = [*RESPONSE_EVENTS[:-1], {"type": "response.completed", "response": {**RESPONSE, "output": []}}]
    assert stored(events) == stored(RESPONSE)


@every_sdk
def test_a_stream_that_ends_early_is_a_failure_with_no_half_call(name):
    events = SAMPLES[name][1]
    end = len(events) - (name in ("chat", "boto3"))  # their usage comes after the end
    for length in range(1, end):
        messages = stored(*events[:length])
        assert messages == stored(events[:length])
        assert messages[-1]["stopReason"] == "error" and "ended before" in messages[-1]["errorMessage"]
        assert [call["arguments"] for call in blocks(messages, "toolCall")] in ([], [ARGUMENTS])
    assert "Hel" in json.dumps(messages[-1])


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "boto3"])  # its stream just ends
@pytest.mark.parametrize("whole", [True, False])
def test_a_lost_connection_keeps_the_text(name, whole, ask, provider, session):
    events = SAMPLES[name][1]
    provider.missing_bytes = 9
    said = next(n for n, event in enumerate(events) if '"lo"' in json.dumps(event))
    with pytest.raises(Exception) as raised, session.run() as run:
        stream = ask(name, events[: said + 1])
        for each in [stream] if whole else stream:
            run.record(each)
    last = session.messages()[-1]
    assert last["stopReason"] == "error" and last["errorMessage"].startswith(raised.type.__name__)
    assert "".join(block.get("text", "") for block in last["content"]) == "Hello"


ERRORS = {
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}},
    "chat": {"error": {"message": "busy"}},
    "responses": {"type": "error", "code": "server_error", "message": "busy", "sequence_number": 9},
    "google": {"error": {"code": 503, "message": "busy"}},
    "boto3": {"throttlingException": {"message": "busy"}},
}


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_event_is_a_failed_attempt(name, ask, session):
    events = [*SAMPLES[name][1][:2], ERRORS[name]]
    for messages in (stored(*events), stored(events), stored(ERRORS[name])):
        assert [(each["stopReason"], each["errorMessage"]) for each in messages] == [("error", "busy")]
    with suppress(Exception), session.run() as run:  # most SDKs raise it
        run.record(ask(name, events))
    assert "busy" in session.messages()[-1]["errorMessage"]


def test_an_orderly_end_does_not_undo_an_error_event():
    events = [*TEXT_ONLY[:2], ERRORS["chat"], TEXT_ONLY[2]]
    assert [(each["stopReason"], each["errorMessage"]) for each in stored(events)] == [("error", "busy")]


def test_an_interrupt_that_is_also_given_to_fail_is_stored_once(session):
    def chunks():
        yield TEXT_ONLY[0]
        raise KeyboardInterrupt

    with session.run() as run:
        try:
            run.record(chunks())
        except KeyboardInterrupt as error:
            run.fail(error)
    assert [each["stopReason"] for each in session.messages()[1:]] == ["aborted"]


@every_sdk
def test_a_retry_replaces_a_stream_that_broke_off(name):
    events = SAMPLES[name][1]
    first = json.loads(json.dumps(events[:3]).replace('"c1"', '"c0"').replace('"r1"', '"r0"'))
    assert stored(*first, *events) == stored(first, events) == stored(events)


def test_fail_takes_over_the_text_of_an_open_stream(session):
    with session.run() as run:
        run.record(TEXT_ONLY[0])
        run.fail(TimeoutError("slow"))
        assert run.end_stream() is None and len(session.messages()) == 1
        run.fail("and again")
    assert (session.messages()[-1]["content"][0]["text"], session.messages()[-1]["errorMessage"]) == (
        "Hel",
        "and again",
    )


LIMITED = [
    claude_events(claude_block(0, {**USE, "input": {}}, *claude_json(HALVES[0])), "max_tokens"),
    claude_events(claude_block(0, {**USE, "input": {}}), "max_tokens"),
    [*CHAT_EVENTS[:6], chat_chunk({}, "length")],
    [*CONVERSE_EVENTS[:-4], *converse_block(4), {"messageStop": {"stopReason": "max_tokens"}}],
    [*GEMINI_EVENTS[:5], gemini_chunk(end="MAX_TOKENS")],
    [*RESPONSE_EVENTS[:-3], {"type": "response.incomplete", "response": {"output": []}}],
]


@pytest.mark.parametrize("events", LIMITED)
def test_a_call_that_the_output_limit_cut_is_left_out(events):
    messages = stored(*events)
    assert [each["stopReason"] for each in messages] == ["length"] and not blocks(messages, "toolCall")


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, asyncio.CancelledError, GeneratorExit])
@pytest.mark.parametrize("whole", [True, False])
def test_an_interrupted_stream_is_aborted(interrupt, whole, session):
    def chunks():
        yield from CHAT_EVENTS[:6]
        raise interrupt

    with pytest.raises(interrupt), session.run() as run:
        for each in [chunks()] if whole else chunks():
            run.record(each)
    [message] = session.messages()[1:]
    assert (message["stopReason"], message["content"][-1]) == ("aborted", {"type": "text", "text": "Hello"})


@pytest.mark.parametrize(
    "next_step",
    [
        lambda session, run: session.replay("openai/gpt-4.1").messages[1],
        lambda session, run: session.display()[1],
        lambda session, run: session.append("more") and session.messages()[1],
        lambda session, run: run.end_stream().message,
        lambda session, run: run.record({"role": "user", "content": "more"}) and session.messages()[1],
    ],
)
def test_a_reply_whose_usage_never_comes_is_seen_by_the_next_step(next_step, session):
    with session.run() as run:
        for chunk in TEXT_ONLY:
            assert run.record(chunk) is None
        assert "Hello" in str(next_step(session, run))
    assert json.dumps(session.messages()).count("Hello") == 1


def test_usage_that_comes_too_late_is_no_new_attempt(session):
    with session.run() as run:
        for chunk in TEXT_ONLY:
            run.record(chunk)
        session.display()
        run.record(chat_chunk(None, usage=CHAT_USAGE))
        assert run.end_stream().text == "Hello"
    assert len(session.messages()) == 2


def test_a_result_that_comes_in_mid_stream_follows_its_reply():
    result = {"role": "toolResult", "toolCallId": "toolu_1", "content": "sunny"}
    assert stored(*CLAUDE_EVENTS[:-2], result, *CLAUDE_EVENTS[-2:]) == stored(CLAUDE_EVENTS, result)


def test_an_event_of_a_new_kind_is_passed_over():
    events = [*CLAUDE_EVENTS[:4], {"type": "weather_report"}, *CLAUDE_EVENTS[4:]]
    assert stored(*events) == stored(CLAUDE_EVENTS) and data_of(events) == data_of(CLAUDE_EVENTS)


def test_a_failed_attempt_does_not_use_up_the_key(session):
    with session.run() as run:
        run.record(CHAT_EVENTS[:7], key="k")
        first = run.record(TEXT_ONLY, key="k")
        assert run.record(TEXT_ONLY, key="k") == first
    assert [each["stopReason"] for each in session.messages()[1:]] == ["toolUse", "stop"]


def test_an_empty_stream_is_a_failed_attempt():
    assert "no chunks" in stored(iter([]))[0]["errorMessage"]


@every_sdk
def test_append_takes_a_whole_stream_but_no_chunk(name, ask, session):
    events = SAMPLES[name][1]
    for chunk in list(ask(name, events))[: -1 if name == "google" else None]:
        with pytest.raises(InputError, match="one chunk of a stream"):
            session.append(chunk)
    with pytest.raises(InputError, match="not part of the reply"):
        session.append([*events, HI[0]])
    session.append(ask(name, events))
    assert session.messages()[1:] == stored(ask(name, events))


def test_chunks_cost_no_database_work(session, monkeypatch):
    used = []
    for name in ("take_in", "append"):
        method = getattr(Journal, name)
        monkeypatch.setattr(Journal, name, lambda *a, name=name, method=method: used.append(name) or method(*a))
    with session.run() as run:
        for chunk in CHAT_EVENTS:
            run.record(chunk)
    assert used == ["take_in", "append"]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@given(st.sampled_from(list(SAMPLES)), st.booleans(), st.data())
def test_a_value_of_the_wrong_type_gives_a_reply_or_a_clear_error(name, streamed, data):
    value = json.loads(json.dumps(SAMPLES[name][streamed]))
    if streamed:
        value = value[: data.draw(st.integers(1, len(value)))]
    for _ in range(2):
        holder, key = data.draw(st.sampled_from(list(places(value))))
        holder[key] = data.draw(st.sampled_from([None, True, -1, 1.5, "", "x", [], [None], [{}], {}, {"a": []}]))
        value = copy.deepcopy(value)
    with suppress(InputError):
        assert stored(value)
