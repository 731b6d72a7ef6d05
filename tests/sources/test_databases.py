"""Reading a database while somebody writes to it."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from logs import HEADER, entry, openclaw_database

from transcript_hygiene import InputError, Store, load
from transcript_hygiene.sources import databases, openclaw_db
from transcript_hygiene.sources import store as our_store

APPEND = (
    "import sys, transcript_hygiene as t\nwith t.Store(sys.argv[1]) as s: s.session(sys.argv[2]).append('new' * 3000)"
)


def append_elsewhere(path, key):
    subprocess.run([sys.executable, "-c", APPEND, path, key], check=True)


def once_after(monkeypatch, module, name, action):
    real = getattr(module, name)

    def patched(*arguments):
        monkeypatch.setattr(module, name, real)
        found = real(*arguments)
        action()
        return found

    monkeypatch.setattr(module, name, patched)


def closed_store(folder):
    with Store(Path(folder, "s.db")) as store:
        for key in "ab":
            store.session(key).append("old")
    return str(Path(folder, "s.db"))


def test_all_sessions_of_a_store_come_from_one_snapshot(tmp_path, monkeypatch):
    path = closed_store(tmp_path)
    once_after(monkeypatch, our_store, "rows", lambda: [append_elsewhere(path, key) for key in "ab"])
    assert [len(found.history) for found in databases.histories(path, None, False)] == [1, 1]
    assert [len(found.history) for found in databases.histories(path, None, False)] == [2, 2]
    assert os.listdir(tmp_path) == ["s.db"]


def test_so_do_openclaws(tmp_path, monkeypatch):
    path = openclaw_database(tmp_path / "o.sqlite", HEADER, entry("a", None))

    def archive():
        with closing(sqlite3.connect(path)) as writer, writer:
            writer.execute("DELETE FROM transcript_events")

    once_after(monkeypatch, openclaw_db, "sessions", archive)
    assert load(path) == [{"role": "user", "content": "a"}]


def test_a_reader_that_may_not_write_starts_again_if_a_writer_came(tmp_path, monkeypatch):
    path = closed_store(tmp_path)
    monkeypatch.setattr(os, "access", lambda *arguments, **keywords: False)
    once_after(monkeypatch, our_store, "rows", lambda: [append_elsewhere(path, key) for key in "ab"])
    assert [len(found.history) for found in databases.histories(path, None, False)] == [2, 2]


@pytest.mark.parametrize("may_write", [True, False])
def test_a_read_only_store_sees_later_writers(tmp_path, monkeypatch, may_write):
    path = closed_store(tmp_path)
    monkeypatch.setattr(os, "access", lambda *arguments, **keywords: may_write)
    with Store(path, read_only=True) as store:
        assert len(store.session("a").messages()) == 1
        append_elsewhere(path, "a")
        assert len(store.session("a").messages()) == 2


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX modes")
def test_a_store_in_a_read_only_folder():
    program = "import os, sys, transcript_hygiene as t; load = t.load; os.geteuid() or os.seteuid(65534); print(len(load(sys.argv[1], 'a')))"  # noqa: E501
    with tempfile.TemporaryDirectory() as folder:
        path = closed_store(folder)
        os.chmod(path, 0o444)
        os.chmod(folder, 0o555)
        done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
        os.chmod(folder, 0o700)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_looking_at_an_open_store_does_not_cost_it_its_locks(store, tmp_path):
    path = tmp_path / "sessions.db"
    store.session("s").append("one")
    load(path)
    with suppress(InputError):
        store.import_jsonl(path)
    append_elsewhere(path, "t")  # if it took itself for the last user, it would delete the log that we write to
    assert Path(f"{path}-wal").exists()
