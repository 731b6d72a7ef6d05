"""Reads the bytes of a file that people saved."""

import json
from pathlib import Path
from typing import BinaryIO

from ..core.errors import InputError
from ..core.values import MB

MAX_FILE_BYTES = 1024 * MB


def read_bytes(file: Path | BinaryIO, name: str) -> bytes:
    try:
        if isinstance(file, Path):
            if file.stat().st_size <= MAX_FILE_BYTES:
                with file.open("rb") as stream:
                    return read_bytes(stream, name)
        else:
            chunks: list[bytes] = []
            while len(chunks) <= MAX_FILE_BYTES // MB and (chunk := file.read(MB)):
                chunks.append(chunk)
            if sum(map(len, chunks)) <= MAX_FILE_BYTES:
                return b"".join(chunks)
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", name) from error
    raise InputError(f"larger than the limit of {MAX_FILE_BYTES // MB} MiB", name)


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, as JSON allows."""
    return data.decode(json.detect_encoding(data), errors)
