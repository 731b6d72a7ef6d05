"""The settings that Chat Completions and Responses share. Chat nests a tool's fields under its type; Responses not."""

from typing import Any, Final

from ..core.settings import Path, Settings, Tool
from ..core.values import Json, as_dict, as_list, as_text, dicts
from .settings import ANY_VALUE, Fields, Place, add_tool, entries, state

USUAL_EFFORTS: Final = ("low", "medium", "high")
SHARED: Final = (
    Place("temperature", "temperature"),
    Place("top_p", "top_p"),
    Place("parallel_calls", "parallel_tool_calls"),
    Place("stream", "stream"),
    Place("store", "store"),
    Place("cache_key", "prompt_cache_key"),
    Place("service_tier", "service_tier"),
    Place("user", "user"),
    Place("safety_identifier", "safety_identifier"),
)
_JSON_MODES: Final = {"text": False, "json_object": True, "json_schema": True}
_CHOICES: Final = {"auto": "auto", "none": "none", "required": "required", "any": "required"}


def output_places(kind: str, inside: str) -> tuple[Place, ...]:
    return (
        Place("json_mode", kind, decode=lambda given: _JSON_MODES.get(as_text(given)), write=_output_kind),
        Place("schema", f"{inside}.schema"),
        Place("schema_name", f"{inside}.name", write=_schema_name),
        Place("schema_description", f"{inside}.description"),
        Place("schema_strict", f"{inside}.strict"),
    )


def _output_kind(settings: Settings) -> str | None:
    if settings.schema is not None:
        return "json_schema"
    return None if settings.json_mode is None else "json_object" if settings.json_mode else "text"


def _schema_name(settings: Settings) -> str | None:
    return None if settings.schema is None else settings.schema_name or "response"


def function_fields(inside: str) -> Fields:
    return Fields(
        Place("name", f"{inside}name"),
        Place("description", f"{inside}description"),
        Place("schema", f"{inside}parameters"),
        Place("strict", f"{inside}strict"),
        ignored={"type": ANY_VALUE},
    )


FLAT_FUNCTION: Final = function_fields("")
NESTED_FUNCTION: Final = function_fields("function.")


class Tools:
    """Reads and writes `tools` and `tool_choice`."""

    def __init__(self, nested: bool) -> None:
        self.nested = nested
        self.function = NESTED_FUNCTION if nested else FLAT_FUNCTION
        inside = "custom." if nested else ""
        self.custom = Fields(
            Place("name", f"{inside}name"),
            Place("description", f"{inside}description"),
            Place("grammar", f"{inside}format", decode=self._read_grammar, encode=self._write_grammar),
            ignored={"type": ANY_VALUE},
        )

    def places(self) -> tuple[Place, ...]:
        return (
            Place("tools", "tools", read=self.read, write=self.write),
            Place("choice", "tool_choice", read=self.read_choice, write=self.write_choice),
            Place("allowed", "tool_choice", implied=True),
        )

    def _spec(self, entry: Json, kind: str) -> Json:
        return as_dict(entry.get(kind)) if self.nested else entry

    def _entry(self, kind: str, spec: Json) -> Json:
        return {"type": kind, kind: spec} if self.nested else {"type": kind, **spec}

    def _read_grammar(self, given: Any) -> Json | None:
        """Empty for unconstrained text."""
        spec = self._spec(as_dict(given), "grammar")
        if as_dict(given).get("type") == "grammar" and isinstance(spec.get("definition"), str):
            return {"syntax": as_text(spec.get("syntax")), "definition": spec["definition"]}
        return {} if given == {"type": "text"} else None

    def _write_grammar(self, grammar: Json) -> Json:
        return self._entry("grammar", grammar) if grammar else {"type": "text"}

    def read(self, settings: Settings, given: Any, path: Path) -> None:
        for entry, at in entries(settings, given, path):
            kind = as_text(entry.get("type")) or "function"
            name = self._spec(entry, kind).get("name")
            if kind == "namespace" and settings.whole:
                settings.leave(entry, at, "type", "tools")
                self.read(settings, entry.get("tools") or [], (*at, "tools"))
            elif (kind == "function" or kind == "custom") and name is not None and may_be_called(entry):
                fields = self.custom if kind == "custom" else self.function
                add_tool(settings, fields, entry, at, name).custom = kind == "custom"
            else:
                add_tool(settings, None, entry, at, name)

    def write(self, settings: Settings) -> list[Json] | None:
        return [self._write_tool(tool) for tool in settings.tools] or None

    def _write_tool(self, tool: Tool) -> Json:
        if tool.custom:
            return {"type": "custom", **self.custom.written(tool)}
        written = {"type": "function", **self.function.written(tool)}
        # Responses is strict unless told otherwise, and most schemas from elsewhere would be refused.
        return written if self.nested else {**written, "strict": bool(tool.strict)}

    def read_choice(self, settings: Settings, given: Any, path: Path) -> None:
        choice = as_dict(given)
        kind = as_text(choice.get("type"))
        spec = self._spec(choice, kind)
        if as_text(given) in _CHOICES:
            state(settings, "choice", _CHOICES[given], path)
            return
        listed = kind == "allowed_tools"
        named = dicts(spec.get("tools")) if listed else [choice]
        names = [as_text(self._spec(each, as_text(each.get("type"))).get("name")) for each in named]
        # A built-in tool has no name, and choosing it excludes all others.
        own = [name for name, each in zip(names, named, strict=True) if each.get("type") in ("function", "custom")]
        state(settings, "choice", "auto" if listed and spec.get("mode") != "required" else "required", path)
        state(settings, "allowed", [name for name in own if name], path)
        if not own or not all(own) or len(own) < len(named):
            settings.left.append(path)
        else:
            known = (kind,) if self.nested else ("mode", "tools") if listed else ("name",)
            settings.leave(choice, path, "type", *known)

    def write_choice(self, settings: Settings) -> Any:
        if settings.allowed is None:
            return settings.choice
        custom = settings.custom_tools
        named = [self._entry("custom" if name in custom else "function", {"name": name}) for name in settings.allowed]
        if settings.choice == "required" and len(named) == 1:
            return named[0]
        return self._entry("allowed_tools", {"mode": settings.choice or "auto", "tools": named})


def may_be_called(entry: Json) -> bool:
    """False for a tool that only the provider's code sandbox may call."""
    callers = as_list(entry.get("allowed_callers"))
    return not callers or "direct" in callers


def read_named_choice(settings: Settings, given: Any, path: Path) -> bool:
    """The short form of a forced tool, `{"name": ...}`."""
    if not (isinstance(given, dict) and list(given) == ["name"] and isinstance(given["name"], str)):
        return False
    state(settings, "choice", "required", path)
    state(settings, "allowed", [given["name"]], path)
    return True
