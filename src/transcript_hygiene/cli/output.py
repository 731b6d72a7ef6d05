"""Where the command's output goes, and what happens if it cannot go there."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..core.errors import InputError
from ..sources.sqlite import SIDE_FILES
from .terminal import say

UNWRITABLE, PIPE_CLOSED = 2, 141  # the second as a shell reports SIGPIPE


def refuse_overwriting(file: str, output: str | None) -> None:
    """`output` is None for standard output."""
    for suffix in ("", *SIDE_FILES):
        with suppress(OSError):  # one of them is not there, so they are not the same
            read = os.fstat(sys.stdin.fileno()) if file == "-" else os.stat(os.path.realpath(file) + suffix)
            written = os.stat(output) if output else os.fstat(sys.stdout.fileno())
            if stat.S_ISREG(read.st_mode) and os.path.samestat(read, written):
                raise InputError("this is the input, which is never overwritten", output or file)


def save(path: str, text: str) -> None:
    """Write a file that only its owner can read, as it holds a conversation."""
    try:
        with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if os.path.isfile(path):  # it may have been there already
                os.chmod(path, 0o600)
            file.write(text + "\n")
    except OSError as error:
        raise InputError(error.strerror or "cannot be written", path) from None


@contextmanager
def stopping_if_unwritable() -> Iterator[None]:
    """Readers turn their own `OSError` into an `InputError`, so one that gets here is about our output."""
    try:
        if sys.stdout is None:
            raise OSError(0, "standard output is closed")
        yield
    except OSError as error:
        closed = isinstance(error, BrokenPipeError)
        with suppress(OSError):
            if not closed:
                say(f"hygiene: the output cannot be written: {error.strerror}", err=True)
        # Python flushes both streams as it exits, and would report the same error again.
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
        sys.exit(PIPE_CLOSED if closed else UNWRITABLE)
