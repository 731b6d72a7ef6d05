"""Any JSON value in any place gives a result or a HygieneError, never another exception."""

import contextlib
import json

import pytest
from click.testing import CliRunner
from histories import CLAUDE, TARGETS, assistant, body, call, result, user
from hypothesis import given
from hypothesis import strategies as st
from mangling import LOG, mangled, requests

from transcript_hygiene import HygieneError, InputError, Store, check, repair
from transcript_hygiene.cli import main


@given(requests, st.sampled_from(TARGETS), st.booleans(), st.booleans(), st.sampled_from([None, "openclaw", "same"]))
def test_in_a_request(request, target, tidy, named, to):
    format, history = request
    with contextlib.suppress(HygieneError):
        fixed = repair(history, target, source=format if named else None, tidy=tidy, to=format if to == "same" else to)
        if to is None:  # native messages keep their private fields as stored
            json.dumps(fixed.request, allow_nan=False, ensure_ascii=False, default=repr).encode()


@given(requests, st.sampled_from(TARGETS))
def test_in_a_session(request, target):
    with Store(":memory:") as store:
        session = store.session("s")
        listed = next((value for value in request[1].values() if isinstance(value, list)), [])
        for message in listed:
            with contextlib.suppress(HygieneError):
                session.append(message)
        if session.messages():  # what was accepted must not poison the session
            assert session.replay(target).request
            session.display()
            session.compact("summary", session.entry_ids()[-1])
            assert store.export("s")


@given(mangled(LOG) | requests.map(lambda pair: [pair[1]]), st.sampled_from(["check", "repair", "show", "doctor"]))
def test_in_a_file(lines, command):
    options = ["--fix", "--db", ":memory:"] if command == "doctor" else ["--target", CLAUDE]
    text = "\n".join(map(json.dumps, lines))
    outcome = CliRunner().invoke(main, [command, "-", *options], input=text, catch_exceptions=False)
    assert outcome.exit_code in (0, 1, 2)


@pytest.mark.parametrize(
    ("history", "where"),
    [
        ([{"role": "user", "content": "a"}, 7], "messages.1"),
        ([{"role": "user", "content": [{"type": "text", "text": "a"}, 7]}], "messages.0.content.1"),
        ([{"role": "user", "content": 7}], "messages.0.content"),
        ([{"content": "secret"}], "messages.0"),
        ({"messages": "secret"}, "messages"),
    ],
)
def test_bad_input_is_named_by_its_path(history, where):
    with pytest.raises(InputError) as raised:
        check(history, CLAUDE)
    assert raised.value.where == where
    assert "secret" not in str(raised.value)


def test_nesting_has_a_limit_and_a_cycle_ends():
    deep, loop = {}, {}
    for _ in range(150):
        deep = {"a": deep}
    assert check(body("anthropic", [user("a"), assistant(call("c", arguments=deep)), result("c")]), CLAUDE) == []
    loop["again"] = loop["twice"] = loop
    with pytest.raises(InputError, match=r"messages\.1\.content\.0: nested more than 200"):
        repair(body("anthropic", [user("a"), assistant(call("c", arguments=loop))]), CLAUDE)
