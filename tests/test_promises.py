"""The six promises, over every format and provider family."""

import copy
import json
import os
import re
import subprocess
import sys

import pytest
from histories import FORMATS, TARGETS, assistant, body, build, call, conversations, key_of, result, user
from hypothesis import given
from hypothesis import strategies as st
from strict import refusal

from transcript_hygiene import check, repair
from transcript_hygiene.rules.stand_ins import STAND_IN

formats, targets, tidies = st.sampled_from(FORMATS), st.sampled_from(TARGETS), st.booleans()


def dumped(value):
    return json.dumps(value, default=repr)


@given(conversations(), formats, targets, tidies)
def test_the_output_is_accepted(conversation, source, target, tidy):
    request = repair(body(source, conversation), target, source=source, tidy=tidy).request
    assert refusal(target.api, target.model.lower(), request) is None


@given(conversations(), targets, st.sampled_from([None, {"future": [1]}]))
def test_no_harm(conversation, target, extra):
    clean = repair(body(target.api, conversation), target, source=target.api).request
    messages = [{**message, "x-extra": extra} for message in clean[key_of(target.api)]]
    request = {**clean, key_of(target.api): messages}
    assert repair(request, target, source=target.api).request is request

    damaged = {**request, key_of(target.api): messages + build(target.api, [user("so"), assistant(call("lost00001"))])}
    fixed = repair(damaged, target, source=target.api)
    assert fixed.changes
    assert all(a is b for a, b in zip(fixed.request[key_of(target.api)], messages[:-2], strict=False))


@given(conversations(), formats, targets)
def test_nothing_is_lost_silently(conversation, source, target):
    given_body = body(source, conversation)
    fixed = repair(given_body, target, source=source, tidy=False)
    blocks = [block for _, blocks in conversation for block in blocks]
    ids = [block[1].strip() for block in blocks if block[0] == "call"]
    wanted = [b[1] for b in blocks if b[0] == "text" and b[1].startswith("said")]
    wanted += [b[3] for b in blocks if b[0] == "result" and ids.count(b[1].strip()) == 1]
    assert [word for word in wanted if word not in dumped(fixed.request)] == []
    if source == target.api:
        assert bool(fixed.changes) == (fixed.request != given_body)


@given(conversations(), formats, targets, tidies)
def test_reasoning_never_becomes_visible_text(conversation, source, target, tidy):
    request = repair(body(source, conversation), target, source=source, tidy=tidy).request
    without_reasoning = re.sub(
        r'"(thinking|reasoning|reasoning_content)": "[^"]*"|"reasoningText": {[^}]*}|"text": "\w*", "thought": true',
        "",
        dumped(request),
    )
    assert not re.search(r"thought\dx", without_reasoning)


@given(conversations(), formats, targets, tidies)
def test_the_input_is_untouched_and_a_second_repair_changes_nothing(conversation, source, target, tidy):
    given_body = body(source, conversation)
    before = copy.deepcopy(given_body)
    fixed = repair(given_body, target, source=source, tidy=tidy)
    assert given_body == before
    assert repair(fixed.request, target, source=target.api).changes == []


@given(conversations(), targets)
def test_cleaned_native_messages_stay_as_they_are(conversation, target):
    once = repair(build("openclaw", conversation), target, source="openclaw", to="openclaw").messages
    assert repair(once, target, source="openclaw", to="openclaw").messages == once


@given(conversations(), formats, targets)
def test_check_lists_what_repair_changes(conversation, source, target):
    history = body(source, conversation)
    assert check(history, target, source=source) == repair(history, target, source=source, tidy=False).changes


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_stored_stand_in_yields_to_the_real_result(target):
    stored = repair(body(target.api, [user("go"), assistant(call("call00001"))]), target, source=target.api).request
    key = key_of(target.api)
    if "gemma" in target.model:
        assert STAND_IN in dumped(stored)  # as text, for want of tool turns
        return
    grown = {**stored, key: stored[key] + build(target.api, [result("call00001", "the real one")])}
    text = dumped(repair(grown, target, source=target.api).request)
    assert "the real one" in text
    assert STAND_IN not in text and "aborted" not in text


@given(conversations(damaged=False), formats, targets)
def test_what_was_sent_stays_the_same(conversation, source, target):
    # Reasoning that goes when its turn closes, and its stand-ins on the wire, are documented exceptions.
    conversation = [(role, [b for b in blocks if b[0] != "think"]) for role, blocks in conversation]
    conversation = [
        (r, [(b[0], "again.", *b[2:]) if b[0] in ("call", "result") else b for b in bs]) for r, bs in conversation
    ]
    sent = []
    for n, (role, _) in enumerate(conversation):
        if role == "assistant":
            now = repair(body(source, conversation[:n]), target, source=source, tidy=True).request[key_of(target.api)]
            assert now[: len(sent)] == sent
            sent = now[:-1]


def test_the_output_is_the_same_in_every_process():
    program = (
        "import json, histories as h, transcript_hygiene as t\n"
        "talk = [h.user('a')] + [x for i in ('x.y', 'x.y', '', '#') for x in (h.assistant(h.call(i)), h.result(i))]\n"
        "print(json.dumps([t.repair(h.body('openclaw', talk), to).request for to in h.TARGETS]))"
    )
    outputs = {
        subprocess.run(
            [sys.executable, "-c", program],
            env={**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": os.path.dirname(__file__)},
            capture_output=True,
            check=True,
        ).stdout
        for seed in ("1", "2")
    }
    assert len(outputs) == 1
