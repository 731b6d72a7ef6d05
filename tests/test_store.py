"""The file: its schema, several writers, crashes and full disks."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from histories import CLAUDE

from transcript_hygiene import Store, StoreError
from transcript_hygiene.sessions import database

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
    with pytest.raises(StoreError):
        Store(tmp_path / "s.db")
    database.MIGRATIONS[-1] = ("CREATE TABLE added (x)",)
    assert said(tmp_path / "s.db") == ["a"]
    assert sql(tmp_path / "s.db", "PRAGMA user_version") == [(len(database.MIGRATIONS),)]


def test_a_store_of_the_first_schema_opens_whole(tmp_path):
    data = Path(__file__).parent / "data"
    expected = json.loads((data / "schema-1.json").read_text())
    with Store(shutil.copy(data / "schema-1.db", tmp_path)) as store:
        assert {info.key: store.session(info.key).messages() for info in store.sessions()} == expected
        session = store.session("support")
        assert {entry.kind for entry in session.entries()} == {"message", "snapshot", "compaction", "lesson"}
        assert "c3RhbGU=" not in json.dumps(session.replay(CLAUDE).request)
        session.append("and it still grows")


def test_idempotency_keys_listing_and_deleting(store):
    session = store.session("s")
    assert session.append("a", key="k") == session.append("again", key="k") != store.session("t").append("b", key="k")
    assert [(info.key, info.entries) for info in store.sessions()] == [("t", 1), ("s", 1)]
    session.replay(CLAUDE)
    assert store.delete("s") and not store.delete("s")
    assert session.messages() == []
    store.session("s").append("new")
    assert session.replay(CLAUDE).messages == [{"role": "user", "content": [{"type": "text", "text": "new"}]}]


def test_threads_write_and_replay_at_once_and_another_connection_sees_it(store, tmp_path):
    def work(n):
        store.session("s").append(f"m{n}")
        return f'"m{n}"' in json.dumps(store.session("s").replay(CLAUDE).request)

    with Store(tmp_path / "sessions.db") as other, ThreadPoolExecutor(8) as pool:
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
def test_kill_9_loses_no_acknowledged_message(tmp_path):
    acknowledged = []
    for round in range(3):
        writers = [python(WRITER, tmp_path / "s.db", f"{name}{round}") for name in "ab"]
        acknowledged += [writer.stdout.readline() for writer in writers for _ in range(15)]
        for writer in writers:
            writer.send_signal(signal.SIGKILL)
        acknowledged += [line for writer in writers for line in writer.stdout]
        assert [writer.wait() for writer in writers] == [-signal.SIGKILL] * 2
    stored = said(tmp_path / "s.db")
    assert {line.strip() for line in acknowledged if line.endswith("\n")} <= set(stored)
    assert len(stored) == len(set(stored)) >= 90
    assert sql(tmp_path / "s.db", "PRAGMA integrity_check") == [("ok",)]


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
