"""All that a plugin imports."""

from .core.history import History
from .core.model import ASSISTANT, SYSTEM, TOOL, USER, Call, Data, Media, Opaque, Reasoning, Result, Text, Turn
from .policy.plugins import hookimpl
from .policy.resolve import register, unregister

__all__ = [
    "ASSISTANT", "SYSTEM", "TOOL", "USER",
    "Call", "Data", "History", "Media", "Opaque", "Reasoning", "Result", "Text", "Turn",
    "hookimpl", "register", "unregister",
]  # fmt: skip
