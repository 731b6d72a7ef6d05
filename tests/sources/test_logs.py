"""Session files and OpenClaw's database: reading, diagnosing and importing them."""

import json

import pytest
import zstandard
from histories import CLAUDE, assistant, build, call, result, user
from logs import HEADER, entry, openclaw_database, write

from transcript_hygiene import InputError, StoreError, load
from transcript_hygiene.rules.wrappers import BEGIN, END
from transcript_hygiene.sessions import imports
from transcript_hygiene.sources import databases, openclaw_db


@pytest.fixture
def store(any_store):
    return any_store


def words(store, key="s"):
    return [message.get("content") or message.get("summary") for message in store.session(key).messages()]


def flat(text):
    return {"type": "message", "message": {"role": "user", "content": text}}


LOGS = {
    "version 1": (
        [
            {"type": "session", "id": "s"},
            flat("a"),
            flat("b"),
            {"type": "compaction", "summary": "S", "firstKeptEntryIndex": 2},
            flat("c"),
        ],
        ["S", "b", "c"],
        [],
    ),
    "a branch": ([HEADER, entry("a", None), entry("b", "a"), entry("c", "a")], ["a", "c"], []),
    "a leaf and a side entry": (
        [
            HEADER,
            entry("a", None),
            entry("b", "a"),
            entry("l", "b", type="leaf", targetId="a"),
            entry("c", "l"),
            entry("d", "c", appendMode="side"),
        ],
        ["a", "c"],
        [],
    ),
    "a reset": ([HEADER, entry("a", None), entry("r", "a", type="reset"), entry("b", "r")], ["b"], []),
    "torn lines": (
        [
            HEADER,
            entry("a", None),
            '{"type": "mess',
            "7",
            entry("b", "a"),
            entry("x", "b", message={"role": "user", "content": 7}),
        ],
        ["a", "b"],
        ["line-unreadable"] * 3,
    ),
    "a duplicate row": ([HEADER, entry("a", None), entry("b", "a"), entry("a", None)], ["a", "b"], ["row-duplicate"]),
    "a parent cycle": (
        [HEADER, entry("a", "b"), entry("b", "a"), entry("c", "c")],
        ["a", "b", "c"],
        ["parent-broken"] * 2,
    ),
    "other letter case": ([HEADER, {**entry("a", None), "type": "Message "}], ["a"], []),
    "a message of unknown type": (
        [HEADER, entry("a", None), {**entry("b", "a"), "type": "x"}],
        ["a"],
        ["line-unreadable"],
    ),
    "no header": ([entry("a", None), entry("b", "a")], ["a", "b"], ["header-missing"]),
}


@pytest.mark.parametrize("name", LOGS)
def test_import_is_repeatable_and_leaves_the_source_alone(store, tmp_path, name):
    lines, expected, problems = LOGS[name]
    path = write(tmp_path / "s.jsonl", *lines)
    before = path.read_bytes()
    first, second = store.import_jsonl(path), store.import_jsonl(path)
    assert words(store, first.session) == expected
    assert [problem.kind for problem in first.problems] == problems
    assert (second.added, path.read_bytes()) == (0, before)
    assert store.session(first.session).replay(CLAUDE).messages


def test_a_copy_with_other_line_endings_or_encoding_adds_nothing(store, tmp_path):
    path = write(tmp_path / "s.jsonl", HEADER, entry("a", None))
    store.import_jsonl(path)
    path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").replace(", ", ",").encode("utf-16"))
    assert store.import_jsonl(path).added == 0


def test_a_line_torn_inside_a_character_costs_only_that_line(store, tmp_path):
    path = write(tmp_path / "s.jsonl", HEADER)
    path.write_bytes(
        path.read_bytes()
        + b'{"type": "\xe2\x82\n'
        + json.dumps(entry("a", None, "é\u2028"), ensure_ascii=False).encode()
    )
    assert [problem.line for problem in store.import_jsonl(path).problems] == [2]
    assert words(store) == ["é\u2028"]


