"""Making one turn of two."""

from ..core.history import History
from ..core.model import Turn
from ..core.places import end_of
from ..core.rule import Rule


def merge(history: History, rule: Rule, turn: Turn, later: Turn, needed: bool = True) -> None:
    """Make one turn of two neighbours. The later one's own fields win."""
    change = history.drop(rule, later, needed)
    for block in later.blocks:
        history.move(change, block, end_of(turn))
    history.set(change, turn, "raw", later.raw or turn.raw)
    history.rewrite(change, turn)
    turn.origin = later.origin
