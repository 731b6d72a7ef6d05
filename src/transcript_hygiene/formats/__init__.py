"""One package per format: its declaration, its reader and writer, its settings, and the rules of that wire alone."""

from ..core.dialect import DIALECTS
from ..core.errors import TargetError
from ..policy.resolve import check_formats
from ..policy.target import canonical_api
from . import anthropic, bedrock, chat, gemini, openclaw, responses
from .format import Format

# Detection asks them in this order.
_PACKAGES = (openclaw, chat, anthropic, bedrock, gemini, responses)

FORMATS: dict[str, Format] = {package.FORMAT.name: package.FORMAT for package in _PACKAGES}
NATIVE = openclaw.FORMAT  # the one that sessions are kept in
HISTORY_KEYS = frozenset(each.key for each in FORMATS.values())

DIALECTS.update({name: each for each in FORMATS.values() for name in (each.name, *each.aliases)})
check_formats()


def format_named(name: str) -> Format:
    found = FORMATS.get(canonical_api(name))
    if found is None:
        raise TargetError(f"unknown format {name!r}; use one of {', '.join(FORMATS)}")
    return found
