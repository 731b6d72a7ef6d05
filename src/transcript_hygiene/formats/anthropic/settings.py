"""What a Messages body holds besides its history."""

from typing import Final

from ...core.model import Text
from ...core.settings import Facts
from ...core.values import Json, as_dict, as_text, dicts, present
from ...policy import Policy
from ..settings import Settings

DEFAULT_LIMIT: Final = 4096  # the API demands one, and every Claude allows this much


def read_settings(body: Json) -> Settings:
    settings = Settings(body.get("max_tokens"))
    settings.leave(body, "", "model", "messages", "system", "tools", "tool_choice", "max_tokens", "anthropic_version")
    settings.system = [Text(as_text(block.get("text"))) for block in system_blocks(body)]
    for n, block in enumerate(system_blocks(body)):
        settings.leave(block, f"system.{n}", "type", "text")
    for n, tool in enumerate(dicts(body.get("tools"))):
        if "input_schema" in tool:
            settings.add_tool(tool, tool["input_schema"], f"tools.{n}", "input_schema")
        else:
            settings.left.append(f"tools.{n}")
    choice = as_dict(body.get("tool_choice"))
    settings.choice = as_text(choice.get("type")).replace("any", "required")
    settings.chosen = as_text(choice.get("name"))
    settings.leave(choice, "tool_choice", "type", "name")
    return settings


def write_settings(settings: Settings, policy: Policy) -> Json:
    body: Json = {"model": policy.model, "max_tokens": settings.limit or DEFAULT_LIMIT}
    if settings.tools:
        body["tools"] = [
            present({"name": t.name, "description": t.description, "input_schema": t.schema}) for t in settings.tools
        ]
    if settings.choice:
        body["tool_choice"] = present({"type": settings.choice.replace("required", "any"), "name": settings.chosen})
    return body


def facts(body: Json) -> Facts:
    return Facts(
        thinking=as_text(as_dict(body.get("thinking")).get("type")),
        tool_names=frozenset([as_text(tool.get("name")) for tool in dicts(body.get("tools"))]),
        on_server="thread" if as_dict(body.get("thread")).get("type") == "continue" else "",
        any_ending=bool(body.get("compaction")),
    )


def system_blocks(body: Json) -> list[Json]:
    system = body.get("system")
    return [{"type": "text", "text": system}] if isinstance(system, str) and system else dicts(system)
