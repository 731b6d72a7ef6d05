"""One module per format: its reader, its writer, and the rules that exist only on that wire."""

from ..core.errors import TargetError
from ..policy.target import canonical_api
from .anthropic import Anthropic
from .base import Format
from .bedrock import Bedrock
from .chat import Chat
from .gemini import Gemini
from .openclaw import OpenClaw
from .responses import Responses

# Detection asks them in this order.
FORMATS: dict[str, Format] = {f.name: f for f in (OpenClaw(), Chat(), Anthropic(), Bedrock(), Responses(), Gemini())}
NATIVE = FORMATS["openclaw"]  # the one that sessions are kept in
HISTORY_KEYS = frozenset(each.key for each in FORMATS.values())


def format_named(name: str) -> Format:
    found = FORMATS.get(canonical_api(name))
    if found is None:
        raise TargetError(f"unknown format {name!r}; use one of {', '.join(FORMATS)}")
    return found
