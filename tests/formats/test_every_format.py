"""What holds for every declared format. It needs no builder, so a new format is tested as soon as it is listed."""

import dataclasses
import json
import re

import pytest
from checks import assert_same_as_repair
from histories import CLAUDE, body, build, conversations, user
from hypothesis import given, settings

from transcript_hygiene import Store, Target, repair
from transcript_hygiene.core.dialect import wire_formats
from transcript_hygiene.formats import FORMATS
from transcript_hygiene.formats.reading import MALFORMED

every_format = pytest.mark.parametrize("api", wire_formats())


def words_in(request):
    return set(re.findall(r"(?:said|output)\d+x", json.dumps(request, default=repr)))


@every_format
@settings(max_examples=settings().max_examples // 4)
@given(conversations())
def test_what_it_writes_it_reads_back_whole_and_finds_clean(api, conversation):
    target, given_body = Target("any", "model", api), body("anthropic", conversation)
    written = repair(given_body, target, source="anthropic").request
    assert words_in(written) >= words_in(repair(given_body, CLAUDE, source="anthropic").request)
    assert repair(written, target, source=api).request is written
    assert words_in(repair(written, CLAUDE, source=api).request) == words_in(written)


@every_format
@settings(max_examples=settings().max_examples // 10)
@given(conversations())
def test_a_replay_to_it_equals_a_repair(api, conversation):
    with Store(":memory:") as store:
        for message in build("openclaw", conversation):
            store.session("s").append(message)
            assert_same_as_repair(store.session("s"), Target("any", "model", api))


@every_format
@pytest.mark.parametrize(
    "setting",
    [
        {"max_tokens": 7},
        {},
        *[{"tool_choice": {"type": kind}} for kind in ("any", "none")],
        {"tool_choice": {"type": "tool", "name": "look"}},
    ],
    ids=str,
)
def test_a_setting_comes_back_or_is_reported(api, setting):
    given_body = body("anthropic", [user("a")], tools=[{"name": "look", "input_schema": {"type": "object"}}], **setting)
    there = repair(given_body, Target("any", "model", api), source="anthropic")
    back = repair(there.request, CLAUDE, source=api).request
    lost = [key for key in ("tools", *setting) if back.get(key) != given_body[key]]
    assert not lost or "not-carried" in [change.rule for change in there.changes]


def test_what_a_reader_omits_is_not_sent(monkeypatch):
    anthropic = FORMATS["anthropic"]

    def read_all_but_the_last_block(history, start, end):
        anthropic.read(history, start, end)
        history.turns[0].blocks.pop()
        history.omit(MALFORMED, "messages.0.content.1", 0)

    monkeypatch.setitem(FORMATS, "anthropic", dataclasses.replace(anthropic, read=read_all_but_the_last_block))
    fixed = repair(build("anthropic", [("user", [("text", "a"), ("text", "b")])]), CLAUDE, source="anthropic")
    assert (fixed.messages, len(fixed.changes)) == (build("anthropic", [user("a")]), 1)
