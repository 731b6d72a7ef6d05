"""What holds for every declared format. It needs no builder, so a new format is tested as soon as it is listed."""

import json
import re

import pytest
from checks import assert_same_as_repair
from histories import CLAUDE, body, build, conversations
from hypothesis import given, settings

from transcript_hygiene import Store, Target, repair
from transcript_hygiene.core.dialect import wire_formats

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
