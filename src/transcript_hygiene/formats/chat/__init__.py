"""OpenAI's Chat Completions, and the dialects of the hosts that copy it."""

from ..format import Format
from . import read, replies, rules, settings, write

FORMAT = Format(
    name=read.NAME,
    aliases=("openai-completions", "mistral-conversations"),
    paths=(r"/chat/completions",),
    recognises=read.recognises,
    body_keys=(
        "max_completion_tokens",
        "response_format",
        "stream_options",
        "reasoning_effort",
        "parallel_tool_calls",
        "n",
    ),
    recognises_tool=lambda tool: "function" in tool,
    plain_messages="lists",
    reasoning_apart=True,
    arguments_as_text=True,
    annotations=("cache_control",),
    is_flagged_prefill=read.is_flagged_prefill,
    read=read.read,
    replies=replies.REPLIES,
    write=write.write,
    carries=write.carries,
    read_settings=settings.read_settings,
    write_settings=settings.write_settings,
    facts=settings.facts,
    first_steps=[
        rules.drop_refused_reasoning,
        rules.replace_refused_parts,
        rules.fix_keys_and_roles,
        rules.mend_schema,
    ],
    last_steps=[rules.unflag_old_prefills],
)
