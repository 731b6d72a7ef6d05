"""The portable settings: what a pi context, or a session's replay, holds besides its history.

They are spelt as in Chat Completions, with pi's flat tools beside Chat's.
"""

from typing import Any, Final

from ...core.settings import EFFORTS, Path, Settings
from ...core.values import as_dict
from ..chat.settings import TOOLS, read_short_choice
from ..openai_settings import FLAT_FUNCTION, NESTED_FUNCTION, output_places
from ..settings import ANY_VALUE, Fields, Place, SettingsTable, add_system, add_tool, entries


def _read_tools(settings: Settings, given: Any, path: Path) -> None:
    for entry, at in entries(settings, given, path):
        if "name" in entry and "type" not in entry:
            add_tool(settings, FLAT_FUNCTION, entry, at, entry["name"])
        else:
            name = as_dict(entry.get("function")).get("name")
            add_tool(settings, None if name is None else NESTED_FUNCTION, entry, at, name)


TABLE: Final = SettingsTable(
    Fields(
        Place("system", also=("system", "systemPrompt"), read=add_system),
        Place("limit", "max_tokens", also=("max_completion_tokens",)),
        Place("temperature", "temperature"),
        Place("top_p", "top_p"),
        Place("top_k", "top_k"),
        Place("presence_penalty", "presence_penalty"),
        Place("frequency_penalty", "frequency_penalty"),
        Place("stop", "stop"),
        Place("seed", "seed"),
        *output_places("response_format.type", "response_format.json_schema"),
        Place("effort", "reasoning_effort"),
        Place("budget", "thinking_budget"),
        Place(
            "tools",
            "tools",
            read=_read_tools,
            write=lambda settings: [FLAT_FUNCTION.written(tool) for tool in settings.tools] or None,
        ),
        Place("choice", "tool_choice", read=read_short_choice, write=TOOLS.write_choice),
        Place("allowed", "tool_choice", implied=True),
        Place("parallel_calls", "parallel_tool_calls"),
        Place("stream", "stream"),
        Place("store", "store"),
        ignored={"model": ANY_VALUE, "messages": ANY_VALUE},
    ),
    FLAT_FUNCTION,
    lists_allowed=("auto", "required"),
    usual_efforts=EFFORTS,
)
