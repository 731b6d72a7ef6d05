"""The errors we raise. None holds message content."""


class HygieneError(Exception):
    """Base of all our errors. `where` is a path in the input, or a file and line; it may be empty."""

    rule = "bad-input"

    def __init__(self, reason: str, where: str = "") -> None:
        super().__init__(reason, where)
        self.reason = reason
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}" if self.where else self.reason


class InputError(HygieneError):
    """The input is not a history that we can read."""


class TargetError(HygieneError):
    """The provider, API or format is not known."""


class PolicyError(HygieneError, ValueError):
    """A policy was given a field that it does not have, or a value that the field does not take."""


class UnrepairableError(HygieneError):
    """The history was read, but no request that the target accepts can be made from it."""

    def __init__(self, reason: str, where: str = "", rule: str = "") -> None:
        super().__init__(reason, where)
        self.rule = rule


class StoreError(HygieneError):
    """A database could not be opened, read or written."""


class SessionBusyError(StoreError):
    """Another run has the session's turn, and it did not end in time or cannot end while we wait."""


class TurnLostError(StoreError):
    """A run lost its turn, so another may have taken it. The run can store nothing more."""
