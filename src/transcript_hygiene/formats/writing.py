"""What the writers share."""

from typing import Final

from ..core.history import History
from ..core.model import Block, Media, Node, Result, Text
from ..core.values import Json, as_dict
from ..rules.stand_ins import has_failed
from .attachments import has_source

FAILED: Final = "[The tool reported an error.]"
_NO_FIELDS: Final[Json] = {}


def original(history: History, block: Block) -> Json:
    """The fields that a block starts from: its input if that was in this format, else those kept for it.

    Copy them; never edit them.
    """
    if history.converts(block):
        return _NO_FIELDS if block.native is None else as_dict(block.native.get(history.output.name))
    return as_dict(block.raw)


def goes_as_it_came(history: History, node: Node) -> bool:
    return not (history.converts(node) or node.raw is None or node.edited)


def stays_as_it_came(history: History, media: Media) -> bool:
    """A file that only the provider knows cannot be written afresh, even if it was edited."""
    return not (history.converts(media) or media.raw is None or (media.edited and has_source(media)))


def none_as_given(history: History, blocks: list[Block]) -> bool:
    """If so, none has fields of its own that joining them would lose."""
    for block in blocks:
        if block.raw is not None and not history.converts(block):
            return False
    return True


def joined_text(blocks: list[Block], of_reply: bool = False) -> str:
    """Several texts as one. They are paragraphs, unless a reply was cut into them in the middle of its flow."""
    if len(blocks) == 1 and isinstance(blocks[0], Text):
        return blocks[0].text
    pieces: list[str] = []
    previous: Text | None = None
    for block in blocks:
        if isinstance(block, Text):
            if previous is not None and not (of_reply and _flows_on(previous, block)):
                pieces.append("\n\n")
            pieces.append(block.text)
            previous = block
    return "".join(pieces)


def _flows_on(text: Text, later: Text) -> bool:
    if text.index != later.index or later.slot != text.slot + 1:
        return False
    start = later.text[:1]
    return text.cited or later.cited or text.text[-1:].isspace() or start.isspace() or start in ",.;:!?)"


def result_text(result: Result) -> str:
    """For a format whose results have no flag for a failure."""
    return f"{FAILED}\n{result.text()}" if result.is_error and has_failed(result) else result.text()
