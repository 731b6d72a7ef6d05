"""One module per format: its reader, its writer, and the rules that exist only on that wire."""

from ..errors import TargetError
from ..policy.target import API_ALIASES
from .anthropic import Anthropic
from .base import Format
from .bedrock import Bedrock
from .chat import Chat
from .gemini import Gemini
from .openclaw import OpenClaw
from .responses import Responses

# Detection asks them in this order.
FORMATS: dict[str, Format] = {f.name: f for f in (OpenClaw(), Chat(), Anthropic(), Bedrock(), Responses(), Gemini())}
HISTORY_KEYS = frozenset(each.key for each in FORMATS.values())


def format_named(name: str) -> Format:
    found = FORMATS.get(API_ALIASES.get(str(name).lower(), str(name).lower()))
    if found is None:
        raise TargetError(f"unknown format {name!r}; use one of {', '.join(FORMATS)}")
    return found
