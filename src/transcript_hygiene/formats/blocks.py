"""Formats whose messages are lists of blocks, with results inside user messages: Messages, Converse and Gemini."""

from typing import Any

from ..core.model import ASSISTANT, SYSTEM, TOOL, USER, Block, Call, History, Reasoning, Result, Text, Turn
from ..core.values import Json, as_text, to_json
from ..policy import Policy
from .base import (
    MALFORMED,
    WRONG_ROLE,
    Format,
    content_list,
    drained,
    mend_role,
    message_at,
    report_malformed,
    stray_block,
)


class BlockFormat(Format):
    joins_turns = True
    system_apart = True
    field: str = "content"
    assistant: str = "assistant"
    takes_strings: bool = False  # content may be a plain string

    def read_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        """None for a block that says nothing, once it has been dealt with."""
        raise NotImplementedError

    def write_block(self, history: History, block: Block) -> Json:
        raise NotImplementedError

    def role_of(self, given: object) -> str:
        """Empty if the format has no such role. Gives our own constant, which the rules compare faster."""
        name = as_text(given)
        return USER if name == USER else ASSISTANT if name == ASSISTANT else SYSTEM if name == SYSTEM else ""

    def read(self, history: History, start: int) -> None:
        for index in range(start, len(history.messages)):
            message = message_at(history, index)
            if message is None:
                continue
            role = message.get("role")
            turn = Turn(self.role_of(role), [], message, index)
            if not turn.role:
                mend_role(history, turn, role)
            self._read_content(history, turn, message.get(self.field))
            self.read_extras(history, turn, message)
            turn.size = len(turn.blocks)
            _add_by_role(history, turn)

    def read_extras(self, history: History, turn: Turn, message: Json) -> None:
        """Take note of a message's keys beside its role and content."""

    def _read_content(self, history: History, turn: Turn, content: object) -> None:
        if isinstance(content, str) and self.takes_strings:
            if content:
                turn.blocks.append(Text(content).at(None, turn.index, self.field))
            return
        if not isinstance(content, list):
            content = content_list(history, turn, content, self.field)
            if content or self.takes_strings:
                history.report(MALFORMED, turn)
        for slot, raw in enumerate(content):
            if isinstance(raw, dict):
                block = self.read_block(history, raw, turn)
            else:
                block = stray_block(history, turn, raw, turn.index, self.field, slot)
                raw = None
            if block is not None:
                turn.blocks.append(block.at(raw, turn.index, self.field, slot))
        if history.malformed:
            report_malformed(history, turn)

    def read_inner(self, history: History, result: Result, content: list[Any], turn: Turn) -> None:
        """Add blocks to a result. What cannot be in a result is kept as its JSON."""
        mended = len(history.malformed)
        for slot, raw in enumerate(content):
            inner = self.read_inner_block(history, raw, turn) if isinstance(raw, dict) else None
            if inner is not None:
                result.content.append(inner.at(raw, turn.index, "", slot))
                continue
            if raw is not None:
                result.content.append(Text(raw if isinstance(raw, str) else to_json(raw)))
            history.malformed.append(result)
        if len(history.malformed) > mended:
            history.malformed[mended:] = [result]
            result.reshaped = True

    def read_inner_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        raise NotImplementedError

    def write(self, history: History, policy: Policy, turns: list[Turn]) -> list[Any]:
        messages: list[Any] = []
        for turn in drained(turns):
            blocks = turn.blocks
            intact = not (history.converting or turn.edited) and turn.index >= 0
            if history.converting and turn.role == TOOL and turns and turns[-1].role == TOOL:
                blocks = list(blocks)
                while turns and turns[-1].role == TOOL:
                    blocks += turns.pop().blocks
            if turn.role == TOOL and turns and turns[-1].joins and turns[-1].role == USER:
                rest = turns.pop()
                blocks = blocks + rest.blocks
                intact = intact and rest.index == turn.index and not rest.edited
            if intact and len(blocks) == turn.size and _unedited(blocks):
                messages.append(turn.raw)
            else:
                messages.append(self._write_message(history, turn, blocks))
        return messages

    def _write_message(self, history: History, turn: Turn, blocks: list[Block]) -> Json:
        role = self.assistant if turn.role == ASSISTANT else SYSTEM if turn.role == SYSTEM else USER
        content = self.write_blocks(history, blocks)
        if history.converting or turn.raw is None:
            return {"role": role, self.field: content}
        if (
            self.takes_strings
            and len(blocks) == 1
            and isinstance(blocks[0], Text)
            and isinstance(turn.raw.get(self.field), str)
        ):
            return {**turn.raw, "role": role, self.field: blocks[0].text if blocks[0].raw is None else content}
        return {**turn.raw, "role": role, self.field: content}

    def write_blocks(self, history: History, blocks: list[Block]) -> list[Any]:
        written: list[Any] = []
        for block in blocks:
            if history.converting:
                written.append(self.write_block(history, block))
                continue
            written.append(self.write_block(history, block) if block.edited or block.raw is None else block.raw)
            if block.marker is not None:
                written.append(block.marker)
        return written


def _unedited(blocks: list[Block]) -> bool:
    for block in blocks:
        if block.edited:
            return False
    return True


def _piece(turn: Turn, role: str, blocks: list[Block]) -> Turn:
    piece = Turn(role, blocks, turn.raw, turn.index)
    piece.size = turn.size
    piece.edited = turn.edited
    return piece


def _add_by_role(history: History, turn: Turn) -> None:
    """Add a message as one turn, or as its results and then the rest."""
    results = replies = 0
    for block in turn.blocks:
        if isinstance(block, Result):
            results += 1
        elif isinstance(block, (Call, Reasoning)):
            replies += 1
    if (replies and turn.role != ASSISTANT) or (results and turn.role != USER):
        _add_misplaced(history, turn)
        return
    if results == turn.size and results:
        turn.role = TOOL
    elif results:
        history.turns.append(_piece(turn, TOOL, [block for block in turn.blocks if isinstance(block, Result)]))
        turn.blocks = [block for block in turn.blocks if not isinstance(block, Result)]
        turn.joins = True
    history.turns.append(turn)


def _add_misplaced(history: History, turn: Turn) -> None:
    history.report(WRONG_ROLE, turn)
    pieces: list[Turn] = []
    for block in turn.blocks:
        role = TOOL if isinstance(block, Result) else ASSISTANT if isinstance(block, (Call, Reasoning)) else turn.role
        if not pieces or pieces[-1].role != role:
            pieces.append(_piece(turn, role, []))
        pieces[-1].blocks.append(block)
    history.turns += pieces
