"""Assembles the events of Messages."""

from typing import Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_dict, as_text, dicts, without
from ..replies import outcome_of
from ..stream import Stream, index_of, joined, merge, update, whole_arguments

_GROWING: Final = ("text", "thinking", "partial_json")
_HELPER_EVENTS: Final = frozenset({"text", "citation", "thinking", "signature", "input_json", "compaction"})


class MessageStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self.started = False
        self.head: Json = {"type": "message", "role": ASSISTANT, "model": ""}
        self.usage: Json = {}
        self.blocks: dict[int, Json] = {}
        self.open: set[int] = set()
        self.left_out: list[Json] = []

    def starts_another(self, chunk: Json) -> bool:
        return self.started and chunk.get("type") == "message_start"

    def ignores(self, event_type: str) -> bool:
        return event_type == "ping" or (event_type in _HELPER_EVENTS and not self.finished)

    def add(self, chunk: Json) -> None:
        kind, index = chunk.get("type"), index_of(chunk)
        if kind == "message_start":
            self.started = True
            message = as_dict(chunk.get("message"))
            update(self.head, without(message, "type", "content", "usage"))
            update(self.usage, as_dict(message.get("usage")))
            for index, block in enumerate(dicts(message.get("content"))):
                self._start(index, block)
            self.open.clear()
        elif kind == "content_block_start":
            self._start(index, as_dict(chunk.get("content_block")))
        elif kind == "content_block_delta" and index in self.blocks:
            self._extend(self.blocks[index], as_dict(chunk.get("delta")))
        elif kind == "content_block_stop":
            self.open.discard(index)
            if chunk.get("incomplete") and index in self.blocks:
                self.left_out = [_incomplete(joined(self.blocks.pop(index)))]
        elif kind == "message_delta":
            update(self.head, {**without(chunk, "type", "delta", "usage"), **as_dict(chunk.get("delta"))})
            update(self.usage, as_dict(chunk.get("usage")))
        elif kind == "message_stop":
            self.finished = self.counted = self.started
            if not self.head.get("stop_reason") and not self.open:
                self.head["stop_reason"] = "end_turn"

    def _start(self, index: int, block: Json) -> None:
        self.blocks[index] = {**block, **merge({}, without(block, "input", "content"), _GROWING)}
        self.open.add(index)
        self.left_out = []
        if block.get("type") == "fallback":  # another model takes over
            update(self.head, {"model": as_dict(block.get("to")).get("model")})

    def _extend(self, block: Json, delta: Json) -> None:
        if delta.get("type") == "citations_delta":
            merge(block, {"citations": [delta.get("citation")]})
        else:
            merge(block, without(delta, "type", "estimated_tokens"), _GROWING)

    def response(self) -> Json:
        orderly = self.finished and outcome_of(as_text(self.head.get("stop_reason")), "toolUse") == "toolUse"
        content, left_out = [], list(self.left_out)
        last = max(self.blocks, default=0)
        for index in sorted(self.blocks):
            block = joined(self.blocks[index])
            if as_text(block.get("type")).endswith("tool_use"):
                text = as_text(block.get("partial_json"))
                cut = index in self.open or (index == last and not orderly)
                arguments = block["input"] if block.get("input") and not text else whole_arguments(text, cut)
                if arguments is None:
                    left_out.append(_incomplete(block))
                    continue
                block = {**without(block, "partial_json"), "input": arguments}
            content.append(block)
        response = {**self.head, "content": content, "usage": self.usage}
        return response if orderly and not left_out else {**response, "incomplete_content": left_out}


def _incomplete(block: Json) -> Json:
    """A block as the API lists it in `incomplete_content`."""
    listed = {**without(block, "id", "input", "signature"), "type": f"incomplete_{as_text(block.get('type'))}"}
    return {"partial_json": "", **listed, "tool_use_id": block["id"]} if "id" in block else listed
