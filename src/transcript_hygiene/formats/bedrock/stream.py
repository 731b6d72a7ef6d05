"""Assembles the events of ConverseStream."""

from typing import Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_data, as_dict, as_list, as_text, to_bytes, without
from ..replies import outcome_of
from ..stream import Stream, index_of, joined, merge, update, whole_arguments

_GROWING: Final = ("text", "input", "signature")


class ConverseStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self.started = False
        self.head: Json = {}
        self.blocks: dict[int, Json] = {}
        self.closed: set[int] = set()

    def starts_another(self, chunk: Json) -> bool:
        return self.started and "messageStart" in chunk

    def trails(self, chunk: Json) -> bool:
        return "metadata" in chunk

    def add(self, chunk: Json) -> None:
        self.started = True
        for kind, body in chunk.items():
            event = as_dict(body)
            index = index_of(event, "contentBlockIndex")
            if kind == "contentBlockStart":
                merge(self.blocks.setdefault(index, {}), as_dict(event.get("start")))
            elif kind == "contentBlockDelta":
                merge(self.blocks.setdefault(index, {}), _as_block(as_dict(event.get("delta"))), _GROWING)
            elif kind == "contentBlockStop":
                self.closed.add(index)
            elif kind == "messageStop" or kind == "metadata":
                update(self.head, event)
                self.finished = self.finished or kind == "messageStop"
                self.counted = self.finished and "usage" in self.head

    def response(self) -> Json:
        orderly = self.finished and outcome_of(as_text(self.head.get("stopReason")), "toolUse") == "toolUse"
        content, left_out = [], []
        last = max(self.blocks, default=0)
        for index in sorted(self.blocks):
            block = _finish(joined(self.blocks[index]))
            use = as_dict(block.get("toolUse"))
            if use:
                cut = not orderly and (index == last or index not in self.closed)
                arguments = whole_arguments(as_text(use.get("input")), cut)
                if arguments is None:
                    left_out.append(block)
                    continue
                use["input"] = arguments
            if block and ("image" not in block or self.finished or index in self.closed):
                content.append(block)
        response = {"output": {"message": {"role": ASSISTANT, "content": content}}, **self.head}
        return response if orderly else {**response, "incompleteContent": left_out}


def _as_block(delta: Json) -> Json:
    """A delta in the shape of its block. Bytes are collected in lists."""
    reasoning, image = as_dict(delta.get("reasoningContent")), as_dict(delta.get("image"))
    if delta.get("citation") is not None:
        return {**without(delta, "citation"), "citations": [delta["citation"]]}
    if delta.get("toolResult") is not None:
        return {"toolResult": {"content": as_list(delta["toolResult"])}}
    if reasoning.get("redactedContent"):
        return {"reasoningContent": {"redactedContent": [reasoning["redactedContent"]]}}
    if reasoning:
        return {"reasoningContent": {"reasoningText": merge({"text": ""}, reasoning)}}
    if as_dict(image.get("source")).get("bytes"):
        return {"image": {**image, "source": {"bytes": [image["source"]["bytes"]]}}}
    return delta


def _finish(block: Json) -> Json:
    if "citations" in block:
        return {"citationsContent": {"content": [{"text": block.get("text", "")}], "citations": block["citations"]}}
    _join_bytes(as_dict(block.get("reasoningContent")), "redactedContent")
    _join_bytes(as_dict(as_dict(block.get("image")).get("source")), "bytes")
    return block


def _join_bytes(holder: Json, key: str) -> None:
    if key in holder:
        holder[key] = b"".join([to_bytes(as_data(piece)) for piece in as_list(holder[key])])
