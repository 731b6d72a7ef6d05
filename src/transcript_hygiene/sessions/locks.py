"""The locks between processes that turns are made of. The death of a process frees those that it holds."""

import hashlib
from collections.abc import Hashable
from typing import Any, Protocol


class Locks(Protocol):
    """No call waits for a lock. Within a process, only one thread at a time asks for a given number."""

    @property
    def scope(self) -> Hashable:
        """Equal for stores that are open on the same data."""

    def acquire(self, number: int) -> bool:
        """Take the lock if it is free. True if we have it, also from before."""

    def release(self, number: int) -> None:
        """Free the lock if we have it."""

    def is_taken(self, sql: Any, number: int) -> bool:
        """Whether anybody has the lock. `sql` is the connection of the caller's transaction."""

    def is_ours(self, sql: Any, number: int) -> bool:
        """Whether we still have the lock."""


def lock_number(*names: object) -> int:
    """62 bits, which suit both an offset in a file and a key of PostgreSQL's advisory locks."""
    return int.from_bytes(hashlib.blake2b(ascii(names).encode(), digest_size=8).digest()) >> 2
