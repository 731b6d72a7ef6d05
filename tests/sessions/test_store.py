"""The file: its schema, several writers, crashes and full disks."""

import functools
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from histories import CLAUDE

from transcript_hygiene import InputError, Store, StoreError, load, repair
from transcript_hygiene.sessions import sqlite as database
from transcript_hygiene.sources import sqlite

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals, limits and modes")


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def said(path, key="s"):
    with Store(path) as store:
        return [message["content"] for message in store.session(key).messages()]


def python(program, *arguments):
    return subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], stdout=subprocess.PIPE, text=True)


@posix
def test_a_new_store_is_private_and_in_wal_mode(store, tmp_path):
    store.session("s").append("a")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert sql(tmp_path / "sessions.db", "PRAGMA journal_mode") == [("wal",)]


def test_a_foreign_or_newer_database_is_refused_and_left_alone(tmp_path):
    foreign, newer, text = (tmp_path / name for name in ("foreign", "newer", "text"))
    sql(foreign, "CREATE TABLE theirs (x)")
    Store(newer).close()
    sql(newer, "PRAGMA user_version = 99")
    text.write_text("not a database, and long enough to tell")
    for path, words in ((foreign, "another program"), (newer, "newer"), (text, "not a database")):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=words):
            Store(path)
        assert path.read_bytes() == before
    with pytest.raises(StoreError, match="No such file"):
        Store(tmp_path / "missing" / "s.db")


def test_migrations_run_in_order_and_all_or_nothing(tmp_path, monkeypatch):
    with Store(tmp_path / "s.db") as store:
        store.session("s").append("a")
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, ("CREATE TABLE added (x)", "not sql")])
    monkeypatch.setattr(database.store, "SCHEMA", len(database.MIGRATIONS))
    with pytest.raises(StoreError):
        Store(tmp_path / "s.db")
    database.MIGRATIONS[-1] = ("CREATE TABLE added (x)",)
    assert said(tmp_path / "s.db") == ["a"]
    assert sql(tmp_path / "s.db", "PRAGMA user_version") == [(len(database.MIGRATIONS),)]


def test_a_store_of_the_first_schema_opens_whole(tmp_path):
    data = Path(__file__).parents[1] / "data"
    expected = json.loads((data / "schema-1.json").read_text())
    with Store(shutil.copy(data / "schema-1.db", tmp_path)) as store:
        assert {info.key: store.session(info.key).messages() for info in store.sessions()} == expected
        session = store.session("support")
        assert {entry.kind for entry in session.entries()} == {"message", "snapshot", "compaction", "lesson"}
        assert "c3RhbGU=" not in json.dumps(session.replay(CLAUDE).request)
        session.append("and it still grows")


def test_idempotency_keys_listing_and_deleting(any_store):
    store = any_store
    session = store.session("s")
    assert session.append("a", key="k") == session.append("again", key="k") != store.session("t").append("b", key="k")
    assert [(info.key, info.entries) for info in store.sessions()] == [("t", 1), ("s", 1)]
    session.replay(CLAUDE)
    assert store.delete("s") and not store.delete("s")
    assert session.messages() == []
    store.session("s").append("new")
    assert session.replay(CLAUDE).messages == [{"role": "user", "content": [{"type": "text", "text": "new"}]}]


def test_threads_write_and_replay_at_once_and_another_connection_sees_it(any_store, location):
    store = any_store

    def work(n):
        store.session("s").append(f"m{n}")
        return f'"m{n}"' in json.dumps(store.session("s").replay(CLAUDE).request)

    with Store(location) as other, ThreadPoolExecutor(8) as pool:
        assert other.session("s").messages() == []
        assert all(pool.map(work, range(80)))
        assert len(other.session("s").messages()) == 80


WRITER = """
import itertools, sys, transcript_hygiene as t
session = t.Store(sys.argv[1]).session("s")
for n in itertools.count():
    session.append(f"{sys.argv[2]}-{n}")
    print(f"{sys.argv[2]}-{n}", flush=True)
"""


@posix
def test_kill_9_loses_no_acknowledged_message(location):
    acknowledged = []
    for round in range(3):
        writers = [python(WRITER, location, f"{name}{round}") for name in "ab"]
        acknowledged += [writer.stdout.readline() for writer in writers for _ in range(15)]
        for writer in writers:
            writer.send_signal(signal.SIGKILL)
        acknowledged += [line for writer in writers for line in writer.stdout]
        assert [writer.wait() for writer in writers] == [-signal.SIGKILL] * 2
    stored = said(location)
    assert {line.strip() for line in acknowledged if line.endswith("\n")} <= set(stored)
    assert len(stored) == len(set(stored)) >= 90
    if location.endswith(".db"):
        assert sql(location, "PRAGMA integrity_check") == [("ok",)]


HINDERED = """
import os, resource, signal, sys, transcript_hygiene as t
Store = t.Store
if sys.argv[2] == "full":
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
elif os.geteuid() == 0:  # root may write to any file
    os.seteuid(65534)
try:
    Store(sys.argv[1]).session("s").append("x" * 500_000)
except t.StoreError as error:
    print(error)
"""


@posix
@pytest.mark.parametrize(("hindrance", "words"), [("full", "disk"), ("read-only", "readonly")])
def test_a_write_that_cannot_happen_is_a_clear_error_and_harms_nothing(hindrance, words):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "s.db")
        with Store(path) as store:
            store.session("s").append("a")
        if hindrance == "read-only":
            path.chmod(0o444)
            path.parent.chmod(0o555)
        error = python(HINDERED, path, hindrance).communicate()[0]
        path.parent.chmod(0o700)
        path.chmod(0o600)
        assert words in error and str(path) in error
        assert said(path) == ["a"]


