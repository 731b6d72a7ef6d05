"""Everything that reaches the terminal passes through here, so no text from a file can drive it."""

import os
import re
import sys
from typing import Any

import click

# Control characters but tab and newline, the marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
LEVEL_COLOURS = {"refused": "red", "risky": "yellow", "tidy": "cyan"}


def safe(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return safe(text).replace("\n", "\\n")


def styled(text: str, **style: Any) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, **style)


def say(text: str = "", err: bool = False) -> None:
    """Print text that has been made safe. What the terminal's encoding lacks is escaped."""
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)


def plural(count: int, noun: str) -> str:
    return (
        f"{count} {noun}" if count == 1 else f"{count} {noun.removesuffix('y') + 'ie' if noun.endswith('y') else noun}s"
    )
