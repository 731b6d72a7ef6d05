"""A file of sessions."""

import os
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Self

from ..errors import InputError
from . import transfer
from .database import Database, SessionInfo
from .logs import Log
from .session import Session

_WARM_SESSIONS = 64


class Store:
    """An SQLite file of append-only sessions, created if it is missing. Threads may share one; processes each open it.

    With `read_only`, nothing is written and no file is made; use it for a quick look, not beside a later writer.
    """

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False) -> None:
        self._database = Database(Path(path), read_only)
        self._warm: OrderedDict[str, Session] = OrderedDict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def session(self, key: str) -> Session:
        """The session with this key. It comes into being with its first entry."""
        if not isinstance(key, str) or not key:
            raise InputError("a session's key is a non-empty string")
        with self._database.lock:
            session = self._warm[key] = self._warm.pop(key) if key in self._warm else Session(self._database, key)
            if len(self._warm) > _WARM_SESSIONS:
                self._warm.popitem(last=False)
            return session

    def sessions(self) -> list[SessionInfo]:
        """Every session, the latest first."""
        return self._database.sessions()

    def delete(self, key: str) -> bool:
        """Remove a session for good. Returns whether there was one."""
        with self._database.lock:
            self._warm.pop(key, None)
            return self._database.delete(key)

    def export(self, key: str) -> str:
        """The whole session as JSON Lines, which `import_jsonl` reads."""
        return "".join(f"{line}\n" for line in transfer.export_log(self._database, key))

    def import_jsonl(self, path: str | os.PathLike[str], key: str | None = None) -> transfer.Imported:
        """Import an OpenClaw or pi session file in one transaction. Doing it again adds only what is new."""
        return self.import_log(transfer.read_log(Path(path)), key)

    def import_log(
        self, log: Log, key: str | None = None, progress: Callable[[int], None] | None = None
    ) -> transfer.Imported:
        """`import_jsonl` for a log that has been read already."""
        return transfer.import_log(self._database, log, key or transfer.session_key(log), progress)
