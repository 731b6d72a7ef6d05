"""Resolution, the effect of each of the specification's fields, and plugins."""

import os
import subprocess
import sys

import pytest
from checks import plugged
from histories import CLAUDE, assistant, build, call, result, user

from transcript_hygiene import Policy, PolicyError, Target, UnrepairableError, plugins, policy_for, repair
from transcript_hygiene.core.rule import RULES
from transcript_hygiene.policy import resolve
from transcript_hygiene.policy.table import row
from transcript_hygiene.sessions.intake import carrier


@pytest.mark.parametrize(
    ("target", "field", "value"),
    [
        ("anthropic/claude-3-5-haiku-20241022", "prefill", "unless-thinking"),
        ("anthropic/claude-sonnet-4-20250514", "drop_thinking_blocks", True),
        ("anthropic/claude-opus-4-5", "drop_thinking_blocks", False),
        ("anthropic/claude-fable-5", "prefix_bound", False),
        ("Amazon-Bedrock/us.anthropic.claude-fable-5-1", "prefix_bound", True),
        ("vertex_ai/claude-opus-5-5@20270101", "append_only_runtime_context", True),
        ("foundry/claude-opus-4-6", "preserve_signatures", True),
        ("cloudflare/claude-opus-4-6", "prefill", "refused"),
        ("anthropic/claude-next", "prefix_bound", True),
        ("anthropic/claude-opus-12", "prefix_bound", True),
        ("minimax/MiniMax-M2", "preserve_signatures", False),
        ("google-gemini-cli/gemini-4-pro", "thought_signatures", "required"),
        ("google/gemini-3-pro-image", "thought_signatures", "checked"),
        ("google-antigravity/claude-opus-4-6-thinking", "preserve_signatures", True),
        ("openrouter/google/gemini-3-pro", "sanitize_thought_signatures", True),
        ("openrouter/anthropic/claude-opus-4.6", "prefill", "refused"),
        ("hosted_vllm/Devstral-Small", "id_charset", "nine"),
        ("xiaomi/mimo-v2.5", "drop_reasoning_from_history", False),
        ("ollama_chat/qwen3:8b", "drop_reasoning_from_history", True),
        ("openai/responses/gpt-4.1", "checks_items", True),
    ],
)
def test_resolution(target, field, value):
    assert getattr(policy_for(target), field) == value
    assert policy_for(target) is policy_for(target)


MESSY = [
    *build("openclaw", [assistant(("think", "old", "c2ln"), "hi"), assistant("there"), user("a")]),
    carrier("noon"),
    *build(
        "openclaw",
        [assistant(("think", "bare", ""), call("toolu_1"), call("lost")), result("toolu_1"), user("b"), user("c")],
    ),
]
MESSY[-4]["content"][1]["thoughtSignature"] = "not base64!"
BASE = Policy(model="claude-opus-4-6", family="claude", sanitize_mode="full")
IDS = {"sanitize_tool_call_ids": True}


@pytest.mark.parametrize(
    ("given", "change"),
    [
        (IDS, {"sanitize_mode": "images-only"}),
        ({}, IDS),
        (IDS, {"tool_call_id_mode": "strict9"}),
        (IDS, {"preserve_native_anthropic_tool_use_ids": True}),
        ({}, {"repair_tool_use_result_pairing": False}),
        ({}, {"allow_synthetic_tool_results": False}),
        *[
            ({}, {field: True})
            for field in (
                "preserve_signatures", "append_only_runtime_context", "sanitize_thought_signatures",
                "drop_thinking_blocks", "drop_reasoning_from_history", "apply_google_turn_ordering",
                "validate_gemini_turns", "validate_anthropic_turns",
            )
        ],
    ],
    ids=lambda fields: "+".join(fields),
)  # fmt: skip
def test_each_field_of_the_specification_has_an_effect(given, change):
    off, on = (repair(MESSY, CLAUDE, to="openclaw", policy=BASE.replace(**given | extra)) for extra in ({}, change))
    assert off.messages != on.messages


@pytest.mark.parametrize(
    "fields",
    [
        {"prefill": "refuse"},
        {"max_images": "7"},
        {"max_images": -1},
        {"results_first": "no"},
        {"refused_fields": "mood"},
        {"refused_media": {"images"}},
    ],
    ids=str,
)
def test_a_wrong_value_is_refused(fields):
    for make in (Policy, policy_for(CLAUDE).replace):
        with pytest.raises(PolicyError, match=f"^{next(iter(fields))}: "):
            make(**fields)


def test_any_collection_will_do_for_a_set():
    for names in (["a"], ("a",), {"a"}, {"a": 1}.keys()):
        assert Policy(allowed_tool_names=names) == Policy(allowed_tool_names=frozenset("a"))


