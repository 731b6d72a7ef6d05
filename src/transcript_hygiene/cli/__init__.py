"""The `hygiene` command: a thin shell over the library, and the only place that prints."""

from .commands import main

__all__ = ["main"]