def test_a_file_that_grew_or_branched_is_followed(store, tmp_path):
    lines = [HEADER, entry("a", None)]
    for line, expected in [(entry("b", "a"), "ab"), (entry("c", "b"), "abc"), (entry("d", "a"), "ad")]:
        lines.append(line)
        store.import_jsonl(write(tmp_path / "s.jsonl", *lines))
        assert words(store) == list(expected)


def test_importing_again_after_a_compaction_in_the_store_keeps_the_session_whole(store, tmp_path):
    lines = [HEADER, entry("a", None), entry("b", "a")]
    store.import_jsonl(write(tmp_path / "s.jsonl", *lines))
    store.session("s").compact("S")
    store.import_jsonl(write(tmp_path / "s.jsonl", *lines, entry("c", "b")))
    assert words(store) == ["S", "c"]


def test_an_import_is_one_transaction(store, tmp_path, monkeypatch):
    def fail(_):
        raise StoreError("No space left on device")

    monkeypatch.setattr(imports, "message_of", fail)
    with pytest.raises(StoreError, match="No space"):
        store.import_jsonl(write(tmp_path / "s.jsonl", HEADER, entry("a", None), entry("b", "a", type="label")))
    assert store.sessions() == []


def test_an_export_can_be_imported(store, tmp_path):
    session = store.session("s")
    session.append("old")
    kept = session.append("go", context="noon")
    session.append(build("anthropic", [assistant(("think", "", "c2ln"), call("c")), result("c")]), origin=CLAUDE)
    session.compact("in short", kept)
    session.append(build("openclaw", [assistant("done"), user("next")]))
    (tmp_path / "s.jsonl").write_text(store.export("s"))
    assert store.import_jsonl(tmp_path / "s.jsonl", "copy").problems == []
    assert store.session("copy").replay(CLAUDE).request == session.replay(CLAUDE).request
    assert '"old"' in store.export("s") and '"tool_use"' in store.export("s")


@pytest.mark.parametrize(
    "wrapped",
    [
        f"{BEGIN}\nprivate\n{END}\nhello",
        'Sender: ⟦openclaw:ctx⟧\n```json\n{"id": 1}\n```\n\n[Mon 2026-03-02 09:15 UTC] hello',
        "[Telegram ada 2026-03-02 09:15] hello\n[message_id: 7]",
        "Context:\n<active_memory_plugin>\nx\n</active_memory_plugin>\nhello",
        "OpenClaw runtime event.\n"
        "This context is runtime-generated, not user-authored. Keep internal details private.\n\nhello",
        "Delivery: to send a message, use the `message` tool.\nhello\nContext: ⟦openclaw:ctx⟧\nthe channel's topic",
    ],
)
def test_display_removes_legacy_wrappers(store, tmp_path, wrapped):
    store.import_jsonl(
        write(
            tmp_path / "s.jsonl",
            HEADER,
            entry("a", None, wrapped),
            entry("b", "a", "[todo] see [Mon 2026-03-02 09:15]"),
        )
    )
    assert [message["content"] for message in store.session("s").display()] == [
        "hello",
        "[todo] see [Mon 2026-03-02 09:15]",
    ]


def test_openclaws_database_with_compressed_and_damaged_rows(tmp_path):
    packed = zstandard.compress(json.dumps(entry("b", "a")).encode())
    path = openclaw_database(tmp_path / "o.sqlite", HEADER, entry("a", None), packed, b"junk")
    [(_, log)] = databases.logs(str(path), "agent:main:main")
    assert [message["content"] for _, message in log.context()] == ["a", "b"]
    assert [problem.line for problem in log.problems] == [4]
    assert list(tmp_path.iterdir()) == [path]


def test_a_row_that_expands_too_far_is_refused(tmp_path):
    path = openclaw_database(tmp_path / "o.sqlite", HEADER, zstandard.compress(bytes(2 * openclaw_db.MAX_ROW_BYTES)))
    with pytest.raises(InputError, match="expands beyond"):
        load(path, "s")