def test_a_row_that_names_an_unknown_format_is_refused(monkeypatch):
    monkeypatch.setattr(resolve, "TABLE", [row("Typo", "openai-chatt", sources=["a test"])])
    with pytest.raises(ValueError, match="'Typo' names the unknown format 'openai-chatt'"):
        resolve.check_formats()


def test_the_responses_invariant_names_the_message():
    unrepaired = policy_for("openai/gpt-5.2").replace(repair_tool_use_result_pairing=False)
    with pytest.raises(UnrepairableError, match=r"^input\.1: "):
        repair(build("openai-responses", [user("a"), assistant(call("c"))]), "openai/gpt-5.2", policy=unrepaired)


LOOP = build("anthropic", [user("a"), assistant(call("c")), result("c", "secret")])


def test_a_plugin_builds_the_policy():
    acme = Target("acme", "m", "openai-chat")
    assert policy_for(acme).id_charset == "any"
    with plugged(build_policy=lambda target, policy: policy.replace(id_charset="nine") if target == acme else None):
        assert len(repair(LOOP, acme).messages[2]["tool_call_id"]) == 9
        assert policy_for(CLAUDE).id_charset == "plain"


def test_a_plugin_edits_the_history_and_its_note_is_a_change():
    def redact(history):
        history.turns[-1].blocks[0].content = [plugins.Text("redacted")]
        return "Redacted a result."

    with plugged(sanitize_history=redact):
        fixed = repair(LOOP, CLAUDE)
    assert "secret" not in str(fixed.request) and "secret" in str(LOOP)
    assert [(change.rule, change.message) for change in fixed.changes] == [("plugin", "Redacted a result.")]


def edit_in_place(history):
    history.turns[1].blocks[0].arguments["for"] = "EDITED"


PLUGIN_EDITS = {
    "a field": lambda history: setattr(history.turns[0].blocks[0], "text", "EDITED"),
    "inside a result": lambda history: setattr(history.turns[2].blocks[0].content[0], "text", "EDITED"),
    "arguments in place": edit_in_place,
    "a new block": lambda history: history.turns[0].blocks.append(plugins.Text("EDITED")),
    "a new turn": lambda history: history.turns.append(plugins.Turn("user", [plugins.Text("EDITED")])),
}


@pytest.mark.parametrize("sentence", ["Edited.", None])
@pytest.mark.parametrize("target", [CLAUDE, "google/gemini-2.5-flash"])
@pytest.mark.parametrize("edit", PLUGIN_EDITS.values(), ids=PLUGIN_EDITS)
def test_a_plugins_edit_is_written_and_reported_with_or_without_its_sentence(edit, target, sentence):
    with plugged(sanitize_history=lambda history: edit(history) or sentence):
        fixed = repair(LOOP, target)
    assert "EDITED" in str(fixed.request) and "EDITED" not in str(LOOP)
    assert [change.message for change in fixed.changes] == [sentence or RULES["plugin"].message]


def test_what_changes_nothing_is_not_reported_and_each_plugin_answers_for_itself():
    def unsendable(history):
        history.turns[2].blocks[0].name = "Messages has no place for this"
        return "Renamed."

    with plugged(sanitize_history=unsendable), plugged(sanitize_history=lambda: "Did nothing."):
        assert repair(LOOP, CLAUDE).changes == []
        with plugged(sanitize_history=PLUGIN_EDITS["a field"]):
            fixed = repair(LOOP, CLAUDE)
    assert [change.message for change in fixed.changes] == [RULES["plugin"].message]
    assert fixed.messages[1] is LOOP[1]


def test_a_plugin_takes_over_the_order_of_turns():
    with plugged(validate_turns=lambda history: ""):
        assert repair(build("anthropic", [user("a"), assistant("b")]), CLAUDE).changes == []


@pytest.mark.parametrize("hook", ["sanitize_history", "validate_turns"])
def test_the_pairing_is_asserted_after_plugins(hook):
    with plugged(**{hook: lambda history: history.turns.pop() and "Cut."}), pytest.raises(UnrepairableError) as raised:
        repair(LOOP, CLAUDE)
    assert raised.value.where == "messages.1.content.0"


def test_plugins_are_found_by_entry_point(tmp_path):
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    (tmp_path / "acme-1.dist-info/entry_points.txt").write_text("[transcript_hygiene]\nacme = acme\n")
    (tmp_path / "acme.py").write_text(
        "from transcript_hygiene.plugins import hookimpl\n"
        "@hookimpl\ndef build_policy(policy): return policy.replace(max_images=7)\n"
    )
    command = [sys.executable, "-m", "transcript_hygiene", "policy", CLAUDE]
    assert (
        b"max_images = 7"
        in subprocess.run(command, env={**os.environ, "PYTHONPATH": str(tmp_path)}, capture_output=True).stdout
    )
