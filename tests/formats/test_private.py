"""An application's own fields never reach a wire, and a tool's data of the same name always does."""

import copy
import json

import pytest
from histories import FORMATS, TARGETS, assistant, body, call, key_of, result, user
from mangling import SETTINGS, TALK

from transcript_hygiene import Store, repair

TARGET_OF = {target.api: target for target in reversed(TARGETS)}
DATA_KEYS = ("input", "arguments", "args", "response")


def structure(value):
    """Every object of a message that is not a tool's data."""
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key not in DATA_KEYS]
    for item in value if isinstance(value, list) else []:
        yield from structure(item)


def with_secrets(format, field):
    """The same request, with the field in each of its places in turn."""
    clean = body(format, TALK, **SETTINGS[format])

    def places(request):
        return list(structure([request[key_of(format)], request.get("system"), request.get("systemInstruction")]))

    for n in range(len(places(clean))):
        request = copy.deepcopy(clean)
        places(request)[n][field] = {"note": "PRIVATE"}
        yield request


@pytest.mark.parametrize("field", ["details", "provenance", "usage"])
@pytest.mark.parametrize("format", FORMATS)
def test_from_any_place_to_any_format(format, field):
    for request in with_secrets(format, field):
        before = copy.deepcopy(request)
        for api, target in TARGET_OF.items():
            fixed = repair(request, target, source=format)
            assert "PRIVATE" not in json.dumps(fixed.request, default=repr)
            assert api != format or "private-field" in [change.rule for change in fixed.changes]
        assert request == before


@pytest.mark.parametrize("api", TARGET_OF)
def test_from_a_stored_session(api):
    for request in with_secrets(api, "details"):
        with Store(":memory:") as store:
            store.session("s").append(request[key_of(api)], origin=TARGET_OF[api])
            assert "PRIVATE" not in json.dumps(store.session("s").replay(TARGET_OF[api]).request, default=repr)


def test_from_a_block_that_is_stored_for_one_format():
    item = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    native = {
        "type": "native",
        "format": "openai-responses",
        "resumable": True,
        "block": {**item, "details": "PRIVATE"},
    }
    history = [{"role": "user", "content": "a"}, {"role": "assistant", "content": [native], "stopReason": "stop"}]
    assert repair(history, "openai/gpt-5.2").messages[1] == item


@pytest.mark.parametrize("api", TARGET_OF)
def test_a_tools_data_keeps_keys_of_these_names(api):
    data = {"details": {"usage": "daily"}, "provenance": "farm"}
    request = body(api, [user("a"), assistant(call("call00001", arguments=data)), result("call00001")], **SETTINGS[api])
    if api == "gemini":
        request["contents"][2]["parts"][0]["functionResponse"]["response"] = data
    if api == "bedrock":
        request["messages"][2]["content"][0]["toolResult"]["content"] = [{"json": data}]
    sent = json.dumps(repair(request, TARGET_OF[api], source=api).request)
    assert sent.count("daily") == sent.count("farm") == json.dumps(request).count("farm")
