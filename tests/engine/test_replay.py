"""A session's replay equals `repair` of its whole history, and costs only the new messages."""

import json

import pytest
from checks import assert_same_as_repair
from histories import CLAUDE, FORMATS, TARGETS, assistant, build, call, conversations, key_of, picture, result, user
from hypothesis import given
from hypothesis import strategies as st
from strict import refusal

from transcript_hygiene import InputError, Store, Target, formats, policy_for
from transcript_hygiene.rules import pipeline
from transcript_hygiene.rules.step import EVERYTHING, declaration_of

REQUESTS = [
    None,
    {},
    {"system": "Be brief."},
    {"thinking": {"type": "enabled"}, "tools": [{"name": "look", "parameters": {}}]},
]
ODDITIES = [
    {"stopReason": "aborted"},
    {"stopReason": "error"},
    {"stopReason": "length"},
    {"model": "gpt-5.2"},
    {"content": "NO_REPLY"},
    {"model": "", "stopReason": ""},
]


@given(conversations(size=10), st.sampled_from([*FORMATS, "openclaw", "openclaw"]), st.data())
def test_replay_equals_repair_after_every_append(conversation, format, data):
    targets = data.draw(st.lists(st.sampled_from(TARGETS), min_size=1, max_size=2))
    request = data.draw(st.sampled_from(REQUESTS))
    with Store(":memory:") as store:
        session = store.session("s")
        for message in build(format, conversation):
            luck = data.draw(st.integers(0, 19))
            if format == "openclaw" and message["role"] == "assistant" and luck > 14:
                message |= data.draw(st.sampled_from(ODDITIES))
            with_context = format == "openclaw" and message["role"] == "user" and luck > 12
            session.append(message, context="it is noon" if with_context else None, origin=targets[0])
            if luck == 10:
                session.compact("earlier", data.draw(st.sampled_from([None, *session.entry_ids()])))
            assert_same_as_repair(session, targets[luck % len(targets)], request)


@given(conversations(size=10), st.data())
def test_a_session_of_mixed_formats_is_accepted_and_replays_as_a_whole(conversation, data):
    target, tidy = data.draw(st.sampled_from(TARGETS)), data.draw(st.booleans())
    request = data.draw(st.sampled_from(REQUESTS[1:]))
    spellings = st.sampled_from([target.api, data.draw(st.sampled_from(FORMATS)), "openclaw"])
    with Store(":memory:") as store:
        session = store.session("s")
        for n, turn in enumerate(conversation):
            format, luck = data.draw(spellings), data.draw(st.integers(0, 19))
            messages = build(format, conversation[: n + 1])[len(build(format, conversation[:n])) :]
            if not messages:
                continue
            origin = next((each for each in [target, *TARGETS] if each.api == format), target)
            context = (
                "it is noon" if luck > 13 and turn[0] == "user" and turn[1][0][0] == turn[1][-1][0] == "text" else None
            )
            for entry in [messages] if luck % 2 or context else messages:
                session.append(entry, context=context, origin=origin)
            if luck == 10:
                session.compact("earlier", data.draw(st.sampled_from([None, *session.entry_ids()])))
            sent = assert_same_as_repair(session, target, request, tidy=tidy).request
            only_reasoning = all(each.get("type") == "reasoning" for each in sent[key_of(target.api)])
            assert only_reasoning or refusal(target.api, target.model.lower(), sent) is None


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("as_given", [False, True])
def test_a_step_in_a_long_loop_reads_only_the_new_messages(target, as_given):
    """Context and reasoning hold only until the next prompt, which must not keep the loop from being sealed."""
    with Store(":memory:") as store:
        session = store.session("s")
        session.append([{"role": "system", "content": "rules"}, {"role": "user", "content": "hi"}])
        session.compact("so far")
        for loop in range(2):
            session.append("go", context="it is noon")
            for n in range(12):
                step = [assistant(("think", "hm", "c2ln"), call(f"c{loop}x{n}")), result(f"c{loop}x{n}")]
                session.append(build(target.api if as_given else "openclaw", step), origin=target)
                assert_same_as_repair(session, target)
        if not policy_for(target).tools_as_text:  # there every result is a prompt
            spoil_all_but_the_last(session, 8)
        session.append(build("openclaw", [assistant(call("last")), result("last")]))
        assert_same_as_repair(session, target)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_two_replies_that_a_result_shows_to_be_one_are_not_sealed_apart(target):
    with Store(":memory:") as store:
        session = store.session("s")
        for message in build("anthropic", [user("go"), assistant(call("a")), assistant(call("b")), result("b")]):
            session.append(message, origin=CLAUDE)
            assert_same_as_repair(session, target, tidy=False)


def test_a_late_result_opens_a_loop_that_a_prompt_had_ended():
    talk = [user("go"), assistant(call("a")), result("a"), assistant(("think", "hm", "c2ln"), "so", call("b", name=""))]
    with Store(":memory:") as store:
        session = store.session("s")
        for message in build("openclaw", [*talk, user("stop"), result("b")]):
            session.append(message)
            assert_same_as_repair(session, CLAUDE, REQUESTS[3])


