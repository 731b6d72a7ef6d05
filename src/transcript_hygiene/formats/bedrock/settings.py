"""What a Converse body holds besides its history."""

from typing import Final

from ...core.model import Text
from ...core.settings import Facts
from ...core.values import Json, as_dict, as_text, dicts, present
from ...policy import Policy
from ..settings import NO_PARAMETERS, Settings, Tool
from .read import shown_text

EXTRA: Final = "additionalModelRequestFields"
UNUSED_TOOL: Final = Tool("no_tool", "No tool is available now. Never call this.", NO_PARAMETERS)


def read_settings(body: Json) -> Settings:
    inference, config = as_dict(body.get("inferenceConfig")), as_dict(body.get("toolConfig"))
    settings = Settings(inference.get("maxTokens"))
    settings.leave(body, "", "modelId", "messages", "system", "toolConfig", "inferenceConfig")
    settings.leave(inference, "inferenceConfig", "maxTokens")
    for n, block in enumerate(dicts(body.get("system"))):
        settings.system.append(Text(as_text(block.get("text")) or shown_text(block)))
        settings.leave(block, f"system.{n}", "text")
    for n, tool in enumerate(dicts(config.get("tools"))):
        spec, where = as_dict(tool.get("toolSpec")), f"toolConfig.tools.{n}"
        if not spec:
            settings.left.append(where)
        elif spec.get("name") != UNUSED_TOOL.name:
            settings.add_tool(spec, as_dict(spec.get("inputSchema")).get("json"), f"{where}.toolSpec", "inputSchema")
    choice = as_dict(config.get("toolChoice"))
    settings.choice = next(iter(choice), "").replace("any", "required")
    settings.chosen = as_text(as_dict(choice.get("tool")).get("name"))
    return settings


def write_settings(settings: Settings, policy: Policy) -> Json:
    body: Json = {"modelId": policy.model}
    if settings.limit:
        body["inferenceConfig"] = {"maxTokens": settings.limit}
    # Converse cannot forbid tools except by declaring none.
    if settings.choice == "none":
        settings.left.append("tools")
    elif settings.tools:
        body["toolConfig"] = {"tools": [tool_spec(tool) for tool in settings.tools]}
        if settings.choice:
            body["toolConfig"]["toolChoice"] = {
                settings.choice.replace("required", "any"): present({"name": settings.chosen})
            }
    return body


def facts(body: Json) -> Facts:
    tools = dicts(as_dict(body.get("toolConfig")).get("tools"))
    return Facts(
        thinking=as_text(as_dict(as_dict(body.get(EXTRA)).get("thinking")).get("type")),
        tool_names=frozenset([as_text(as_dict(tool.get("toolSpec")).get("name")) for tool in tools]),
    )


def tool_spec(tool: Tool) -> Json:
    return {
        "toolSpec": present({"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}})
    }
