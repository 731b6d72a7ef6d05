"""What SQLite and PostgreSQL have in common, and how a database is named."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from ..core.errors import StoreError

Outcome = TypeVar("Outcome")

# Generous, so that a misspelt URL or libpq's `host=... password=...` is never taken for the name of a file.
_URL = re.compile(r"(?i)\s*(?:[a-z][\w+]+://|postgres[\w+]*:/|(?:.*\s)?(?:password|dbname)\s*=)")


class Cursor(Protocol):
    @property
    def lastrowid(self) -> int | None: ...
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Sql(Protocol):
    """A connection that runs statements as SQLite spells them."""

    def execute(self, statement: str, values: Sequence[Any] = ..., /) -> Cursor: ...


Work = Callable[[Sql], Outcome]


def is_url(location: object) -> bool:
    return isinstance(location, str | os.PathLike) and bool(_URL.match(os.fsdecode(location)))


def name_of(location: str | os.PathLike[str]) -> str:
    """The path or URL as it may be shown: a URL loses its user, its password and its parameters."""
    text = os.fspath(location)
    if not is_url(text):
        return text
    plain = re.fullmatch(r"([\w+]+://)(?:[^@/?]*@)?([\w.,:%\[\]-]*(?:/[^@?&=]*)?)(?:\?[^@]*)?", text)
    if plain and re.fullmatch(r"(?:(?:\[[^]]*\]|[^:,/]*)(?::\d+)?(?:,|/.*|$))*", plain[2]):
        return plain[1] + plain[2]
    return "the database's URL"  # we cannot tell where its password ends


def holding(lock: Any, work: Callable[[], Outcome], name: str) -> Outcome:
    """Run `work` under a reentrant lock, which no exception can leave taken."""
    if lock._is_owned():
        raise StoreError("a signal handler cannot use a store while the call that it interrupted does", name)
    try:
        with lock:
            return work()
    except BaseException:
        if lock._is_owned():  # the exception struck between the block and its exit
            lock.release()
        raise


class PerProcess(Generic[Outcome]):
    """A value that a forked child makes afresh. It asks at each use, since a server that forks in C calls no hooks."""

    def __init__(self, make: Callable[[], Outcome]) -> None:
        self._make = make
        self._values: dict[int, Outcome] = {}

    def get(self) -> Outcome:
        process = os.getpid()
        return self._values[process] if process in self._values else self._values.setdefault(process, self._make())
