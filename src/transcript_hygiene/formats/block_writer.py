"""Writes the formats whose messages are lists of blocks, with results inside user messages."""

from typing import Any

from ..core.history import History
from ..core.model import ASSISTANT, SYSTEM, TOOL, USER, Block, Text, Turn
from ..core.values import Json, as_dict
from ..policy import Policy
from .writing import goes_as_it_came


class BlockWriter:
    field: str = "content"
    assistant: str = "assistant"  # what that role is called
    takes_strings: bool = False  # content may be a plain string

    def write_block(self, history: History, block: Block) -> Json:
        raise NotImplementedError

    def with_cache_marker(self, written: Json, ttl: str) -> list[Json]:
        raise NotImplementedError

    def write(self, history: History, policy: Policy, turns: list[Turn]) -> list[Any]:
        messages: list[Any] = []
        end = 0
        while end < len(turns):
            start, end = end, _end_of_message(history, turns, end)
            turn = turns[start]
            if end == start + 1:
                as_it_came = goes_as_it_came(history, turn)
                messages.append(turn.raw if as_it_came else self._write_message(history, turn, turn.blocks))
            elif all(goes_as_it_came(history, each) and each.index == turn.index for each in turns[start:end]):
                messages.append(history.messages[turn.index])
            else:
                blocks = [block for each in turns[start:end] for block in each.blocks]
                messages.append(self._write_message(history, turn, blocks))
        return messages

    def _write_message(self, history: History, turn: Turn, blocks: list[Block]) -> Json:
        role = self.assistant if turn.role == ASSISTANT else SYSTEM if turn.role == SYSTEM else USER
        content: object = self.write_blocks(history, blocks)
        given = as_dict(turn.raw)
        converts = history.converts(turn)
        # A plain message in a session is of no one format, so untidied it stays plain in any.
        if self.takes_strings and (not converts or (history.sources and not history.tidy)):
            only = blocks[0] if len(blocks) == 1 and isinstance(given.get(self.field), str) else None
            if isinstance(only, Text) and only.raw is None and not only.cache_ttl:
                content = only.text
        return {"role": role, self.field: content} if converts else {**given, "role": role, self.field: content}

    def write_blocks(self, history: History, blocks: list[Block]) -> list[Any]:
        written: list[Any] = []
        for block in blocks:
            if history.converts(block):
                fresh = self.write_block(history, block)
                written += self.with_cache_marker(fresh, block.cache_ttl) if block.cache_ttl else [fresh]
                continue
            written.append(self.write_block(history, block) if block.edited or block.raw is None else block.raw)
            if block.cache_point is not None:
                written.append(block.cache_point)
        return written


def _end_of_message(history: History, turns: list[Turn], start: int) -> int:
    """Results share their message with the user turn that says so and, in a conversion, with further results."""
    end = start + 1
    if turns[start].role != TOOL:
        return end
    while end < len(turns) and turns[end].role == TOOL and history.converts(turns[end]):
        end += 1
    return end + 1 if end < len(turns) and turns[end].shares_message and turns[end].role == USER else end
