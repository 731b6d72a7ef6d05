"""What a pi context holds besides its history."""

from ...core.model import Text
from ...core.values import Json, dicts, without
from ...policy import Policy
from ..settings import Settings


def read_settings(body: Json) -> Settings:
    """Any other key of the body is taken to be in the target's format already."""
    settings = Settings()
    prompts = [key for key in ("systemPrompt", "system") if isinstance(body.get(key), str)]
    settings.system = [Text(body[key]) for key in prompts]
    for n, tool in enumerate(dicts(body.get("tools"))):
        if "parameters" in tool and "type" not in tool:
            settings.add_tool(tool, tool["parameters"], f"tools.{n}", "parameters")
    settings.passed = without(body, "messages", *prompts, *(["tools"] if settings.tools else []))
    return settings


def write_settings(settings: Settings, policy: Policy) -> Json:
    settings.left += [*(["tool_choice"] if settings.choice else []), *(["max_tokens"] if settings.limit else [])]
    tools = [{"name": tool.name, "description": tool.description, "parameters": tool.schema} for tool in settings.tools]
    return {"tools": tools} if tools else {}
