"""From a target to its policy: a plugin's, else the table's, which starts with each format's fallback."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..core.dialect import wire_formats
from ..core.errors import TargetError
from . import plugins
from .families import Model, identify
from .fields import Policy
from .providers import PROVIDERS, canonical
from .table import TABLE
from .target import Target


def _model_of(target: Target) -> Model:
    known = PROVIDERS.get(canonical(target.provider))
    return identify(target.model or (known.family if known else ""))


@lru_cache(maxsize=512)
def served_apis(target: Target) -> tuple[str, ...]:
    """The formats in which the target can be reached, the usual one first."""
    if target.api:
        return (target.api,)
    known = PROVIDERS.get(canonical(target.provider))
    if known is None:
        raise TargetError(
            f"unknown provider {target.provider!r}; use one of {', '.join(PROVIDERS)}, "
            f"or name the api it speaks ({', '.join(wire_formats())})"
        )
    return known.serves(_model_of(target))


@lru_cache(maxsize=512)
def settle(target: Target, source: str = "") -> Target:
    """The target under its canonical name, with its API chosen."""
    apis = served_apis(target)
    return replace(target, provider=canonical(target.provider), api=source if source in apis else apis[0])


def policy_for(target: str | Target) -> Policy:
    """The policy that `repair` uses for this target."""
    return _build(settle(Target.of(target)))


@lru_cache(maxsize=512)
def _build(target: Target) -> Policy:
    model = _model_of(target)
    fields: dict[str, Any] = {"model": target.model, "family": model.family}
    for row in TABLE:
        on_route = target.api in (row.apis or (target.api,)) and target.provider in (
            row.providers or (target.provider,)
        )
        if on_route and (row.models is None or row.models(model)):
            fields |= row.fields
    if target.reasoning:
        fields["drop_reasoning_from_history"] = False
    policy = Policy(**fields)
    return plugins.manager().hook.build_policy(target=target, policy=policy) or policy


def check_formats() -> None:
    """Refuse a provider or a row that names a format which does not exist. Called once the formats are declared."""
    named = [(name, (*provider.apis, *provider.claude_apis)) for name, provider in PROVIDERS.items()]
    known = wire_formats()
    for title, apis in [*named, *[(row.title, row.apis) for row in TABLE]]:
        for api in apis:
            if api not in known:
                raise ValueError(f"{title!r} names the unknown format {api!r}; use one of {', '.join(known)}")


def register(plugin: object) -> None:
    """Add a plugin that is not installed as an entry point."""
    plugins.manager().register(plugin)
    _build.cache_clear()


def unregister(plugin: object) -> None:
    plugins.manager().unregister(plugin)
    _build.cache_clear()
