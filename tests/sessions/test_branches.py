"""System prompts, going back in a chat, pages, and exports of all that."""

import json
import shutil
from pathlib import Path

import pytest
from histories import CLAUDE
from hypothesis import given
from hypothesis import strategies as st
from logs import HEADER, entry, write

from transcript_hygiene import InputError, Store, load

DATA = Path(__file__).parents[1] / "data"


def say(role, text):
    return {"role": role, "content": text}


def words(messages):
    return " ".join(message.get("content") or message["summary"] for message in messages)


def test_going_back_across_a_compaction(any_store):
    session = any_store.session("s")
    first = session.append([say("system", "rules"), say("user", "u1")])
    session.append(say("assistant", "a1"))
    second = session.append("u2")
    session.append(say("assistant", "a2"))
    assert words(session.to_summarise(second)) == "u1 a1"
    session.compact("S", second)
    assert (words(session.messages()), session.messages()[1]["keptMessages"]) == ("rules S u2 a2", 2)
    assert (words(session.display()), words(session.display(whole=True))) == ("S u2 a2", "u1 a1 u2 a2")
    assert words(session.display(whole=True, limit=1, before=second)) == "a1"
    assert words(session.fork("early", second).messages()) == "rules S"
    assert session.regenerate() and session.regenerate() is None
    assert (words(session.messages()), session.messages()[1]["keptMessages"]) == ("rules S u2", 1)
    assert session.edit(first, "again", key="k") == session.edit(first, "again", key="k")
    assert words(session.messages()) == "rules again"
    assert "a2" in any_store.export("s") and "a2" not in any_store.export("early")
    for refused in (lambda: session.rewind(second), lambda: session.fork("early")):
        with pytest.raises(InputError):
            refused()


@given(st.data())
def test_any_history_survives_export_import_and_fork(tmp_path_factory, data):
    file = tmp_path_factory.getbasetemp() / "any.jsonl"
    lines = [HEADER]
    with Store(":memory:") as store, Store(":memory:") as other:
        session = store.session("s")
        session.append([say("system", "rules"), say("user", "hi")])
        for n, step in enumerate(data.draw(st.lists(st.sampled_from("aacrgffFe"), max_size=12))):
            shown = [each["entryId"] for each in session.display(whole=True)]
            if step == "a":
                session.append([say("user", f"u{n}"), say("assistant", f"a{n}")])
            elif step == "c":
                session.compact(f"S{n}", data.draw(st.sampled_from([None, *session.entry_ids()])))
            elif step == "r" and shown:
                session.rewind(data.draw(st.sampled_from(shown)))
            elif step == "g":
                session.regenerate()
            elif step in "fF":
                earlier = st.sampled_from([line["id"] for line in lines[1:]] or [None])
                summary = {"type": "compaction", "summary": f"F{n}", "firstKeptEntryId": data.draw(earlier)}
                parent = data.draw(earlier) if step == "f" else lines[-1]["id"]
                lines.append(entry(f"f{n}", parent, **(summary if step == "F" else {})))
                store.import_jsonl(write(file, *lines))
            elif step == "e":
                file.write_text(store.export("s"))
                other.import_jsonl(file)
        said = words(session.display(whole=True)).split()
        assert len(said) == len(set(said))
        file.write_text(store.export("s"))
        other.import_jsonl(file)
        assert words(load(file)) == words(session.messages())
        assert store.import_jsonl(file).added == other.import_jsonl(file).added == 0
        for copy in (other.session("s"), session.fork("fork")):
            assert copy.messages() == session.messages()
            assert words(copy.display(whole=True)).split() == said


def test_an_export_moves_whole_between_databases_and_back(any_store, tmp_path):
    def stored(store):
        entries = store.session("support").entries()
        return [(e.kind, e.time, e.format, e.model, e.kind == "compaction" or e.data) for e in entries]

    file = tmp_path / "export.jsonl"
    any_store.session("other").append("so that the ids differ")
    with Store(shutil.copy(DATA / "schema-1.db", tmp_path)) as home:
        home.session("support").append("keyed", key="new")
        for source, to in ((home, any_store), (any_store, home)):
            source.session("support").append("keyed", key="new")
            source.session("support").append("more")
            file.write_text(source.export("support"))
            to.import_jsonl(file)
            assert stored(to) == stored(source)
        assert words(home.session("support").messages()[-3:]) == "keyed more more"


def test_an_export_of_the_first_release_imports_whole_and_doubles_nothing(any_store, tmp_path):
    expected = json.loads((DATA / "schema-1.json").read_text())["support"]
    any_store.import_jsonl(DATA / "export-0.1.0.jsonl")
    with Store(shutil.copy(DATA / "schema-1.db", tmp_path)) as home:
        assert home.import_jsonl(DATA / "export-0.1.0.jsonl").added == 0
        (tmp_path / "new.jsonl").write_text(home.export("support"))
        any_store.import_jsonl(tmp_path / "new.jsonl")
        assert any_store.session("support").messages()[1:] == expected[1:]
        assert any_store.session("support").replay(CLAUDE).request == home.session("support").replay(CLAUDE).request


def test_a_file_that_was_compacted_keeps_what_was_appended_in_its_place(any_store, tmp_path):
    lines = [HEADER, entry("a", None), entry("b", "a")]
    session = any_store.session("s")
    any_store.import_jsonl(write(tmp_path / "s.jsonl", *lines))
    session.append("mine")
    lines += [entry("c", "b", type="compaction", summary="S", firstKeptEntryId="b"), entry("d", "c")]
    any_store.import_jsonl(write(tmp_path / "s.jsonl", *lines))
    assert (words(session.messages()), words(session.display(whole=True))) == ("S b mine d", "a b mine d")


@pytest.mark.parametrize(("good", "bad"), [('"digests":[', '"digests":[7,'), ('"keepFrom":', '"keepFrom":99')])
def test_a_damaged_export_is_refused_whole(any_store, tmp_path, good, bad):
    with Store(shutil.copy(DATA / "schema-1.db", tmp_path)) as home:
        (tmp_path / "e.jsonl").write_text(home.export("support").replace(good, bad))
    with pytest.raises(InputError, match="damaged"):
        any_store.import_jsonl(tmp_path / "e.jsonl")
    assert any_store.sessions() == []


def test_an_export_with_a_rewind_imports_whole(any_store):
    any_store.import_jsonl(DATA / "export-0.2.0.jsonl")
    session = any_store.session("support")
    assert words(session.messages()[:2]) == "Be brief. summary" and len(session.display(whole=True)) == 3
    kept = {"type": "text", "text": "kept", "cache_control": {"type": "ephemeral"}}
    assert session.replay(CLAUDE).request["messages"][-1]["content"][-1] == kept
    assert session.append("again", key="k") == session.entry_ids()[-1]
