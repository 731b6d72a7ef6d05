"""What each provider and model demands, as data."""

from .fields import Policy
from .resolve import policy_for
from .target import Target

__all__ = ["Policy", "Target", "policy_for"]