FULL_DISK = """
import json, resource, signal, sys, transcript_hygiene as t
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
session = t.Store(sys.argv[1]).session("s")
session.append([{"role": "user", "content": "a"}, {"role": "user", "content": "b"}])
roomy = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (1, roomy[1]))
session.replay("openai/gpt-4.1", error="Conversation roles must alternate")
sent = session.replay("openai/gpt-4.1").messages
resource.setrlimit(resource.RLIMIT_FSIZE, roomy)
session.append({"role": "assistant", "content": "c"})
print(json.dumps([len(sent), [[entry.kind, entry.model] for entry in session.entries()]]))
"""


@posix
def test_a_replay_works_on_a_full_disk_and_its_notes_are_stored_later(tmp_path):
    sent, entries = json.loads(python(FULL_DISK, tmp_path / "s.db").communicate()[0])
    assert sent == 1
    assert entries == [["message", ""], ["lesson", ""], ["snapshot", ""], ["message", "gpt-4.1"]]


def test_no_text_of_a_deleted_session_stays_on_the_disk(store, tmp_path):
    # Rows of mixed sessions and sizes, so that deleting moves the others between pages.
    chance = random.Random(0)
    for _ in range(1500):
        key = f"key{chance.randrange(30):02}"
        store.session(key).append(f"secret-{key}" * chance.choice([1, 3, 10, 40, 500]))
    for n in range(25):
        assert store.delete(f"key{n:02}")
    assert store.delete("key25", "nobody", "key26")
    # Read by another process: closing the file in this one would drop SQLite's locks.
    program = "import glob, re, sys; print(*{k.decode() for f in glob.glob(sys.argv[1]) for k in re.findall(rb'key[0-9]{2}', open(f, 'rb').read())})"  # noqa: E501
    assert sorted(python(program, tmp_path / "*").communicate()[0].split()) == ["key27", "key28", "key29"]


def test_delete_says_so_if_a_reader_keeps_the_text_alive(store, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0)
    store.session("s").append("secret")
    with closing(sqlite3.connect(tmp_path / "sessions.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM entries").fetchall()
        with pytest.raises(StoreError, match="deleted, but not yet erased"):
            store.delete("s")
    assert not store.delete("s")
    assert (tmp_path / "sessions.db-wal").stat().st_size == 0


def nested(depth):
    return functools.reduce(lambda inner, _: {"a": inner}, range(depth), {})


def deep_call(depth):
    return {"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": "n", "arguments": nested(depth)}]}


@pytest.mark.parametrize(
    "append",
    [
        lambda session, depth: session.append(deep_call(depth)),
        lambda session, depth: session.append("a", provenance=nested(depth)),
        lambda session, depth: session.append({"type": "web_search_call", "id": "ws_1", "action": nested(depth)}),
    ],
    ids=["arguments", "provenance", "a block that the store wraps"],
)
def test_nesting_that_append_accepts_is_replayed_whole(store, append):
    accepted = 0
    for depth in [*range(190, 203), 2000]:
        session = store.session(str(depth))
        session.append("hi")
        with suppress(InputError):
            append(session, depth)
            accepted += 1
        assert (
            session.replay("openai/gpt-5.2").request
            == repair(session.messages(), "openai/gpt-5.2", source="openclaw").request
        )
        session.compact("x")
    assert 0 < accepted < 13


def test_nesting_past_the_limit_that_is_stored_already_does_not_stop_the_session(store, tmp_path):
    session = store.session("s")
    session.append("a")
    deep = session.append("to be overwritten")
    session.append({"role": "toolResult", "toolCallId": "c", "content": "found"})
    sql(tmp_path / "sessions.db", f"UPDATE entries SET data = '{json.dumps(deep_call(300))}' WHERE id = {deep}")
    fixed = session.replay(CLAUDE)
    assert "found" in json.dumps(fixed.request)
    assert ("not-carried", "messages.1.content.0") in [(change.rule, change.where) for change in fixed.changes]
    assert session.messages()[1] == deep_call(300)
    session.compact("x")


@posix
def test_any_file_name_will_do(tmp_path):
    path = tmp_path / "größe 100%41?mode=memory#1.db"
    with Store(path) as store:
        store.session("s").append("a")
    assert list(tmp_path.iterdir()) == [path] and load(path) == [{"role": "user", "content": "a"}]


def test_any_text_and_any_key_will_do(any_store):
    odd = ["a\0b", "a\0c", "a", "cut \ud83d", "\x1bs61", "100%s ?", "größe"]
    for text in odd:
        assert len({any_store.session(text).append(text, key=key) for key in odd * 2}) == len(odd)
        assert any_store.session(text).messages() == [{"role": "user", "content": text}] * len(odd)
    assert [info.key for info in any_store.sessions()] == odd[::-1]
    assert any_store.delete(*odd) and any_store.sessions() == []


def test_a_server_restart_loses_no_acknowledged_message_and_doubles_none(postgres):
    url = postgres.new_url()
    writers = [python(WRITER, url, name) for name in "abc"]
    acknowledged = []
    try:
        for _ in range(2):
            acknowledged += [writer.stdout.readline() for writer in writers for _ in range(20)]
            postgres.crash()
            postgres.start()
        count = len(said(url))
        while len(said(url)) < count + 60:
            assert [writer.poll() for writer in writers] == [None] * 3
    finally:
        for writer in writers:
            writer.kill()
    acknowledged += [line for writer in writers for line in writer.stdout]
    stored = said(url)
    assert {line.strip() for line in acknowledged if line.endswith("\n")} <= set(stored)
    assert len(stored) == len(set(stored))
