"""Histories at rest, one module for each kind of file. Nothing here writes."""

import os
from pathlib import Path
from typing import Any, BinaryIO

from ..api import LoadedMessages
from . import databases
from .database import is_url
from .files import read_bytes
from .json_text import from_text
from .openclaw_log import Log, parse_log
from .source import Source
from .sqlite import is_database


def load(path: str | os.PathLike[str], session: str | None = None) -> Any:
    """The history in any file or database that the command reads, as a request body or a list of messages.

    session: the key of the session to read, in a database that holds several.
    """
    [found] = histories(Path(path), os.fspath(path), session, one=True)
    return LoadedMessages(found.history, found.format) if found.format else found.history


def histories(file: Path | BinaryIO, name: str, session: str | None, one: bool = False) -> list[Source]:
    """Every history in the file; with `one`, more than one is an error."""
    if _is_database(file, name):
        return databases.histories(name, session, one)
    return [from_text(read_bytes(file, name), name)]


def logs(file: Path | BinaryIO, name: str, session: str | None) -> list[tuple[str | None, Log]]:
    """Every session log in the file, with its key if it has one there."""
    if _is_database(file, name):
        return databases.logs(name, session)
    return [(session, parse_log(read_bytes(file, name), name))]


def _is_database(file: Path | BinaryIO, name: str) -> bool:
    return is_url(name) or (isinstance(file, Path) and is_database(file))
