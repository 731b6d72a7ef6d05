"""A file of sessions."""

import os
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from ..core.errors import InputError
from ..sources import store
from ..sources.files import read_bytes
from ..sources.openclaw_log import parse_log
from ..sources.sqlite import is_database
from ..sources.store import SessionInfo
from . import database, transfer
from .session import Session

_WARM_SESSIONS = 64


class Store:
    """An SQLite file of append-only sessions, created if it is missing. Threads and forked children may share one.

    With `read_only`, nothing is written.
    """

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False) -> None:
        self._connection = database.connect(Path(path), read_only)
        self._session = lru_cache(_WARM_SESSIONS)(partial(Session, self._connection))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def session(self, key: str) -> Session:
        """The session with this key. It comes into being with its first entry."""
        if not isinstance(key, str) or not key:
            raise InputError("a session's key is a non-empty string")
        return self._session(str.__str__(key))

    def sessions(self) -> list[SessionInfo]:
        """Every session, the latest first."""
        return self._connection.run(store.sessions)

    def delete(self, key: str, *more: str) -> bool:
        """Remove sessions, and erase their text from the disk. Returns whether there was any.

        Erasing rewrites the whole file, so pass many keys to one call.
        """
        for each in (key, *more):
            self.session(each)._forget()
        return database.delete(self._connection, [key, *more])

    def export(self, key: str) -> str:
        """The whole session as JSON Lines, which `import_jsonl` reads."""
        return "".join(f"{line}\n" for line in transfer.export_log(self._connection, key))

    def import_jsonl(self, path: str | os.PathLike[str], key: str | None = None) -> transfer.Imported:
        """Import an OpenClaw or pi session file in one transaction. Doing it again adds only what is new."""
        if is_database(Path(path)):
            raise InputError("this is a database, not a session file", os.fspath(path))
        log = parse_log(read_bytes(Path(path), os.fspath(path)), os.fspath(path))
        return transfer.import_log(self._connection, log, key)
