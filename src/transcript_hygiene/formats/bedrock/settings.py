"""What a Converse body holds besides its history."""

from typing import Any, Final

from ...core.settings import Path, Settings, Tool
from ...core.values import Json, as_dict, as_text, parse_json, to_json
from ..anthropic.settings import mark_system, marker, thinking_places, ttl_of
from ..settings import ANY_VALUE, Fields, Place, SettingsTable, add_system, add_tool, enforce_schema, entries, state
from .read import shown_text

EXTRA: Final = "additionalModelRequestFields"
UNUSED_TOOL: Final = Tool("no_tool")
UNUSED_TOOL.description = "No tool is available now. Never call this."
UNUSED_TOOL.schema = {"type": "object", "properties": {}}

_SCHEMA: Final = "outputConfig.textFormat.structure.jsonSchema"
_FUNCTION: Final = Fields(
    Place("name", "toolSpec.name"),
    Place("description", "toolSpec.description"),
    Place("schema", "toolSpec.inputSchema.json"),
    Place("strict", "toolSpec.strict", encode=lambda strict: strict or None),
    Place("cache_ttl", "cachePoint", implied=True),
)


def tool_spec(tool: Tool) -> Json:
    return _FUNCTION.written(tool)


def _read_system(settings: Settings, given: Any, path: Path) -> None:
    for block, at in entries(settings, given, path):
        if "cachePoint" in block:
            mark_system(settings, block["cachePoint"], (*at, "cachePoint"))
        if "cachePoint" not in block or "text" in block:
            add_system(settings, block.get("text") or shown_text(block), (*at, "text"))
        settings.leave(block, at, "text", "cachePoint")


def _read_tools(settings: Settings, given: Any, path: Path) -> None:
    for entry, at in entries(settings, given, path):
        spec, ttl = as_dict(entry.get("toolSpec")), ttl_of(entry.get("cachePoint"))
        if ttl and len(entry) == 1 and settings.tools and not settings.tools[-1].cache_ttl:
            state(settings.tools[-1], "cache_ttl", ttl, at)
        elif "cachePoint" in entry and not spec:
            settings.left.append(at)
        elif not (settings.whole and entry == tool_spec(UNUSED_TOOL)):
            add_tool(settings, _FUNCTION if spec else None, entry, at, spec.get("name"))


def _write_tools(settings: Settings) -> list[Json] | None:
    written: list[Json] = []
    for tool in settings.tools:
        written.append(tool_spec(tool))
        if tool.cache_ttl:
            written.append({"cachePoint": marker("default", tool.cache_ttl)})
    return written or None


def _read_choice(settings: Settings, given: Any, path: Path) -> None:
    choice = as_dict(given)
    kind = next((key for key in ("tool", "any", "auto") if isinstance(choice.get(key), dict)), "")
    if not kind:
        settings.left.append(path)
        return
    state(settings, "choice", "auto" if kind == "auto" else "required", path)
    if kind == "tool":
        state(settings, "allowed", [as_text(choice[kind].get("name"))], path)
    settings.leave(choice, path, kind)
    settings.leave(choice[kind], (*path, kind), "name" if kind == "tool" else "")


def _write_choice(settings: Settings) -> Json | None:
    if settings.choice == "required":
        return {"tool": {"name": settings.allowed[0]}} if settings.allowed else {"any": {}}
    return {"auto": {}} if settings.choice else None


TABLE: Final = SettingsTable(
    Fields(
        Place("system", also=("system",), read=_read_system),
        Place("limit", "inferenceConfig.maxTokens"),
        Place("temperature", "inferenceConfig.temperature"),
        Place("top_p", "inferenceConfig.topP"),
        Place("top_k", f"{EXTRA}.top_k"),
        Place("stop", "inferenceConfig.stopSequences"),
        Place(
            "schema_kind",
            "outputConfig.textFormat.type",
            implied=True,
            write=lambda settings: None if settings.schema is None else "json_schema",
        ),
        Place("schema", f"{_SCHEMA}.schema", decode=lambda given: parse_json(as_text(given)), encode=to_json),
        Place("schema_name", f"{_SCHEMA}.name"),
        Place("schema_description", f"{_SCHEMA}.description"),
        *thinking_places(f"{EXTRA}."),
        Place("effort", also=("outputConfig.effort",)),
        Place("tools", "toolConfig.tools", read=_read_tools, write=_write_tools),
        Place("choice", "toolConfig.toolChoice", read=_read_choice, write=_write_choice),
        Place("allowed", "toolConfig.toolChoice", implied=True),
        Place("cache_ttl", "messages", implied=True),  # by `mark_end_for_cache`
        ignored={"modelId": ANY_VALUE, "messages": ANY_VALUE, "outputConfig.textFormat.type": "json_schema"},
    ),
    _FUNCTION,
    read_more=lambda settings, body: enforce_schema(settings),
    choices=("auto", "required"),
    effort_starts_reasoning=False,
)
