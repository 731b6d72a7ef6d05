"""What a Responses body holds besides its history."""

from ...core.model import Text
from ...core.settings import Facts
from ...core.values import Json, as_text, present
from ...policy import Policy
from ..openai_parts import read_tools, write_tools
from ..settings import Settings


def read_settings(body: Json) -> Settings:
    settings = Settings(body.get("max_output_tokens"))
    settings.leave(body, "", "model", "input", "instructions", "tools", "tool_choice", "max_output_tokens")
    settings.system = [Text(as_text(body.get("instructions")))]
    read_tools(settings, body)
    return settings


def write_settings(settings: Settings, policy: Policy) -> Json:
    return present({"model": policy.model, "max_output_tokens": settings.limit, **write_tools(settings, nested=False)})


def facts(body: Json) -> Facts:
    on_server = next((key for key in ("previous_response_id", "conversation", "prompt") if body.get(key)), "")
    return Facts(stored=body.get("store") is not False, on_server=on_server)
