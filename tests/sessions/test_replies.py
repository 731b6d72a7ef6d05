"""Responses: their stop reasons, usage and calls' ids, and whose failure an exception is."""

import json
import re
from typing import get_args

import pydantic
import pytest
from anthropic.types.beta import BetaStopReason
from clients import HOSTS
from google.genai import types
from server import CHAT_REPLY, CLAUDE_REPLY, REPLIES, RESPONSES_REPLY
from streamed import (
    ARGUMENTS,
    CALLED,
    CHAT,
    CLAUDE,
    CONVERSE,
    GEMINI,
    HALVES,
    RESPONSE,
    SAID,
    chat_call,
    chat_reply,
    gemini_chunk,
)

from transcript_hygiene import Target
from transcript_hygiene.formats import FORMATS
from transcript_hygiene.rules.matching import STAND_IN
from transcript_hygiene.sessions.intake import wire_messages

OPUS, GPT, FLASH = "anthropic/claude-opus-4-6", "openai/gpt-4.1", "google/gemini-2.5-flash"


@pytest.fixture
def session(store):
    opened = store.session("s")
    opened.append("hi")
    return opened


def appended(session, reply, **options):
    session.append(reply, **options)
    return session.messages()[-1]


def recorded(session, reply, **options):
    with session.run() as run:
        return run.record(reply, **options)


def outcome(message):
    return message.get("errorType") or message["stopReason"]


def result(call, text):
    return {"role": "toolResult", "toolCallId": call.id, "content": text}


@pytest.mark.parametrize("origin", [None, OPUS])
def test_a_recorded_string_is_the_assistant_s(session, origin):
    reply = recorded(session, "Hello", origin=origin)
    assert (reply.text, reply.calls, reply.stop, reply.message) == ("Hello", [], "stop", session.messages()[-1])
    assert session.replay(OPUS).messages[1]["role"] == "assistant"


def test_every_stop_reason_of_anthropic(session):
    found = {r: outcome(appended(session, {**CLAUDE_REPLY, "stop_reason": r})) for r in get_args(BetaStopReason)}
    assert found == {
        **dict.fromkeys(["end_turn", "stop_sequence"], "stop"),
        **dict.fromkeys(["max_tokens", "model_context_window_exceeded", "pause_turn", "compaction"], "length"),
        **{"tool_use": "toolUse", "server_timeout": "error", "refusal": "refusal"},
        "schema_enforcement_failed": "invalid_output",
    }


def test_every_stop_reason_of_bedrock(session, provider):
    reasons = HOSTS["boto3"][1](provider.url).meta.service_model.shape_for("StopReason").enum
    assert {r: outcome(appended(session, {**REPLIES["bedrock"], "stopReason": r})) for r in reasons} == {
        **dict.fromkeys(["end_turn", "stop_sequence"], "stop"),
        **dict.fromkeys(["max_tokens", "model_context_window_exceeded"], "length"),
        **dict.fromkeys(["guardrail_intervened", "content_filtered"], "refusal"),
        **dict.fromkeys(["malformed_model_output", "malformed_tool_use"], "invalid_output"),
        "tool_use": "toolUse",
    }


def test_every_stop_reason_of_gemini(session):
    for reason in list(types.FinishReason)[1:]:
        response = types.GenerateContentResponse(**gemini_chunk({"text": "a"}, end=reason))
        message = appended(session, response)
        expected = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "length"}.get(reason.value, "error")
        assert (message["stopReason"], message["rawStopReason"]) == (expected, reason.value)
    for reason in types.BlockedReason:
        response = types.GenerateContentResponse(promptFeedback={"blockReason": reason})
        for given in (response, response.model_dump()):
            message = appended(session, given)
            assert (outcome(message), message["rawStopReason"]) == ("refusal", reason.value)


def incomplete(reason):
    return {**RESPONSES_REPLY, "status": "incomplete", "incomplete_details": {"reason": reason}}


def via_gateway(**fields):
    return {"choices": [{"message": {"content": "a"}, "finish_reason": "stop", **fields}]}


