import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner
from histories import CLAUDE, assistant, body, build, call, result, user
from logs import HEADER, entry, openclaw_database, write

from transcript_hygiene import __version__
from transcript_hygiene.cli import main
from transcript_hygiene.sources import files

BROKEN = [user("größe\u2028"), assistant(call("c")), user("stop")]
COMMAND = [sys.executable, "-m", "transcript_hygiene"]


def hygiene(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def broken(tmp_path):
    return write(tmp_path / "broken.json", body("anthropic", BROKEN))


def test_check_exits_by_what_it_found(broken, tmp_path):
    clean = write(tmp_path / "clean.json", body("anthropic", [user("a")]))
    assert hygiene("check", clean, "-t", CLAUDE).exit_code == 0
    found = hygiene("check", clean, broken, "-t", CLAUDE)
    assert found.exit_code == 1
    assert "refused call-unanswered (1)" in found.stdout and "messages.1.content.0" in found.stdout
    mixed = hygiene("check", tmp_path / "missing", broken, "-t", CLAUDE, "--json")
    assert mixed.exit_code == 2 and "missing: No such file" in mixed.stderr
    assert [(each["file"], each["rule"]) for each in json.loads(mixed.stdout)] == [(str(broken), "call-unanswered")]


def test_repair_writes_the_request_and_never_over_its_input(broken, tmp_path):
    piped = hygiene("repair", "-", "-t", "google/gemini-2.5-pro", input=broken.read_bytes())
    assert len(json.loads(piped.stdout)["contents"]) == 4 and "1 change" in piped.stderr
    hygiene("repair", broken, "-t", CLAUDE, "-o", tmp_path / "out.json")
    assert hygiene("check", tmp_path / "out.json", "-t", CLAUDE).exit_code == 0
    os.link(broken, tmp_path / "alias.json")
    before = broken.read_bytes()
    assert hygiene("repair", broken, "-t", CLAUDE, "-o", tmp_path / "alias.json").exit_code == 2
    assert broken.read_bytes() == before


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


SAMPLES = {
    "body": json.dumps(body("anthropic", BROKEN), ensure_ascii=False, indent=1) + "\n",
    "messages": lines(build("openai-responses", BROKEN)),
    "session": lines([HEADER, *({"type": "message", "message": message} for message in build("openclaw", BROKEN))]),
}
SAVED = {
    "BOM": lambda s: s.encode("utf-8-sig"),
    "UTF-16": lambda s: s.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": lambda s: s.encode("utf-16-be"),
    "CR": lambda s: s.replace("\n", "\r").encode(),
    "blank lines": lambda s: ("\n" + s.replace("\n", "\n \n")).encode(),
    "no final newline": lambda s: s.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_file_as_people_save_it_gives_the_same_result(sample, form):
    clean, saved = (
        hygiene("repair", "-", "-t", CLAUDE, input=data)
        for data in (SAMPLES[sample].encode(), SAVED[form](SAMPLES[sample]))
    )
    assert (saved.exit_code, saved.stdout) == (0, clean.stdout)
    if sample == "session":
        assert "3 active messages; healthy" in hygiene("doctor", "-", input=SAVED[form](SAMPLES[sample])).stdout


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b'{\n"messages": [,]}', "-:2:14: not valid JSON"),
        (b'{"role": "user", "content": "a"}\n{"role', "-:2: not valid JSON"),
        (b'[{"role": "user", "content": "gr\xf6\xdfe"}]', "save it as UTF-8"),
        (b'{"name": "package"}', "no history found"),
        (b'{"messages": []}\n{"messages": []}', "one conversation per file"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"role": "user", "content": "a"}\n{"role": "user", "content": 7}', "messages.1.content (line 2)"),
        (b'{"type": "summary", "leafUuid": "u"}\n{"type": "user", "parentUuid": null, "message": {}}', "Claude Code"),
        (b'{"timestamp": "t", "type": "session_meta", "payload": {}}\n{"type": "response_item"}', "Codex"),
        (b'[{"type": "human", "data": {"content": "a"}}]', "LangChain"),
        (b'{"lc": 1, "type": "constructor", "kwargs": {"messages": []}}', "LangChain"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_that_names_the_cause(data, words):
    for command in ("check", "repair", "show"):
        outcome = hygiene(command, "-", "-t", CLAUDE, input=data)
        assert (outcome.exit_code, outcome.stdout, outcome.stderr.count("\n")) == (2, "", 1)
        assert words in outcome.stderr
    assert hygiene("doctor", "-", input=data).exit_code == 2


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    assert "larger than the limit" in hygiene("check", tmp_path / "huge", "-t", CLAUDE).stderr


def test_policy_and_explain():
    assert 'id_charset = "nine"' in hygiene("policy", "mistral/mistral-large-2411").stdout
    assert json.loads(hygiene("policy", "acme/m", "--api", "Gemini", "--json").stdout)["first_turn"] == "not-call"
    assert "anthropic, vertex" in hygiene("policy", "acme/m").stderr
    assert "Cure:" in hygiene("explain", "Call-Unanswered").stdout
    assert "call-id-duplicate" in hygiene("explain", "400 `tool_use` ids must be unique").stdout
    assert "text-blank" in hygiene("explain").stdout
    assert hygiene("explain", "the moon is full").exit_code == 2


def test_show_marks_changes_and_text_stays_text():
    hostile = "\x1b[2J\x9b31m\x07\r\u202e [bold]x[/bold]\n[9] user"
    talk = [user(hostile), assistant(call("c", hostile)), user("stop")]
    shown = hygiene(
        "show",
        "-",
        "-t",
        CLAUDE,
        input=json.dumps(body("anthropic", talk, system="rules")),
        color=True,
        env={"NO_COLOR": "1"},
    ).stdout
    assert not set("\x1b\x9b\x07\r\u202e") & set(shown)
    assert "[bold]x[/bold]\n  | [9] user" in shown and "| rules" in shown
    assert shown.index("[1] assistant") < shown.index("! refused call-unanswered") < shown.index("[2] user")


def test_colour_is_on_for_a_terminal(broken):
    assert "\x1b[" in hygiene("check", broken, "-t", CLAUDE, color=True, env={"NO_COLOR": None}).stdout


def test_doctor_diagnoses_and_imports(tmp_path):
    log, db = write(tmp_path / "s.jsonl", HEADER, entry("a", None), "torn", entry("b", "a")), tmp_path / "s.db"
    diagnosed = hygiene("doctor", log)
    assert diagnosed.exit_code == 1 and "line 3: line-unreadable" in diagnosed.stdout
    assert "2 new entries" in hygiene("doctor", log, "--fix", "--db", db).stdout
    assert json.loads(hygiene("doctor", log, "--fix", "--db", db, "--json").stdout)[0]["added"] == 0
    assert hygiene("doctor", log, "--fix").exit_code == hygiene("doctor", log, "--fix", "--db", log).exit_code == 2
    assert "s.jsonl:3: " in hygiene("check", log, "-t", CLAUDE).stderr


def test_databases_are_read_and_never_written(store, tmp_path):
    for key in "ab":
        store.session(key).append(build("openclaw", [user(f"in {key}"), assistant(call("c")), result("c")]))
    store.close()
    ours, theirs = tmp_path / "sessions.db", openclaw_database(tmp_path / "o.sqlite", HEADER, entry("a", None, "in b"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "--session: b, a" in hygiene("repair", ours, "-t", CLAUDE).stderr
    for path, key in ((ours, "b"), (theirs, "agent:main:main")):
        assert key in hygiene("sessions", path).stdout
        assert hygiene("check", path, "-t", CLAUDE).exit_code == 0
        assert "| in b" in hygiene("show", path, "--session", key).stdout
        assert "in b" in hygiene("repair", path, "--session", key, "-t", CLAUDE).stdout
        assert hygiene("show", path, "--session", "nobody").exit_code == 2
    assert hygiene("doctor", theirs).exit_code == 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_version_and_help():
    assert __version__ in hygiene("--version").stdout
    assert all("Example" in hygiene(*name, "--help").stdout for name in [[], *zip(main.commands)])


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX pipes and signals")
def test_a_closed_pipe_and_ctrl_c_are_quiet(tmp_path):
    big = write(tmp_path / "big.json", build("anthropic", [user("x" * 300_000)]))
    with subprocess.Popen([*COMMAND, "show", big], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        [*COMMAND, "show", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore
    ) as process:
        process.stdin.write(b" " * 300_000)  # more than a pipe holds, so it returns once the command is reading
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert (process.wait(), process.stderr.read()) == (130, b"")


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX modes")
@pytest.mark.parametrize("there_already", [False, True])
def test_only_its_owner_can_read_the_output(broken, tmp_path, there_already):
    output = tmp_path / "out.json"
    if there_already:
        output.touch(0o644)
    assert hygiene("repair", broken, "-t", CLAUDE, "-o", output).exit_code == 0
    assert output.stat().st_mode & 0o777 == 0o600


def test_a_databases_log_is_never_overwritten(store, tmp_path):
    store.session("s").append("only in the log so far")
    outcome = hygiene("repair", tmp_path / "sessions.db", "-t", CLAUDE, "-o", tmp_path / "sessions.db-wal")
    assert outcome.exit_code == 2 and "never overwritten" in outcome.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full here")
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("arguments", ["check FILE -t anthropic", "repair FILE -t anthropic", "show FILE", "--help"])
def test_output_that_cannot_be_written_gets_one_line_and_exit_2(broken, arguments, redirection):
    command = shlex.join([*COMMAND, *arguments.replace("FILE", str(broken)).split()])
    done = subprocess.run(f"{command} {redirection}", shell=True, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("hygiene: the output cannot be written: ") and done.stderr.count("\n") == 1
