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
from dataclasses import replace as _r

from .anthropic import convert as _a
from .bedrock import convert as _b
from .chat import convert as _c
from .gemini import convert as _g
from .responses import convert as _s

for _p, _k in [
    (anthropic, dict(carried=_a.CARRIED, translate=_a.translate, cache_ttl=_a.cache_ttl, document_labels="all")),
    (
        bedrock,
        dict(
            carried=_b.CARRIED,
            translate=_b.translate,
            cache_ttl=_b.cache_ttl,
            document_labels="all",
            from_json=_b.from_json,
        ),
    ),
    (gemini, dict(carried=_g.CARRIED, translate=_g.translate, signs_calls=True)),
    (
        chat,
        dict(
            carried=_c.CARRIED,
            cache_ttl=_a.cache_ttl,
            signs_calls=True,
            document_labels="inline-name",
            image_details=("low", "high"),
            first_steps=[chat.rules.respell_attachments, *chat.FORMAT.first_steps],
        ),
    ),
    (
        responses,
        dict(
            carried=_s.CARRIED,
            translate=_s.translate,
            document_labels="inline-name",
            image_details=("low", "high", "original"),
        ),
    ),
]:
    FORMATS[_p.FORMAT.name] = _r(_p.FORMAT, **_k)
NATIVE = openclaw.FORMAT  # the one that sessions are kept in
HISTORY_KEYS = frozenset(each.key for each in FORMATS.values())

DIALECTS.update({name: each for each in FORMATS.values() for name in (each.name, *each.aliases)})
check_formats()


def format_named(name: str) -> Format:
    found = FORMATS.get(canonical_api(name))
    if found is None:
        raise TargetError(f"unknown format {name!r}; use one of {', '.join(FORMATS)}")
    return found