REFUSED = {**RESPONSES_REPLY, "output": [{**SAID, "content": [{"type": "refusal", "refusal": "No."}]}]}


@pytest.mark.parametrize(
    ("response", "expected", "raw"),
    [
        (chat_reply("content_filter", content="a"), "refusal", "content_filter"),
        (chat_reply("stop", refusal="No."), "refusal", "stop"),
        (chat_reply("model_length", content="a"), "length", "model_length"),
        (chat_reply("error", content="a"), "error", "error"),
        (chat_reply("eos", content="a"), "stop", "eos"),
        (via_gateway(native_finish_reason="MALFORMED_FUNCTION_CALL"), "invalid_output", "MALFORMED_FUNCTION_CALL"),
        (via_gateway(provider_specific_fields={"native_finish_reason": "error"}), "error", "error"),
        (via_gateway(error={"message": "busy"}), "error", "stop"),
        ({**CHAT_REPLY, "choices": []}, "error", None),
        ({"choices": [{"text": "a", "finish_reason": "length"}]}, "length", "length"),
        ({"choices": [{"messages": [{"content": "a"}], "finish_reason": "stop"}]}, "stop", "stop"),
        (incomplete("max_output_tokens"), "length", "max_output_tokens"),
        (incomplete("content_filter"), "refusal", "content_filter"),
        (incomplete("something_new"), "length", "something_new"),
        (REFUSED, "refusal", "completed"),
        ({**RESPONSES_REPLY, "status": "queued", "output": []}, "unfinished", "queued"),
        ({**RESPONSES_REPLY, "status": "failed", "output": None}, "error", "failed"),
        ({**RESPONSES_REPLY, "status": "cancelled"}, "aborted", "cancelled"),
        ({**CLAUDE_REPLY, "stop_reason": None}, "unfinished", None),
    ],
)
def test_other_stop_reasons(session, response, expected, raw):
    message = appended(session, response)
    assert (outcome(message), message.get("rawStopReason")) == (expected, raw)
    assert session.entries()[-1].data == response


@pytest.mark.parametrize(
    "response",
    [
        REFUSED,
        chat_reply("stop", refusal="No."),
        gemini_chunk({"text": "No."}, end="SAFETY"),
        {**CLAUDE, "stop_reason": "refusal", "content": [{"type": "text", "text": "No."}, CLAUDE["content"][-1]]},
    ],
)
def test_a_refusal_is_stored_at_once_and_stays(session, response):
    with session.run() as run:
        reply = run.record(response)
        assert (reply.text, reply.refused, reply.stop, reply.calls) == ("No.", True, "error", [])
        run.record("Something else")
    assert "No." in json.dumps(session.display()) and "No." in str(session.replay(OPUS).request)


@pytest.mark.parametrize(
    "response", [{**CLAUDE, "stop_reason": "schema_enforcement_failed"}, {**RESPONSE, "status": "in_progress"}]
)
def test_calls_that_must_not_run_are_held_back_with_their_reply(session, response):
    with session.run() as run:
        assert run.record(response) is None and len(session.messages()) == 1
    assert session.entries()[-1].data == response
    assert "look" not in str(session.replay(GPT).request)


@pytest.mark.parametrize(
    "response",
    [
        {**CLAUDE, "stop_reason": "max_tokens"},
        {**CONVERSE, "stopReason": "max_tokens"},
        chat_reply("length", content="Hello", **chat_call(HALVES[0], "look", id="a")),
        chat_reply("length", content="Hello", **chat_call("", "look", id="a")),
        {**incomplete("max_output_tokens"), "output": [SAID, {**CALLED, "arguments": "", "status": "incomplete"}]},
    ],
)
def test_a_call_that_the_output_limit_cut_is_not_run_or_sent(session, response):
    reply = recorded(session, response)
    assert (reply.text, reply.stop, reply.calls) == ("Hello", "length", [])
    assert "look" not in str(session.replay(GPT).request)


def test_arguments_that_are_not_json_can_be_answered(session):
    [call] = recorded(session, chat_reply("tool_calls", **chat_call("{oops", "look", id="a"))).calls
    session.append(result(call, "bad JSON"))
    assert call.arguments == "{oops" and "bad JSON" in str(session.replay(GPT).request)


