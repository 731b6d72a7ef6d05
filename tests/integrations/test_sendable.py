"""`sdk_arguments` goes into the real SDKs, and their objects are read as they would send them."""

import datetime
import json

import pytest
from histories import PNG, assistant, body, call, result, user
from requests_of import ASKED, CLAUDE, CONVERSE, GEMINI, GPT_4, GPT_5, MISTRAL, leaves
from server import CLAUDE_REPLY, RESPONSES_REPLY

from transcript_hygiene import protect, repair

clients = pytest.importorskip("clients")
anthropic, openai, pydantic, types = map(pytest.importorskip, ("anthropic", "openai", "pydantic", "google.genai.types"))

TALK = [
    ("user", [("text", "look"), ("image",)]),
    assistant(call("abcdefghi")),
    result("abcdefghi"),
    assistant("ok"),
    user("b"),
]
HI = {"role": "user", "content": "hi"}
SENDERS = {
    CLAUDE: ("anthropic", lambda client, arguments: client.messages.create(**arguments)),
    CONVERSE: ("boto3", lambda client, arguments: client.converse(**arguments)),
    GEMINI: ("google", lambda client, arguments: client.models.generate_content(**arguments)),
    GPT_4: ("chat", lambda client, arguments: client.chat.completions.create(**arguments)),
    GPT_5: ("responses", lambda client, arguments: client.responses.create(**arguments)),
    MISTRAL: (
        "mistral",
        lambda client, arguments: (client.chat.stream if arguments.get("stream") else client.chat.complete)(
            **arguments
        ),
    ),
}


def values_in(request):
    """By their paths. google-genai spells some keys in snake case."""
    return {str(path).replace("_", "").lower(): value for path, value in leaves(request) if path[0] != "modelId"}


@pytest.mark.parametrize("target", SENDERS, ids=str)
@pytest.mark.parametrize("format", ASKED)
def test_every_setting_of_a_request_reaches_the_wire(provider, format, target):
    host, send = SENDERS[target]
    client = clients.HOSTS[host][1](provider.url)
    named = {"model": "acme-1"} if format == "openai-chat" else {}
    for n in range(5):
        stated = {key: values[n % len(values)] for key, values in ASKED[format].items()}
        fixed = repair(body(format, TALK, **stated, **named), target, source=format)
        reply = send(client, fixed.sdk_arguments)
        if fixed.request.get("stream"):
            list(reply)
        seen = provider.seen[-1]
        asked = {key: value for key, value in fixed.request.items() if key not in ("messages", "contents", "input")}
        sent = values_in(seen.body)
        assert {path: value for path, value in values_in(asked).items() if sent.get(path) != value} == {}
        assert seen.status == 200 and PNG in seen.raw.decode().replace("-", "+").replace("_", "/")


def test_settings_in_an_sdks_own_object_are_kept(provider):
    client = clients.google(provider.url)
    request = {"contents": "hi", "config": types.GenerateContentConfig(temperature=0, system_instruction="s")}
    client.models.generate_content(**repair(request, GEMINI).sdk_arguments)
    assert provider.seen[0].body["generationConfig"] == {"temperature": 0}
    assert {"temperature": 0, "system": "s"}.items() <= repair(request, CLAUDE).request.items()


def test_protect_keeps_the_format_whatever_the_body_looks_like(provider):
    client = protect(clients.keyed(openai.OpenAI)(provider.url), provider="anthropic")
    client.chat.completions.create(model="claude-opus-4-6", messages=[HI], stop=["a"], extra_body={"system": "s"})
    assert provider.seen[0].body == {"model": "claude-opus-4-6", "messages": [HI], "stop": ["a"], "system": "s"}


def test_a_null_that_the_reply_had_is_kept_and_a_date_can_be_stored(store):
    cited = {"type": "char_location", "cited_text": "a", "document_index": 0, "document_title": None}
    content = [{"type": "text", "text": "a", "citations": [{**cited, "start_char_index": 0, "end_char_index": 1}]}]
    container = {"id": "c", "expires_at": "2027-01-01T00:00:00Z"}
    reply = anthropic.types.Message.model_validate({**CLAUDE_REPLY, "content": content, "container": container})
    assert (
        repair(iter([HI, {"role": "assistant", "content": reply.content}, HI]), CLAUDE).messages[1]["content"]
        == content
    )
    session = store.session("s")
    for message in ("hi", reply, "more"):
        session.append(message)
    assert session.replay(CLAUDE).messages[1]["content"] == content
    assert "2027-01-01T00:00:00Z" in str(session.entries())


def test_what_parse_adds_is_neither_sent_nor_stored(provider, store):
    class When(pydantic.BaseModel):
        day: datetime.date

    item = {
        "type": "function_call",
        "call_id": "call_1",
        "name": "When",
        "arguments": json.dumps({"day": "2027-01-01"}),
    }
    provider.script.append({**RESPONSES_REPLY, "output": [item]})
    client = clients.keyed(openai.OpenAI)(provider.url)
    reply = client.responses.parse(model="gpt-5.2", input=[HI], tools=[openai.pydantic_function_tool(When)])
    assert repair([HI, *reply.output], GPT_5).messages[1] == item
    store.session("s").append(reply)
    assert "parsed_arguments" not in str(store.session("s").entries())


def test_googles_bytes_and_dates_survive(store):
    content = types.Content(role="model", parts=[types.Part(text="a", thought_signature=b"\xff\xfe")])
    assert repair(iter(["hi", content, "b"]), GEMINI).messages[1]["parts"][0]["thoughtSignature"] == b"\xff\xfe"
    made = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC)
    store.session("s").append(types.GenerateContentResponse(candidates=[{"content": content}], create_time=made))
    assert "2027-01-01T00:00:00Z" in str(store.session("s").entries())
