"""Keeps the garbage collector from walking a very large input again and again while we build beside it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_LARGE = 2 * 1024 * 1024


@contextmanager
def paused_for(size: int) -> Iterator[None]:
    """Pause it for an input of this many bytes, if that is large. We make no cycles, so it would find nothing."""
    pausing = size > _LARGE and gc.isenabled()
    if pausing:
        gc.disable()
    try:
        yield
    finally:
        if pausing:
            gc.enable()