@pytest.mark.parametrize(
    ("api", "response"),
    [
        ("anthropic", {**CLAUDE, "stop_reason": "server_timeout"}),
        ("bedrock", {**CONVERSE, "stopReason": "error"}),
        ("openai-chat", {**CHAT, "error": {"message": "busy"}}),
        ("openai-responses", {**RESPONSE, "status": "failed"}),
        ("gemini", {**GEMINI, "candidates": [{**GEMINI["candidates"][0], "finishReason": "OTHER"}]}),
    ],
)
def test_the_facts_of_a_failed_response_keep_their_format(session, api, response):
    reply = recorded(session, response)
    assert (reply.stop, reply.text, reply.calls[0].arguments) == ("toolUse", "", ARGUMENTS)
    facts = session.entries()[1]
    sent = json.dumps(wire_messages(FORMATS[facts.format], facts.data))
    assert facts.format == api and "look" in sent and "Hel" not in sent
    assert "".join(block["text"] for block in session.messages()[-1]["content"]) == "Hello"


def chat_usage(**fields):
    return {**CHAT_REPLY, "usage": {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105, **fields}}


CLAUDE_USAGE = {"input_tokens": 100, "output_tokens": 5, "cache_read_input_tokens": 30}
GEMINI_USAGE = {
    "promptTokenCount": 100, "cachedContentTokenCount": 30, "candidatesTokenCount": 5, "thoughtsTokenCount": 2,
    "toolUsePromptTokenCount": 1000,
}  # fmt: skip
DETAILS = {"cached_tokens": 30, "cache_write_tokens": 50}


@pytest.mark.parametrize(
    ("response", "counts"),
    [
        ({**CLAUDE_REPLY, "usage": {**CLAUDE_USAGE, "cache_creation_input_tokens": 50}}, (100, 5, 30, 50, 0)),
        (
            {**CLAUDE_REPLY, "usage": {**CLAUDE_USAGE, "iterations": [{"type": "compaction", "output_tokens": 9}]}},
            (100, 14, 30, 0, 0),
        ),
        ({**CONVERSE, "usage": {"inputTokens": 9, "cacheReadInputTokens": 3, "totalTokens": 12}}, (9, 0, 3, 0, 0)),
        (chat_usage(prompt_tokens_details=DETAILS), (20, 5, 30, 50, 0)),
        (chat_usage(prompt_cache_hit_tokens=30, prompt_cache_miss_tokens=70), (70, 5, 30, 0, 0)),
        (chat_usage(cache_read_input_tokens=30, cache_creation_input_tokens=50), (20, 5, 30, 50, 0)),
        (chat_usage(completion_tokens_details={"reasoning_tokens": 2}), (100, 5, 0, 0, 2)),
        (chat_usage(completion_tokens_details={"reasoning_tokens": 2}, total_tokens=107), (100, 7, 0, 0, 2)),
        ({**RESPONSE, "usage": {"input_tokens": 100, "input_tokens_details": DETAILS}}, (20, 0, 30, 50, 0)),
        ({**GEMINI, "usageMetadata": GEMINI_USAGE}, (1070, 7, 30, 0, 2)),
        (types.GenerateContentResponse(usageMetadata=GEMINI_USAGE).model_dump(), (1070, 7, 30, 0, 2)),
    ],
)
def test_every_token_is_counted_once(session, response, counts):
    usage = appended(session, response)["usage"]
    assert (
        tuple(usage.get(key, 0) for key in ("input", "output", "cacheRead", "cacheWrite", "reasoningTokens")) == counts
    )
    assert usage["totalTokens"] == sum(counts[:4])


def test_a_gateway_s_cost_is_kept(session):
    assert appended(session, chat_usage(cost=0.25))["usage"]["cost"]["total"] == 0.25


