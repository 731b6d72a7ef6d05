"""Assembles the events of Responses. The last one holds the whole response; the others matter if it never comes."""

from typing import Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_dict, as_text, dicts
from ..stream import Stream, index_of, joined, merge, whole_arguments
from .replies import CALLS

_ENDS: Final = {
    "response.completed": "completed",
    "response.done": "completed",
    "response.incomplete": "incomplete",
    "response.failed": "failed",
    "response.cancelled": "cancelled",
}


class ResponseStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self.head: Json = {}
        self.done: dict[int, Json] = {}
        self.begun: dict[int, Json] = {}
        self.parts: dict[int, dict[int, Json]] = {}  # of each message, by their places

    def starts_another(self, chunk: Json) -> bool:
        return chunk.get("type") == "response.created" and bool(self.head)

    def ignores(self, event_type: str) -> bool:
        return event_type == "keepalive"

    def add(self, chunk: Json) -> None:
        kind, index = as_text(chunk.get("type")), index_of(chunk, "output_index")
        if isinstance(chunk.get("response"), dict):
            self.head = chunk["response"]
        if kind in _ENDS:
            self.finished = self.counted = True
            self.head = {**self.head, "status": self.head.get("status") or _ENDS[kind]}
        elif kind == "response.output_item.added":
            self.begun[index] = as_dict(chunk.get("item"))
        elif kind == "response.output_item.done":
            self.done[index] = as_dict(chunk.get("item"))
        elif kind == "response.output_text.delta":
            self._extend(chunk, {"type": "output_text", "text": chunk.get("delta"), "annotations": []})
        elif kind == "response.output_text.annotation.added":
            self._extend(chunk, {"type": "output_text", "text": "", "annotations": dicts([chunk.get("annotation")])})
        elif kind == "response.refusal.delta":
            self._extend(chunk, {"type": "refusal", "refusal": chunk.get("delta")})

    def _extend(self, chunk: Json, delta: Json) -> None:
        parts = self.parts.setdefault(index_of(chunk, "output_index"), {})
        merge(parts.setdefault(index_of(chunk, "content_index"), {}), delta, ("text", "refusal"))

    def response(self) -> Json:
        # Some hosts leave the output out of the last event, and so does a failure.
        output = (dicts(self.head.get("output")) if self.finished else []) or self._streamed_items()
        if self.finished and self.head["status"] == "completed":
            return {**self.head, "output": output}
        response = {**self.head, "output": [item for item in output if not _is_cut(item)]}
        if not self.finished:
            response["status"] = "failed"
        left_out = [item for item in output if _is_cut(item)]
        return {**response, "incomplete_output": left_out} if left_out else response

    def _streamed_items(self) -> list[Json]:
        """The items that were done, and of the others the text."""
        items = dict(self.done)
        for index, parts in self.parts.items():
            if index not in items:
                content = [joined(parts[place]) for place in sorted(parts)]
                begun = {"type": "message", "role": ASSISTANT, **self.begun.get(index, {})}
                items[index] = {**begun, "status": "incomplete", "content": content}
        return [items[index] for index in sorted(items)]


def _is_cut(item: Json) -> bool:
    if item.get("type") not in CALLS:
        return False
    if item.get("status") in ("incomplete", "in_progress"):
        return True
    return item["type"] == "function_call" and whole_arguments(as_text(item.get("arguments")) or "{}", True) is None
