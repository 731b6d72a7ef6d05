"""What a Chat Completions body holds besides its history."""

from ...core.settings import Facts
from ...core.values import Json, as_dict, as_text, present
from ...policy import Policy
from ..openai_parts import read_tools, tool_names, write_tools
from ..settings import Settings


def read_settings(body: Json) -> Settings:
    settings = Settings(body.get("max_completion_tokens") or body.get("max_tokens"))
    settings.leave(body, "", "model", "messages", "tools", "tool_choice", "max_tokens", "max_completion_tokens")
    read_tools(settings, body)
    return settings


def write_settings(settings: Settings, policy: Policy) -> Json:
    return present(
        {"model": policy.model, policy.output_limit_key: settings.limit, **write_tools(settings, nested=True)}
    )


def facts(body: Json) -> Facts:
    thinking = as_text(as_dict(body.get("thinking") or as_dict(body.get("extra_body")).get("thinking")).get("type"))
    reasoning = as_dict(body.get("reasoning"))
    if body.get("reasoning_effort") == "none" or reasoning.get("enabled") is False or reasoning.get("effort") == "none":
        thinking = "disabled"
    elif not thinking and (reasoning or body.get("reasoning_effort")):
        thinking = "enabled"
    return Facts(thinking=thinking, tool_names=tool_names(body))
