"""What a Responses body holds besides its history."""

from typing import Any, Final

from ...core.settings import Path, Settings
from ...core.values import Json
from ..openai_settings import SHARED, USUAL_EFFORTS, Tools, output_places
from ..settings import ANY_VALUE, Fields, Place, SettingsTable, add_system, state

TOOLS: Final = Tools(nested=False)


def _read_summary(settings: Settings, given: Any, path: Path) -> None:
    state(settings, "shows_thinking", True, path)
    if given != "auto":  # no other format says how long it should be
        settings.left.append(path)


def _read_more(settings: Settings, body: Json) -> None:
    settings.on_server = next((key for key in ("previous_response_id", "conversation", "prompt") if body.get(key)), "")


TABLE: Final = SettingsTable(
    Fields(
        Place("system", also=("instructions",), read=add_system),
        Place("limit", "max_output_tokens"),
        *SHARED,
        *output_places("text.format.type", "text.format"),
        Place("verbosity", "text.verbosity"),
        Place("effort", "reasoning.effort"),
        Place("shows_thinking", "reasoning.summary", words={True: "auto"}, read=_read_summary),
        *TOOLS.places(),
        ignored={"model": ANY_VALUE, "input": ANY_VALUE},
    ),
    TOOLS.function,
    read_more=_read_more,
    lists_allowed=("auto", "required"),
    has_custom_tools=True,
    usual_efforts=USUAL_EFFORTS,
)
