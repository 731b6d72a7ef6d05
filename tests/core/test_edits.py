"""Every edit is both written and reported, in every format."""

import copy
import json

import pytest
from histories import FORMATS, PNG, TARGETS, assistant, body, call, picture, result, user
from mangling import SETTINGS
from steps import TRIAL, with_step

from transcript_hygiene import Policy, repair
from transcript_hygiene.core.model import Call, Media, Reasoning, Result, Text, text_turn
from transcript_hygiene.core.places import END, after, before, end_of, start_of

TALK = [
    ("user", [("text", "one"), ("image",), ("text", "two")]),
    assistant(("think", "hm", "c2ln"), "three", "four", call("call00001")),
    result("call00001", "five", with_image=True),
    assistant("six"),
    user("seven"),
]
OTHER_PNG = picture((9, 9))
TARGET_OF = {target.api: target for target in TARGETS} | {"openclaw": TARGETS[0]}


def text(history, words):
    return next(block for block in history.blocks() if isinstance(block, Text) and block.text == words)


def first(history, kind):
    return next(block for block in history.blocks() if isinstance(block, kind))


def setting(kind, field, value):
    return lambda history: history.set(TRIAL, first(history, kind), field, value)


# An edit, the words that the output then has in this order, and a word that it has lost.
EDITS = {
    "set text": (lambda h: h.set(TRIAL, text(h, "four"), "text", "NEW"), "three NEW five", "four"),
    "set text in a result": (lambda h: h.set(TRIAL, text(h, "five"), "text", "NEW"), "four NEW six", "five"),
    "set reasoning": (setting(Reasoning, "text", "NEW"), "two NEW six", '"hm"'),
    "set a call's name": (setting(Call, "name", "NEW"), "NEW five", None),
    "set a call's id": (setting(Call, "id", "NEW"), "NEW five", None),
    "set arguments": (setting(Call, "arguments", {"NEW": 1}), "NEW five", 'for"'),
    "set a result's id": (setting(Result, "id", "NEW"), "four NEW six", None),
    "set an image": (setting(Media, "data", OTHER_PNG), f"one {OTHER_PNG} two", None),
    "set a role": (lambda h: h.set(TRIAL, h.turns[-1], "role", "assistant"), "six seven", None),
    "replace a block": (lambda h: h.replace(TRIAL, first(h, Media), Text("NEW")), "one NEW two", None),
    "replace in a result": (lambda h: h.replace(TRIAL, text(h, "five"), Text("NEW")), "four NEW six", "five"),
    "replace a turn": (lambda h: h.replace(TRIAL, h.turns[-2], text_turn("assistant", "NEW")), "five NEW seven", "six"),
    "insert a block": (lambda h: h.insert(TRIAL, Text("NEW"), after(text(h, "three"))), "three NEW four", None),
    "insert first": (lambda h: h.insert(TRIAL, Text("NEW"), start_of(h.turns[-2])), "five NEW six", None),
    "insert in a result": (lambda h: h.insert(TRIAL, Text("NEW"), end_of(first(h, Result))), "five NEW six", None),
    "insert a turn": (lambda h: h.insert(TRIAL, text_turn("user", "NEW"), END), "seven NEW", None),
    "move in a turn": (lambda h: h.move(TRIAL, text(h, "four"), before(text(h, "three"))), "four three", None),
    "move to a reply": (lambda h: h.move(TRIAL, text(h, "two"), end_of(h.turns[-2])), "one six two seven", None),
    "move a turn": (lambda h: h.move(TRIAL, h.turns[0], END), "three seven one", None),
    "drop a block": (lambda h: h.drop(TRIAL, text(h, "three")), "two four", "three"),
    "drop in a result": (lambda h: h.drop(TRIAL, text(h, "five")), "four six", "five"),
    "drop a turn": (lambda h: h.drop(TRIAL, h.turns[-2]), "five seven", "six"),
}


def edited(format, edit, source=None):
    given = body(source or format, TALK, **SETTINGS[source or format])
    untouched = copy.deepcopy(given)
    with with_step(lambda history, policy: edit(history)):
        fixed = repair(
            given,
            TARGET_OF[format],
            source=source or format,
            to=format,
            tidy=False,
            policy=Policy(model="claude-opus-4-6", family="claude"),
        )
    assert given == untouched
    return given, fixed


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.parametrize("format", FORMATS)
def test_an_edit_is_written_and_reported(format, name):
    edit, words, gone = EDITS[name]
    given, fixed = edited(format, edit)
    sent = json.dumps(fixed.request)
    places = [sent.index(word) for word in words.split()]
    assert places == sorted(places) and fixed.request != given
    assert gone is None or gone not in sent
    assert [change.rule for change in fixed.changes] == ["trial"]


@pytest.mark.parametrize("format", ["anthropic", "bedrock", "gemini", "openclaw"])
def test_a_result_can_be_marked_as_failed(format):
    assert "rror" in json.dumps(edited(format, setting(Result, "is_error", True))[1].request).replace(
        '"isError": false', ""
    )


def test_the_path_of_an_edit_is_that_of_the_input():
    def edit(history):
        history.drop(TRIAL, text(history, "one"))
        history.set(TRIAL, text(history, "five"), "text", "")
        history.insert(TRIAL, text_turn("user", "NEW"), after(history.turns[-1]))

    places = [change.where for change in edited("anthropic", edit)[1].changes]
    assert places == ["messages.0.content.0", "messages.2.content.0.content.0", "messages.4"]


def test_edits_that_pass_on_a_change_are_one_and_setting_the_same_value_is_none():
    def edit(history):
        history.set(TRIAL, first(history, Media), "data", PNG)
        history.drop(history.drop(TRIAL, text(history, "one")), text(history, "four"))

    _, fixed = edited("anthropic", edit)
    assert len(fixed.changes) == 1 and "four" not in json.dumps(fixed.request)


@pytest.mark.parametrize(
    "edit",
    [
        lambda h: setattr(text(h, "one"), "edited", True),
        lambda h: h.set(TRIAL, first(h, Call), "text", "no such field"),
        lambda h: h.set(TRIAL, first(h, Result), "content", []),
        lambda h: h.insert(TRIAL, Text("among turns"), END),
        lambda h: h.insert(TRIAL, Text("lost"), after(Text("not in the history"))),
    ],
)
def test_an_edit_that_could_not_be_written_raises(edit):
    with pytest.raises((AttributeError, ValueError)):
        edited("anthropic", edit)


@pytest.mark.parametrize("format", FORMATS)
def test_a_writer_leaves_its_argument_alone(format):
    def write_twice(history):
        turns = list(history.turns)
        assert (
            history.output.write(history, Policy(), history.turns)
            == history.output.write(history, Policy(), turns)
            != []
        )
        assert history.turns == turns

    assert edited(format, write_twice, "anthropic")[1].request == edited(format, lambda _: None, "anthropic")[1].request
