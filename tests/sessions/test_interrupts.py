"""An exception at any line of any operation leaves the store, and what it caches, as before or as after it."""

import itertools
import json
import os
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from histories import CLAUDE, assistant, build, call, result, user
from logs import HEADER, entry, write

import transcript_hygiene
from transcript_hygiene import Store, StoreError

PACKAGE = os.path.dirname(transcript_hygiene.__file__)
STALE = "Invalid `signature` in `thinking` block"
TALK = build(
    "openclaw",
    [
        *[user("a"), assistant(("think", "hm", "c2ln"), "b"), user("c"), assistant(call("x")), result("x")],
        *[assistant(call("x")), result("x", with_image=True), assistant("d"), user("e")],
    ],
)
posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")


def record_a_failure(store, folder):
    run = store.session("s").run("r")
    run.record({**build("openclaw", [assistant("half", call("y"))])[0], "stopReason": "error"})


OPERATIONS = {
    "append": lambda store, _: store.session("s").append("new", context="noon"),
    "send": lambda store, _: store.session("s").send("other", "new"),
    "record": record_a_failure,
    "compact": lambda store, _: store.session("s").compact("in short", keep_from=2),
    "edit": lambda store, _: store.session("s").edit(2, "new"),
    "replay": lambda store, _: store.session("s").replay(CLAUDE),
    "replay and learn": lambda store, _: store.session("s").replay("vertex/claude-opus-4-6", error=STALE),
    "read": lambda store, _: (store.session("s").display(), store.session("s").to_summarise(), store.export("s")),
    "import": lambda store, folder: store.import_jsonl(folder / "s.jsonl"),
    "delete": lambda store, _: store.delete("s"),
    "open and close": lambda _, folder: Store(folder / "s.db").close(),
}


@contextmanager
def tracing(on_line):
    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line":
            on_line((frame.f_code, frame.f_lineno))
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)


@contextmanager
def warm_store(folder):
    """Its cache has sealed the first messages, and has not seen the rest."""
    (folder / "s.db").unlink(missing_ok=True)
    with Store(folder / "s.db") as store:
        store.session("s").append(TALK[:1])
        store.session("s").append(TALK[1:5])
        store.session("s").replay(CLAUDE)
        store.session("s").append(TALK[5:])
        yield store


def state(store):
    """All that a caller can see. It ends with an append, which must still work."""
    session = store.session("s")
    entries = [[each.kind for each in store.session(key).entries()] for key in ("s", "other")]
    session.append("later")
    messages = [{**message, "timestamp": 0} for message in session.messages()]
    return json.dumps(
        [entries, messages, session.replay(CLAUDE).request, session.policy("vertex/claude-opus-4-6").lessons]
    )


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_exception_at_every_line(name, tmp_path):
    operation, lines = OPERATIONS[name], []
    write(tmp_path / "s.jsonl", HEADER, entry("m1", None), entry("m2", "m1"))
    with warm_store(tmp_path) as store:
        before = state(store)
    for _ in range(2):  # the first time fills caches of the process, and so takes other lines
        with warm_store(tmp_path) as store:
            lines.clear()
            with tracing(lines.append):
                operation(store, tmp_path)
            after = state(store)
    last = {line: n for n, line in enumerate(lines)}
    first = {line: n for n, line in reversed(list(enumerate(lines)))}
    # Every time that a line of the storage code runs; in the rest, the first and the last time.
    stored = {n for n, (code, _) in enumerate(lines) if Path(code.co_filename).name in ("sqlite.py", "cache.py")}
    moments = sorted({*first.values(), *last.values(), *stored})
    assert len(moments) > 50

    def interrupted(store, moment):
        counter = itertools.count()

        def interrupt(line):
            if next(counter) == moment:
                raise KeyboardInterrupt

        with tracing(interrupt):
            operation(store, tmp_path)

    # Two threads, so that a lock which the first still held would show.
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as another:
        for moment in moments:
            with warm_store(tmp_path) as store:
                kept = one.submit(interrupted, store, moment).exception()  # as in a notebook, with all its frames
                assert isinstance(kept, KeyboardInterrupt), lines[moment]
                with closing(sqlite3.connect(tmp_path / "s.db", timeout=0)) as other:
                    other.execute("BEGIN IMMEDIATE")  # no write lock was left behind
                assert another.submit(state, store).result(30) in (before, after), lines[moment]
                with Store(tmp_path / "s.db") as fresh:
                    assert fresh.session("s").messages() == store.session("s").messages(), lines[moment]


@contextmanager
def alarm(handler, seconds):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@posix
def test_ctrl_c_ends_the_wait_for_another_writer(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "sessions.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(KeyboardInterrupt), alarm(signal.default_int_handler, 0.05):
            store.session("s").append("interrupted")
    store.session("s").append("later")
    with Store(tmp_path / "sessions.db") as fresh:
        assert [message["content"] for message in fresh.session("s").messages()] == ["later"]


def test_an_append_from_a_signal_handler_is_stored_or_refused(store):
    """It must not join the transaction that it interrupted, which is then rolled back."""
    lines, acknowledged = [], []
    store.session("s").append("first")
    with tracing(lines.append):
        store.session("s").append("second")
    for moment in range(len(lines)):
        counter = itertools.count()

        def handler(line, counter=counter, moment=moment):
            if next(counter) == moment:
                with suppress(StoreError):
                    acknowledged.append(store.session("s").append("goodbye"))
                raise SystemExit

        with suppress(SystemExit), tracing(handler):
            store.session("s").append("interrupted")
    assert 0 < len(acknowledged) < len(lines)
    assert [each.id for each in store.session("s").entries() if each.data["content"] == "goodbye"] == acknowledged
