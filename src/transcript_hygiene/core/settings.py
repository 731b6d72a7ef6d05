"""What a request asks for, besides its history."""

from typing import NamedTuple


class Facts(NamedTuple):
    """What the rest of the request says that bears on the history."""

    thinking: str = ""  # enabled, adaptive, disabled, or empty if not stated
    tool_names: frozenset[str] = frozenset()
    stored: bool = True
    on_server: str = ""  # the key that points at earlier turns on the server
    any_ending: bool = False
