"""The shared rules, in the order in which they run."""

from collections.abc import Callable
from typing import Final

from msgspec.structs import replace

from ..core.changes import rule
from ..core.model import History, Result
from ..policy import Policy, Target, plugins
from . import (
    calls,
    content,
    context,
    foreign,
    ids,
    images,
    matching,
    media,
    pairing,
    provenance,
    reasoning,
    replies,
    system,
    turns,
)

Step = Callable[[History, Policy], None]

PLUGIN: Final = rule("plugin", "risky", "A plugin changed the history.", "The change's message is the plugin's own.")

CONTENT: Final[list[Step]] = [
    # What each turn says.
    foreign.drop_foreign_blocks,
    context.expire_context,
    context.escape_forged_context,
    provenance.mark_routed_turns,
    replies.clean_replies,
    reasoning.drop_unreadable_reasoning,
    reasoning.clean_thought_signatures,
    content.drop_blank_text,
    media.replace_unsupported_media,
    # Which result answers which call, before anything is renamed.
    matching.match_results,
    reasoning.drop_thinking_after_cut,
    calls.drop_unusable_calls,
    content.drop_empty_turns,
    pairing.join_split_replies,
    pairing.place_results,
    pairing.put_results_first,
    foreign.pair_server_calls,
    reasoning.drop_trailing_reasoning,
    content.drop_empty_turns,
    replies.mark_cut_off,
    # The form of calls, results and attachments.
    calls.fix_names,
    calls.fix_arguments,
    ids.fix_ids,
    media.limit_image_count,
    images.fix_images,
    content.fill_empty_results,
    media.move_media_out_of_results,
    calls.write_tools_as_text,
]
ORDER: Final[list[Step]] = [
    turns.strip_prefill,
    system.place_system_turns,
    turns.open_with_user,
    turns.separate_turns,
    turns.merge_neighbours,
    calls.move_text_before_calls,
    turns.end_with_user,
]
# These depend on where the turns begin and end.
FINAL: Final[list[Step]] = [
    reasoning.drop_old_reasoning,
    reasoning.add_required_reasoning,
    reasoning.add_thought_bypass,
    media.limit_images_per_message,
    media.limit_request_size,
]


def run(history: History, target: Target, policy: Policy) -> None:
    _apply(CONTENT, history, policy)
    hooked = plugins.edits_histories()
    if not (hooked and _run_hooks(history, target, policy)):
        _apply(ORDER, history, policy)
    _apply(FINAL, history, policy)
    repairs = policy.repair_tool_use_result_pairing
    if (hooked and repairs) or (policy.assert_pairing and not repairs):
        pairing.assert_paired(history, policy)


def _apply(steps: list[Step], history: History, policy: Policy) -> None:
    for step in steps:
        step(history, policy)
        history.sweep()


def _run_hooks(history: History, target: Target, policy: Policy) -> bool:
    """Returns whether a plugin took over the order of turns."""
    hooks = plugins.manager().hook
    notes = hooks.sanitize_history(history=history, target=target, policy=policy)
    ordered = hooks.validate_turns(history=history, target=target, policy=policy)
    notes = [note for note in [*notes, ordered] if note]
    for note in notes:
        history.note(replace(PLUGIN, message=note), history.source.key)
    if notes:  # we cannot know which nodes they touched
        history.take_stock()
        for turn in history.turns:
            turn.edited = True
            for block in turn.blocks:
                block.edited = True
                if isinstance(block, Result):
                    block.reshaped = True
                    for inner in block.content:
                        inner.edited = True
    if ordered is not None:
        _apply([system.place_system_turns], history, policy)
    return ordered is not None
