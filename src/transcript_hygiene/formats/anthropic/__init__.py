"""Anthropic's Messages API."""

from ..format import Format
from . import read, replies, rules, settings, write
from .cache_markers import fix_cache_markers, move_misplaced_markers

FORMAT = Format(
    name=read.NAME,
    aliases=("anthropic-messages",),
    paths=(
        r"/v1/messages",
        r"/publishers/anthropic/models/(?!count-tokens)([^/:]+):(?:streamR|r)awPredict",
        r"/model/([^/]*anthropic[^/]*)/invoke(?:-with-response-stream)?",
    ),
    recognises=read.recognises,
    body_keys=("system", "anthropic_version", "stop_sequences", "output_config", "thread"),
    recognises_tool=lambda tool: "function" not in tool,
    plain_messages="lists",
    joins_turns=True,
    system_apart=True,
    has_cache_markers=True,
    system_keys=("system",),
    annotations=("cache_control", "citations"),
    replayed=("citations", "caller"),
    read=read.Reader().read,
    replies=replies.REPLIES,
    write=write.Writer().write,
    carries=write.carries,
    with_system=write.with_system,
    read_settings=settings.read_settings,
    write_settings=settings.write_settings,
    facts=settings.facts,
    first_steps=[
        rules.drop_blank_system_text,
        rules.fix_compaction,
        rules.fix_tool_references,
        rules.fix_async_results,
        move_misplaced_markers,
    ],
    last_steps=[fix_cache_markers, rules.turn_off_thinking],
)
