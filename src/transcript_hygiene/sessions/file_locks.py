"""Locks for an SQLite store: each is one byte of an empty file beside it.

POSIX gives such locks to a process, and drops them all when it closes any descriptor of the file. So a process has
one descriptor for each file, whatever the number of its stores, and keeps it for as long as it holds a lock there.
A forked child inherits none of them.
"""

import errno
import os
import sys
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path

from ..core.errors import StoreError
from ..sources.database import Outcome, PerProcess, holding

SUFFIX = "-turns"

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, offset: int, on: bool) -> None:
        os.lseek(descriptor, offset, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if on else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set_lock(descriptor: int, offset: int, on: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if on else fcntl.LOCK_UN, 1, offset)


class _Process:
    def __init__(self) -> None:
        self.mutex = threading.RLock()
        self.descriptors: dict[Hashable, int] = {}
        self.held: dict[Hashable, set[int]] = {}


_process = PerProcess(_Process)


class FileLocks:
    """`database` is None for a store in memory, which no other process can see."""

    def __init__(self, database: Path | None, name: str) -> None:
        self.scope: Hashable = database or object()
        self._database = database
        self._path = f"{database}{SUFFIX}"
        self._name = name

    def acquire(self, number: int) -> bool:
        return self._exclusively(lambda own: self._has(own, number) or self._take(own, number))

    def release(self, number: int) -> None:
        own = _process.get()
        with own.mutex:
            self._free(own, number)

    def is_taken(self, sql: object, number: int) -> bool:
        def probe(own: _Process) -> bool:
            if self._has(own, number):
                return True
            if self._database is None or not os.path.exists(self._path):  # only a run creates the file
                return False
            try:
                free = self._take(own, number)
                self._free(own, number)
            except BaseException:
                self._free(own, number)
                raise
            return not free

        return self._exclusively(probe)

    def is_ours(self, sql: object, number: int) -> bool:
        return self._has(_process.get(), number)

    def _exclusively(self, work: Callable[[_Process], Outcome]) -> Outcome:
        own = _process.get()
        try:
            return holding(own.mutex, lambda: work(own), self._name)
        except OSError as error:
            raise StoreError(error.strerror or "cannot be locked", f"{self._name}{SUFFIX}") from error

    def _has(self, own: _Process, number: int) -> bool:
        return number in own.held.get(self.scope, ())

    def _take(self, own: _Process, number: int) -> bool:
        own.held.setdefault(self.scope, set()).add(number)  # first, so that `_free` undoes whatever follows
        try:
            if self._database is not None:
                if self.scope not in own.descriptors:
                    own.descriptors[self.scope] = self._open(self._database)
                try:
                    _set_lock(own.descriptors[self.scope], number, True)
                except OSError as error:
                    if error.errno not in (errno.EACCES, errno.EAGAIN):
                        raise
                    self._free(own, number)
        except OSError:
            self._free(own, number)
            raise
        return self._has(own, number)

    def _free(self, own: _Process, number: int) -> None:
        if self._has(own, number) and self.scope in own.descriptors:
            with suppress(OSError):  # Windows objects if the lock was never taken
                _set_lock(own.descriptors[self.scope], number, False)
        own.held.get(self.scope, set()).discard(number)
        if not own.held.get(self.scope):
            own.held.pop(self.scope, None)
            if self.scope in own.descriptors:
                os.close(own.descriptors.pop(self.scope))

    def _open(self, database: Path) -> int:
        with suppress(FileNotFoundError):
            return os.open(self._path, os.O_RDWR)
        like = database.stat()
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        if sys.platform != "win32":  # whoever may write the store may take turns, as with SQLite's own side files
            with suppress(OSError):
                os.fchmod(descriptor, like.st_mode & 0o666)
                os.fchown(descriptor, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
        return descriptor
