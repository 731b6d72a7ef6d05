"""What only a server brings: dropped connections, passwords, and other tenants."""

import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from histories import CLAUDE, assistant, build, call
from logs import HEADER, entry, write
from postgres_server import PASSWORD

from transcript_hygiene import Store, StoreError, TurnLostError, load
from transcript_hygiene.cli import main
from transcript_hygiene.sources.postgres import Connection, Dropped


@pytest.mark.parametrize("committed", [True, False])
def test_a_connection_that_drops_during_commit_stores_the_message_once(postgres, monkeypatch, committed):
    real = Connection.query

    def query(self, statement, *values):
        if statement != "COMMIT":
            return real(self, statement, *values)
        monkeypatch.undo()
        if committed:
            real(self, statement)
        self.close()
        raise Dropped

    with Store(postgres.new_url()) as store:
        monkeypatch.setattr(Connection, "query", query)
        assert [store.session("s").append("once")] == store.session("s").entry_ids()
        assert Connection.query is real


def test_a_run_that_lost_its_turn_can_neither_write_nor_replay_a_running_call(postgres):
    url = postgres.new_url()
    with Store(url) as store, Store(url) as other, store.session("s").run() as run:
        run.record(build("openclaw", [assistant(call("c"))]))
        postgres.drop_connections()
        session = store.session("s")
        for late in (lambda: run.record("late"), lambda: session.append("late"), lambda: session.replay(CLAUDE)):
            with pytest.raises(TurnLostError):
                late()
        assert len(other.session("s").messages()) == 1


def test_workers_create_the_tables_at_once_beside_those_of_others(postgres):
    url = postgres.new_url()
    theirs = f"{url.rpartition('%3D')[2]}.sessions"
    postgres.sql(f"CREATE TABLE {theirs} AS SELECT 'theirs' AS key")

    def work(n):
        with Store(url) as store:
            store.session("s").append(str(n))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert len(load(url)) == 8 and postgres.sql(f"SELECT * FROM {theirs}") == [("theirs",)]
    shown = CliRunner().invoke(main, ["show", url]).output
    assert "8 messages" in shown and PASSWORD not in shown
    with Store(url, read_only=True) as store, pytest.raises(StoreError, match="read-only"):
        store.session("s").append("more")


def test_a_warm_replay_is_one_statement(postgres, monkeypatch):
    with Store(postgres.new_url()) as store:
        store.session("s").append("a")
        store.session("s").replay(CLAUDE)
        sent, real = [], Connection.query
        monkeypatch.setattr(Connection, "query", lambda *arguments: sent.append(arguments) or real(*arguments))
        store.session("s").replay(CLAUDE)
        assert len(sent) == 1


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://app:hidden@{}/postgres",
        "postgresql+psycopg://app:hidden@{}/postgres",
        "postgresql://app@{}/postgres?password=hidden",
        "postgresql://app:hidden%zz@{}/postgres",
        "postgresql://app:x@hidden@{}/postgres",
        "postgresql://app:hidden/hidden@{}/postgres",
        "postgresql:/app:hidden@{}/postgres",
        "host={} password=hidden",
    ],
)
def test_no_error_shows_the_password(postgres, url):
    url = url.format(f"127.0.0.1:{postgres.port}")
    with pytest.raises(StoreError) as raised:
        Store(url)
    outcome = CliRunner().invoke(main, ["check", url, "-t", CLAUDE])
    assert outcome.exit_code == 2
    assert "hidden" not in "".join(traceback.format_exception(raised.value)) + repr(raised.value) + outcome.output


def test_without_psycopg_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StoreError, match=r"transcript-hygiene\[postgres\]"):
        Store("postgresql://127.0.0.1:1/none")


def test_the_command_imports_into_a_server_and_lists_it(postgres, tmp_path):
    url, file = postgres.new_url(), write(tmp_path / "s.jsonl", HEADER, entry("a", None))
    assert CliRunner().invoke(main, ["doctor", str(file), "--fix", "--db", url]).exit_code == 0
    assert CliRunner().invoke(main, ["sessions", url]).output.endswith("  s\n")