def test_what_parse_adds_is_not_sent_back(session, provider):
    class Place(pydantic.BaseModel):
        city: str

    client, text = HOSTS["chat"][1](provider.url), '{"city": "Bern"}'
    part = {"type": "output_text", "text": text, "annotations": []}
    provider.script = [chat_reply("stop", content=text), {**RESPONSE, "output": [{**SAID, "content": [part]}]}]
    hi = [{"role": "user", "content": "hi"}]
    for response in (
        client.chat.completions.parse(model="gpt-4.1", messages=hi, response_format=Place),
        client.responses.parse(model="gpt-5.2", input=hi, text_format=Place),
    ):
        assert recorded(session, response).text == text
        entry = session.entries()[-1]
        assert "parsed" not in json.dumps(wire_messages(FORMATS[entry.format], entry.data))


def two_calls(id):
    calls = [chat_call("{}", name, id=id)["tool_calls"][0] for name in ("charge", "check")]
    return chat_reply("tool_calls", tool_calls=calls)


WITHOUT_IDS = [
    gemini_chunk(*[{"functionCall": {"name": name, "args": {}}} for name in ("charge", "check")], end="STOP"),
    two_calls(""),
    two_calls("null"),
    two_calls("call_0"),
    two_calls("call_0")["choices"][0]["message"],
    {**RESPONSE, "output": [{**CALLED, "name": name, "id": f"fc_{name}"} for name in ("charge", "check")]},
    {"role": "assistant", "content": [{"type": "toolCall", "name": n, "arguments": {}} for n in ("charge", "check")]},
]


@pytest.mark.parametrize("reply", WITHOUT_IDS)
def test_a_result_cannot_go_to_another_call(session, reply):
    before = json.dumps(reply)
    charge, check = recorded(session, reply).calls
    assert re.fullmatch("call_minted_[a-z0-9_]{1,28}", check.id) and charge.id not in ("", check.id)
    assert json.dumps(session.entries()[-1].data) == json.dumps(reply) == before
    session.append(result(check, "FINE"))
    answers = [part["functionResponse"] for part in session.replay(FLASH).messages[-1]["parts"]]
    assert {answer["name"]: "FINE" in str(answer) for answer in answers} == {"charge": False, "check": True}


def test_minted_ids_are_new_each_time_but_for_a_repeated_key(session):
    legacy = chat_reply("function_call", function_call={"name": "look", "arguments": "{}"})
    ids = [recorded(session, legacy, key=key).calls[0].id for key in (None, None, "a", "b", "a")]
    assert len(set(ids)) == 4 and ids[4] == ids[2]
    assert [message["content"][0]["id"] for message in session.messages()[1:]] == ids[:4]


def test_the_model_that_was_asked_for_is_kept_if_another_answers(session):
    def requested(origin):
        return appended(session, RESPONSE, origin=origin).get("requestedModel")

    assert requested(Target("azure", "prod", "openai-responses")) == requested("azure/prod") == "prod"
    assert requested(Target("azure", "prod", "openai-chat")) is requested("openai/gpt-5.2") is None


@pytest.mark.parametrize("answered", [0, 1])
def test_a_tool_s_exception_is_not_the_model_s_failure(session, answered):
    with pytest.raises(KeyError), session.run() as run:
        for call in run.record(two_calls("")).calls[:answered]:
            run.record(result(call, "done"))
        raise KeyError("secret")
    assert len(session.messages()) == 2 + answered and "secret" not in str(session.entries())
    assert str(session.replay(GPT).request).count(STAND_IN) == 2 - answered


def test_nor_is_an_exception_after_the_last_reply(session):
    with pytest.raises(KeyError), session.run() as run:
        run.record("Hello")
        raise KeyError
    assert len(session.messages()) == 2


@pytest.mark.parametrize("replays", [False, True])
def test_an_exception_after_the_results_is_the_model_s_failure(session, replays):
    with pytest.raises(TimeoutError), session.run() as run:
        for call in run.record(two_calls("")).calls:
            (session.append if replays else run.record)(result(call, "done"))
        if replays:
            session.replay(GPT)
        raise TimeoutError("secret")
    assert session.messages()[-1]["errorMessage"] == "TimeoutError: secret"
    assert "secret" not in str(session.replay(GPT).request) + str([session.display(), session.to_summarise()])
