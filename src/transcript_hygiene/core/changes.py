"""What a rule is, and the record of one edit."""

from typing import Final, Literal

import msgspec

from .errors import UnrepairableError

Level = Literal["refused", "risky", "tidy"]


class Change(msgspec.Struct, frozen=True, gc=False):
    """One finding. `where` is a path in the input; `message` never holds content."""

    rule: str
    level: Level
    where: str
    message: str


class Rule(msgspec.Struct, frozen=True):
    """A fault and its cure. `errors` are regular expressions for the refusals that it explains."""

    id: str
    level: Level
    fault: str
    cure: str
    errors: tuple[str, ...]
    message: str

    def unrepairable(self, where: str) -> UnrepairableError:
        return UnrepairableError(self.message, where, self.id)


RULES: Final[dict[str, Rule]] = {}


def rule(id: str, level: Level, fault: str, cure: str, *errors: str) -> Rule:
    """Declare a rule. `hygiene explain`, recovery and the docs all read it from `RULES`."""
    RULES[id] = Rule(id, level, fault, cure, errors, f"{fault} {cure}")
    return RULES[id]
