"""A database of sessions."""

import os
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from ..core.errors import InputError
from ..sources import store
from ..sources.database import is_url, name_of
from ..sources.files import read_bytes
from ..sources.openclaw_log import parse_log
from ..sources.sqlite import is_database
from ..sources.store import SessionInfo
from . import database, exports, imports
from .session import Session, checked_key
from .turns import TIMEOUT, Turns

_WARM_SESSIONS = 64


class Store:
    """Append-only sessions in SQLite or PostgreSQL. Threads and forked children may share one store.

    path: a file, which is created if it is missing, or a `postgresql://` URL.
    read_only: nothing is written, and no turn is waited for.
    timeout: the seconds that a call waits for another's run on its session.
    """

    _turns_type = Turns

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False, timeout: float = TIMEOUT) -> None:
        self._database = database.connect(path, read_only)
        self._turns = self._turns_type(self._database, timeout)
        self._session = lru_cache(_WARM_SESSIONS)(partial(Session, self._turns))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def session(self, key: str) -> Session:
        """The session with this key. It comes into being with its first entry."""
        return self._session(checked_key(key))

    def sessions(self) -> list[SessionInfo]:
        """Every session, the latest first."""
        return self._database.run(store.sessions)

    def delete(self, key: str, *more: str) -> bool:
        """Remove sessions. Returns whether there was any.

        In SQLite their text is erased too, which rewrites the whole file, so pass many keys to one call.
        """
        for each in (key, *more):
            self.session(each)._forget()
        return database.delete(self._database, [key, *more])

    def export(self, key: str) -> str:
        """The whole session as JSON Lines, which `import_jsonl` reads."""
        return "".join(f"{line}\n" for line in exports.export_log(self._database, key))

    def import_jsonl(self, path: str | os.PathLike[str], key: str | None = None) -> imports.Imported:
        """Import an export, or an OpenClaw or pi session, in one transaction. Doing it again adds only what is new."""
        if is_url(path) or is_database(Path(path)):
            raise InputError("this is a database, not a session file", name_of(path))
        log = parse_log(read_bytes(Path(path), os.fspath(path)), os.fspath(path))
        return imports.import_log(self._turns, log, key)
