"""The rest of a request: read into `Settings`, fitted to the target, and written. `envelope.py` says how."""

from .envelope import carry, read, replay_terms

__all__ = ["carry", "read", "replay_terms"]
