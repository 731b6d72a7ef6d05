"""A change as the rules record it. Its path is spelt out only if somebody reads it."""

from typing import Final, final

from mypy_extensions import mypyc_attr

from .changes import Change
from .rule import Rule

# Changes are listed by position: these three, and then by the index of their message.
DECODING: Final = -3
ENVELOPE: Final = -2
NO_MESSAGE: Final = -1


@final
@mypyc_attr(acyclic=True, serializable=True)
class Finding:
    def __init__(self, rule: Rule, position: int, needed: bool, key: str) -> None:
        self.rule = rule
        self.position = position
        self.needed = needed  # if not, it is only tidying
        self.key = key  # the start of its path, or all of it
        self.index = -1
        self.field = ""
        self.slot = -1
        self.part = -1  # its place inside a result, whose blocks are under `part_field`
        self.part_field = ""

    def change(self) -> Change:
        where = path(self.key, self.index, self.field, self.slot)
        if self.part >= 0:
            where = f"{where}.{self.part_field}.{self.part}"
        return Change(self.rule.id, self.rule.level if self.needed else "tidy", where, self.rule.message)


def path(key: str, index: int, field: str, slot: int) -> str:
    if index < 0:
        return key
    if slot >= 0:
        return f"{key}.{index}.{field}.{slot}"
    return f"{key}.{index}.{field}" if field else f"{key}.{index}"


def changes_of(findings: list[Finding]) -> list[Change]:
    """By message, and within one in the order of the rules."""
    return [finding.change() for finding in sorted(findings, key=lambda finding: finding.position)]
