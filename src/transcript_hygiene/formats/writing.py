"""What the writers share."""

from typing import Final

from ..core.history import History
from ..core.model import Block, Node, Text
from ..core.values import Json, as_dict

_NO_FIELDS: Final[Json] = {}


def original(history: History, block: Block) -> Json:
    """The fields that a block starts from: its input if that was in this format, else those kept for it.

    Copy them; never edit them.
    """
    if history.converting:
        return _NO_FIELDS if block.native is None else as_dict(block.native.get(history.output.name))
    return as_dict(block.raw)


def goes_as_it_came(history: History, node: Node) -> bool:
    return not (history.converting or node.raw is None or node.edited)


def joined_text(blocks: list[Block]) -> str:
    if len(blocks) == 1 and isinstance(blocks[0], Text):
        return blocks[0].text
    return "\n\n".join([block.text for block in blocks if isinstance(block, Text)])
