"""Reports each value of a converted message that no reader took, so that a conversion loses nothing silently."""

from typing import Final

from ..core.carried import CACHE_MARKER, Carried, is_kept_natively, keys, left_over
from ..core.history import History
from ..core.model import Block, Node, Opaque, Reasoning, Result, Turn
from ..policy import Policy
from .foreign import NOT_CARRIED
from .labels import carry_cache_markers
from .step import TURN, step

_MARKER: Final = keys("", cache_control=keys("type ttl"), cachePoint=keys("type ttl"))


@step(TURN, after=[carry_cache_markers])
def report_leftovers(history: History, policy: Policy) -> None:
    if not (history.converting and (history.source.on_wire or history.sources or history.has_native)):
        return
    checked = -1
    for turn in history.turns:
        for block in turn.blocks:
            if block.index < 0 or not history.converts(block):
                continue
            carried = history.source_of(block).carried
            if carried is None:
                _check_native(history, block)
                continue
            # A block without a field is a whole message, such as a result in Chat Completions.
            if block.field and block.index != checked:
                checked = block.index
                for path in left_over(history.messages[block.index], carried.message):
                    _report(history, Turn("", [], None, block.index), path)
            _check_block(history, carried, block)


def _check_block(history: History, carried: Carried, block: Block) -> None:
    if isinstance(block.raw, dict) and not isinstance(block, Opaque):
        for path in left_over(block.raw, carried.keys_of(block)):
            if path == CACHE_MARKER and block.cache_ttl:
                for inner_path in left_over({path: block.raw[path]}, _MARKER):
                    _report(history, block, inner_path)
            elif history.on_wire or not is_kept_natively(block, path):
                _report(history, block, path)
    if block.cache_point is not None:
        for path in left_over(block.cache_point, _MARKER if block.cache_ttl else {}):
            _report(history, Opaque("").at(None, block.index, block.field, block.slot + 1), path)
    if isinstance(block, Result):
        for inner in block.content:
            _check_block(history, carried, inner)


def _check_native(history: History, block: Block) -> None:
    if (
        history.on_wire
        and block.native
        and history.output.name not in block.native
        and not isinstance(block, Reasoning)
    ):
        _report(history, block, "native")


def _report(history: History, node: Node, path: str) -> None:
    history.omit(NOT_CARRIED, f"{history.where(node)}.{path}", node.index)
