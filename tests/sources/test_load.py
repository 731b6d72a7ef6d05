import json

import pytest
from click.testing import CliRunner
from histories import CLAUDE, assistant, body, build, call, user
from logs import HEADER, entry, openclaw_database, write

from transcript_hygiene import InputError, Store, load, repair
from transcript_hygiene.cli import main

TALK = [user("a"), assistant(call("c")), user("b")]
ROWS = [HEADER, entry("a", None), entry("b", "a")]


def stored(path, *keys):
    with Store(path) as store:
        for key in keys:
            store.session(key).append([{"role": "user", "content": key}] * 2)
    return path


FILES = {
    "a body": lambda path: write(path, body("gemini", TALK)),
    "a list": lambda path: write(path, build("openai-chat", TALK)),
    "JSON Lines": lambda path: write(path, *build("anthropic", TALK)),
    "a session of plain messages": lambda path: write(path, *ROWS),
    "OpenClaw's database": lambda path: openclaw_database(path, *ROWS),
    "our store": lambda path: stored(path, "s"),
}


@pytest.mark.parametrize("make", FILES.values(), ids=FILES)
def test_a_loaded_history_is_repaired_as_by_the_command(make, tmp_path):
    path = make(tmp_path / "file")
    printed = CliRunner().invoke(main, ["repair", str(path), "-t", CLAUDE], catch_exceptions=False).stdout
    assert repair(load(path), CLAUDE).request.items() <= json.loads(printed).items()  # a session gains model and limit


def test_one_of_several_sessions_must_be_named(tmp_path):
    path = stored(tmp_path / "s.db", "a", "b")
    assert load(str(path), session="b") == [{"role": "user", "content": "b"}] * 2
    with pytest.raises(InputError, match="session="):
        load(path)
    with pytest.raises(InputError, match="No such file"):
        load(tmp_path / "missing")
