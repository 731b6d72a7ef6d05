"""The attempts of one logical run: which parts of a failed reply are stored, and when."""

import uuid
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any

from ..core.errors import HygieneError
from ..core.model import ASSISTANT
from ..core.values import Json, as_dict, as_text, without
from ..formats import usage
from ..formats.openclaw.read_blocks import CALL_TYPES, content_blocks
from ..policy import Target
from .journal import Journal

_ERROR_FIELDS = ("errorMessage", "errorCode", "errorType", "errorBody", "diagnostics")
_WORDS = ("text", "thinking", "redacted_thinking")
_MEDIA_FACTS = {"__openclaw": "media", "openclawDelivery": "mediaUrls"}


class Run:
    """Use it as `with session.run() as run`. It settles when the block is left."""

    def __init__(self, journal: Journal, turn: AbstractContextManager[object], id: str | None = None) -> None:
        self.id = id or uuid.uuid4().hex
        self._journal = journal
        self._turn = turn  # held from the start of the block until the run has settled
        self._failure: Json | None = None
        self._settled = False

    def record(self, reply: Any, *, origin: str | Target | None = None, key: str | None = None) -> int | None:
        """Store a reply or a tool result, and return its entry's id. None if a failure was only held back."""
        self._check_open()
        taken = self._journal.take_in(reply, origin)
        if not any(map(_failed, taken.messages)):
            entry = self._journal.append(taken, key)
            if any(message.get("role") == ASSISTANT for message in taken.messages):
                self._failure = None
            return entry
        kept = [self._hold_back(message) if _failed(message) else message for message in taken.messages]
        facts = [message for message in kept if message is not None]
        return self._append(facts[0] if len(facts) == 1 else facts, key) if facts else None

    def fail(self, error: BaseException | str, text: str = "") -> None:
        """Note an attempt that raised instead of replying, with any text that it had streamed."""
        self._check_open()
        self._failure = {
            "role": ASSISTANT,
            "content": [{"type": "text", "text": text}] if text else [],
            "stopReason": "error",
            "errorMessage": _described(error),
            "usage": usage.normalised(None),
        }

    def _append(self, message: Any, key: str | None) -> int:
        return self._journal.append(self._journal.take_in(message, None), key)

    def _check_open(self) -> None:
        if self._settled:
            raise HygieneError("this run has ended")

    def _hold_back(self, message: Json) -> Json | None:
        """Keep the text and the error for later. Returns what must be stored now, if anything."""
        blocks = content_blocks(message.get("content"))
        kinds = [as_text(block.get("type")) for block in blocks]
        has_media = any(as_dict(message.get(holder)).get(key) for holder, key in _MEDIA_FACTS.items())
        if not has_media and all(kind in _WORDS for kind in kinds):
            self._failure = message
            return None
        texts = [block for block in blocks if block.get("type") == "text"]
        self._failure = {**without(message, *_MEDIA_FACTS), "content": texts, "usage": usage.normalised(None)}
        facts = [block for block in blocks if block.get("type") != "text"]
        stop = "toolUse" if CALL_TYPES.intersection(kinds) else "stop"
        return {**without(message, *_ERROR_FIELDS), "content": facts, "stopReason": stop}

    def __enter__(self) -> "Run":
        self._turn.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            self._settle(error)
        finally:
            self._turn.__exit__(kind, error, trace)

    def _settle(self, error: BaseException | None) -> None:
        if error is not None and self._failure is None:
            self.fail(error)
        self._settled = True
        if self._failure is not None:
            reason = {} if error is None else {"errorMessage": _described(error)}
            self._append({**reason, **self._failure}, f"{self.id}:terminal-error")


def _failed(message: Json) -> bool:
    return message.get("role") == ASSISTANT and message.get("stopReason") == "error"


def _described(error: BaseException | str) -> str:
    return error if isinstance(error, str) else f"{type(error).__name__}: {error}"
