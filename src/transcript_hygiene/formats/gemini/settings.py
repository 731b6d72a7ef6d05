"""What a generateContent body holds besides its history."""

from typing import Any, Final

from ...core.model import Text
from ...core.settings import Facts
from ...core.values import Json, as_dict, as_list, as_text, dicts, present, without
from ...policy import Policy
from ..settings import Settings
from .keys import both_spellings, lookup
from .read import as_content

_MODES: Final = {"AUTO": "auto", "ANY": "required", "NONE": "none", "VALIDATED": "auto"}


def read_settings(body: Json) -> Settings:
    options = options_of(body)
    generation = as_dict(lookup(options, "generationConfig"))
    settings = Settings(lookup(generation, "maxOutputTokens") or lookup(options, "maxOutputTokens"))
    carried = both_spellings(
        "model", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "maxOutputTokens"
    )
    settings.leave(options, "", *carried)
    settings.leave(generation, "generationConfig", *both_spellings("maxOutputTokens"))
    settings.system = [Text(as_text(part.get("text"))) for part in dicts(system_parts(body))]
    tools = options.get("tools")
    for n, tool in enumerate([tools] if isinstance(tools, dict) else dicts(tools)):
        settings.left += [
            f"tools.{n}.{k}"
            for k, v in tool.items()
            if v is not None and k not in both_spellings("functionDeclarations")
        ]
        for m, spec in enumerate(dicts(lookup(tool, "functionDeclarations"))):
            schema = lookup(spec, "parametersJsonSchema") or _json_schema(spec.get("parameters"))
            settings.add_tool(
                spec,
                schema,
                f"tools.{n}.functionDeclarations.{m}",
                *both_spellings("parameters", "parametersJsonSchema"),
            )
    config = as_dict(lookup(as_dict(lookup(options, "toolConfig")), "functionCallingConfig"))
    names = as_list(lookup(config, "allowedFunctionNames"))
    settings.choice = _MODES.get(as_text(config.get("mode")).upper(), "")
    if settings.choice == "required" and len(names) == 1:
        settings.choice, settings.chosen = "tool", as_text(names[0])
    elif names and len(names) < len(settings.tools):
        settings.left.append("toolConfig.functionCallingConfig.allowedFunctionNames")
    return settings


def write_settings(settings: Settings, policy: Policy) -> Json:
    body: Json = {}
    if settings.limit:
        body["generationConfig"] = {"maxOutputTokens": settings.limit}
    if settings.tools:
        specs = [
            present({"name": t.name, "description": t.description, "parametersJsonSchema": t.schema})
            for t in settings.tools
        ]
        body["tools"] = [{"functionDeclarations": specs}]
    if settings.choice:
        mode = "ANY" if settings.choice in ("required", "tool") else settings.choice.upper()
        names = [settings.chosen] if settings.chosen else None
        body["toolConfig"] = {"functionCallingConfig": present({"mode": mode, "allowedFunctionNames": names})}
    return body


def facts(body: Json) -> Facts:
    return Facts(on_server="cachedContent" if lookup(options_of(body), "cachedContent") else "")


def sdk_arguments(request: Json, model: str) -> Json:
    options = options_of(request)
    config = {
        **without(options, *both_spellings("model", "contents", "generationConfig")),
        **as_dict(lookup(options, "generationConfig")),
    }
    return {"model": model, "contents": request["contents"], "config": config}


def options_of(body: Json) -> Json:
    """The SDK keeps in `config` what the REST body has at its top and in `generationConfig`."""
    return {**without(body, "config"), **as_dict(body.get("config"))}


def system_parts(body: Json) -> list[Any]:
    system = lookup(options_of(body), "systemInstruction")
    entries = system if isinstance(system, list) else [system] if system else []
    return [part for entry in entries for part in as_list(as_dict(as_content(entry)).get("parts"))]


def _json_schema(schema: Any) -> Any:
    """Gemini's own schemas spell types in capitals."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        k: v.lower() if k == "type" and isinstance(v, str) else _json_schema(v)
        for k, v in schema.items()
        if v is not None
    }
