"""What a Chat Completions body holds besides its history."""

from typing import Any, Final

from ...core.settings import Path, Settings
from ...core.values import Json, as_dict
from ..openai_settings import FLAT_FUNCTION, SHARED, USUAL_EFFORTS, Tools, output_places, read_named_choice
from ..settings import ANY_VALUE, Fields, Place, SettingsTable, add_tool, entries

TOOLS: Final = Tools(nested=True)


def _read_functions(settings: Settings, given: Any, path: Path) -> None:
    for entry, at in entries(settings, given, path):
        add_tool(settings, FLAT_FUNCTION, entry, at, entry.get("name"))


def read_short_choice(settings: Settings, given: Any, path: Path) -> None:
    if not read_named_choice(settings, given, path):
        TOOLS.read_choice(settings, given, path)


def _read_more(settings: Settings, body: Json) -> None:
    if as_dict(body.get("reasoning")) and not settings.thinking_type and not settings.effort and not settings.budget:
        settings.thinking_type = "enabled"  # on OpenRouter, any `reasoning` asks for it


TABLE: Final = SettingsTable(
    Fields(
        Place("limit", "max_completion_tokens", "max_tokens"),
        *SHARED,
        Place("top_k", "top_k"),
        Place("presence_penalty", "presence_penalty"),
        Place("frequency_penalty", "frequency_penalty"),
        Place("stop", "stop"),
        Place("seed", "seed", "random_seed"),
        *output_places("response_format.type", "response_format.json_schema"),
        Place("verbosity", "verbosity"),
        Place("thinking_type", "thinking.type", also=("extra_body.thinking.type",)),
        Place("thinking_type", also=("reasoning.enabled",), words={"enabled": True, "disabled": False}),
        Place("effort", "reasoning_effort", also=("reasoning.effort",)),
        Place("budget", also=("reasoning.max_tokens", "thinking.budget_tokens")),
        *TOOLS.places(),
        Place("tools", also=("functions",), read=_read_functions),
        Place("choice", also=("function_call",), read=read_short_choice),
        ignored={"model": ANY_VALUE, "messages": ANY_VALUE, "n": 1},
    ),
    TOOLS.function,
    read_more=_read_more,
    lists_allowed=("auto", "required"),
    has_custom_tools=True,
    usual_efforts=USUAL_EFFORTS,
)