def spoil_all_but_the_last(session, count):
    """Make the messages in its cache unreadable, so that a replay that goes back to them raises."""
    [cache] = session._caches._spare
    messages = cache.outbound().history.messages
    messages[2:-count] = [7] * len(messages[2:-count])


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_step_reads_only_the_new_messages(target):
    format = formats.FORMATS[target.api]
    for step in [*format.first_steps, *pipeline.CONTENT, *pipeline.ORDER, *pipeline.FINAL, *format.last_steps]:
        declared = declaration_of(step)
        if declared.when is None or declared.when(policy_for(target)):
            assert declared.reach != EVERYTHING or declared.uses_past, f"{step.__name__} makes every replay whole"
    with Store(":memory:") as store:
        session = store.session("s")
        session.append("go")
        for n in range(24):
            if n == 12:
                session.compact("so far", session.entry_ids()[-8])
            loop = [assistant(("think", "hm", "c2ln"), call(f"c{n % 5}")), result(f"c{n % 5}", with_image=n % 4 == 0)]
            for message in build("openclaw", [*loop, assistant("done")]):
                session.append(message | ({"model": target.model} if "model" in message else {}))
            session.append("more", context="it is noon")
            assert_same_as_repair(session, target)
            if n in (11, 23):
                spoil_all_but_the_last(session, 10)
                session.append(build("openclaw", [assistant("yes"), user("and?")]))
                assert_same_as_repair(session, target)
                session._forget()


def test_that_check_can_fail():
    with Store(":memory:") as store:
        session = store.session("s")
        session.append(build("openclaw", [user("a"), assistant(call("c")), *[user("b"), assistant("c")] * 9]))
        session.replay(CLAUDE)
        spoil_all_but_the_last(session, 10)
        session.append(build("openclaw", [result("c")]))  # a late result sends the replay back
        with pytest.raises(InputError):
            session.replay(CLAUDE)


@pytest.mark.parametrize("limit", [1, 3])
def test_the_oldest_images_make_room_and_document_names_stay_unique(limit):
    target = "bedrock/us.anthropic.claude-opus-4-6-v1"
    policy = policy_for(target).replace(max_images=limit)
    pdf = {"type": "media", "kind": "document", "mimeType": "application/pdf", "name": "a", "data": "JVBERi0="}
    with Store(":memory:") as store:
        session = store.session("s")
        for n in range(12):
            [prompt, reply] = build("openclaw", [("user", [("text", "see"), *[("image",)] * (n % 3)]), assistant("ok")])
            for message in ({**prompt, "content": [*prompt["content"], pdf]}, reply):
                session.append(message)
                assert_same_as_repair(session, target, policy=policy)


def test_images_are_scaled_again_when_their_count_crosses_the_limit():
    shot = {"type": "image", "mimeType": "image/png", "data": picture((2100, 4))}
    with Store(":memory:") as store:
        session = store.session("s")
        session.append("go")
        for n in range(23):
            reply, output = build("openclaw", [assistant(call(f"c{n}", "computer")), result(f"c{n}", name="computer")])
            session.append([reply, {**output, "content": [shot]}])
            assert_same_as_repair(session, CLAUDE)
            assert (shot["data"] in json.dumps(session.replay(CLAUDE).request)) == (n < 20)


def test_editing_a_replay_changes_neither_the_store_nor_the_next_replay():
    def scribble(value):
        for item in list(value.values() if isinstance(value, dict) else value):
            if isinstance(item, dict | list):
                scribble(item)
        value.clear()

    steps = [turn for n in range(4) for turn in (assistant(call(f"c{n}", arguments={"deep": [{}]})), result(f"c{n}"))]
    with Store(":memory:") as store:
        session = store.session("s")
        session.append(build("openclaw", [("system", [("text", "rules")]), user("go"), *steps]))
        stored = json.dumps(session.messages())
        for target in TARGETS:
            first = json.dumps(session.replay(target, REQUESTS[3]).request)
            scribble(session.replay(target, REQUESTS[3]).request)
            scribble(session.messages())
            assert json.dumps(session.replay(target, REQUESTS[3]).request) == first
        assert json.dumps(session.messages()) == stored


def test_what_a_refusal_taught_is_kept_with_the_session(tmp_path):
    talk = [user("a"), assistant(("think", "hm", "c3RhbGU="), "b"), user("c")]
    with Store(tmp_path / "s.db") as store:
        session = store.session("s")
        session.append(build("openclaw", talk))
        assert "c3RhbGU=" in json.dumps(session.replay(CLAUDE).request)
        session.replay(CLAUDE, error="messages.1.content.0: Invalid `signature` in `thinking` block")
    with Store(tmp_path / "s.db") as store:
        session = store.session("s")
        session.append(build("openclaw", [assistant(("think", "hm", "ZnJlc2g="), "d"), user("e")]))
        sent = json.dumps(session.replay(CLAUDE).request)
        assert "c3RhbGU=" not in sent and "ZnJlc2g=" in sent
        assert "c3RhbGU=" in json.dumps(session.replay(Target("vertex", "claude-opus-4-6")).request)
