"""What steps declare, and what comes of it."""

import pytest
from audit import auditing
from checks import assert_same_as_repair
from histories import CLAUDE, FORMATS, TARGETS, assistant, body, build, call, conversations, result, user
from hypothesis import given
from hypothesis import strategies as st
from steps import TRIAL, with_step

from transcript_hygiene import Store, repair
from transcript_hygiene.core.model import Text
from transcript_hygiene.rules import ids, pipeline
from transcript_hygiene.rules.step import LOOP, TURN, step

TALK = build(
    "openclaw", [user("a"), assistant(call("c")), result("c"), assistant(call("d")), result("d"), assistant("b")] * 3
)


def number_the_texts(history, policy):
    for n, block in enumerate(block for block in history.blocks() if isinstance(block, Text)):
        history.set(TRIAL, block, "text", f"{n}: {block.text}")


def shorten_finished_loops(history, policy):
    for turn in history.turns[: history.loop_start()]:
        for block in getattr(turn.blocks[0], "content", []):
            history.set(TRIAL, block, "text", "(old)")


def replay_each(messages):
    with Store(":memory:") as store:
        for message in messages:
            store.session("s").append(message)
            assert_same_as_repair(store.session("s"), CLAUDE)


def test_a_step_that_declares_nothing_is_right_in_a_replay():
    with with_step(lambda history, policy: number_the_texts(history, policy)):
        replay_each(TALK)


@pytest.mark.parametrize(("declare", "run"), [(step(), number_the_texts), (step(LOOP), shorten_finished_loops)])
def test_a_replay_follows_the_declared_reach(declare, run):
    with with_step(declare(run)):
        replay_each(TALK)
    with with_step(step(TURN)(run)), pytest.raises(AssertionError):
        replay_each(TALK)


def test_a_step_runs_only_when_the_policy_asks_for_it():
    history = [{"role": "user", "content": "a"}]
    with with_step(step(when=lambda policy: policy.family == "claude")(number_the_texts)):
        assert [bool(repair(history, target).changes) for target in (CLAUDE, "openai/gpt-4.1")] == [True, False]


def test_a_wrong_order_is_refused():
    pipeline.check_order([], [step(after=[ids.fix_ids])(number_the_texts)])
    with pytest.raises(ValueError, match="number_the_texts must come after fix_ids"):
        pipeline.check_order([step(after=[ids.fix_ids])(number_the_texts)], [])


def test_a_step_of_one_turn_may_not_edit_the_request():
    editing = step(TURN)(lambda history, policy: history.set_request(TRIAL, "seed", {"seed": 1}))
    with with_step(editing), pytest.raises(ValueError, match="more than a turn"):
        repair(TALK, CLAUDE)


@given(conversations(), st.sampled_from(FORMATS), st.sampled_from(TARGETS), st.booleans())
def test_steps_change_a_history_only_through_its_edits(conversation, source, target, tidy):
    with auditing():
        repair(body(source, conversation), target, source=source, tidy=tidy)
        repair(body(target.api, conversation), target, source=target.api, tidy=tidy)


@pytest.mark.parametrize(
    "run", [lambda history, _: setattr(history.blocks()[0], "text", "b"), lambda history, _: history.turns.pop()]
)
def test_the_audit_finds_a_step_that_does_not(run):
    with with_step(run), auditing(), pytest.raises(AssertionError, match="itself"):
        repair([{"role": "user", "content": "a"}], CLAUDE)
