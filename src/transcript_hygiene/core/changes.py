"""What users are told about one repair."""

from typing import Literal

import msgspec

Level = Literal["refused", "risky", "tidy"]


class Change(msgspec.Struct, frozen=True, gc=False):
    """One finding. `where` is a path in the input; `message` never holds content."""

    rule: str
    level: Level
    where: str
    message: str
