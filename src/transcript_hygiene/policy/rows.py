"""What a row of the built-in policies is, and the words that rows are written in."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .families import Model
from .fields import checked
from .providers import PROVIDERS


class Row(NamedTuple):
    title: str
    apis: tuple[str, ...]  # empty for all
    providers: tuple[str, ...]  # empty for all
    models: Callable[[Model], bool] | None
    sources: tuple[str, ...]
    fields: dict[str, Any]


def row(
    title: str,
    apis: str = "",
    providers: str = "",
    models: Callable[[Model], bool] | None = None,
    /,
    *,
    sources: list[str],
    **fields: Any,
) -> Row:
    """A misspelt name or value fails here, on import. Left in, it would fail only for the row's own targets."""
    for name in providers.split():
        if name not in PROVIDERS:
            raise ValueError(f"row {title!r} names the unknown provider {name!r}; use one of {', '.join(PROVIDERS)}")
    fields = {name: checked(name, value) for name, value in fields.items()}
    if isinstance(sources, str) or not (sources and all(sources)):
        raise ValueError(f"row {title!r} needs a list of sources")
    return Row(title, tuple(apis.split()), tuple(providers.split()), models, tuple(sources), fields)


def words(text: str = "") -> frozenset[str]:
    return frozenset(text.split())


def family(*names: str) -> Callable[[Model], bool]:
    return lambda model: model.family in names


def named(pattern: str) -> Callable[[Model], bool]:
    return lambda model: model.named(pattern)


def github(path: str) -> str:
    return f"https://github.com/{path}"


def claude_docs(page: str) -> str:
    return f"https://platform.claude.com/docs/en/{page}"


def recorded(repository: str) -> str:
    return f"recorded requests in {repository}"
