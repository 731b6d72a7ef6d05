"""A step is one function of the pipeline. This is what it may declare about itself."""

from collections.abc import Callable
from typing import Final, Literal, TypeVar, final

from ..core.history import History
from ..core.model import Turn
from ..policy import Policy

Reach = Literal["turn", "prompt", "loop", "everything"]
Step = Callable[[History, Policy], None]
_Step = TypeVar("_Step", bound=Step)
When = Callable[[Policy], object]
Concerns = Callable[[History, Policy, Turn], bool]

# How far a step looks to decide what it does to a turn. A session's replay relies on it.
TURN: Final = "turn"  # at that turn, those between it and the next reply on either side, and the end of the history
PROMPT: Final = "prompt"  # also at whether a user turn has come since, which ends the tool loop
LOOP: Final = "loop"  # also at the other turns of the running tool loop
EVERYTHING: Final = "everything"  # anywhere, so every replay repairs the whole history


@final
class Declaration:
    def __init__(
        self, reach: Reach, after: list[Step], when: When | None, concerns: Concerns | None, uses_past: bool
    ) -> None:
        self.when = when
        self.reach = reach
        self.after = after
        self.concerns = concerns
        self.uses_past = uses_past


DECLARATIONS: Final[dict[Step, Declaration]] = {}
_UNDECLARED: Final = Declaration(EVERYTHING, [], None, None, False)


def step(
    reach: Reach = EVERYTHING,
    *,
    after: list[Step] | None = None,
    when: When | None = None,
    concerns: Concerns | None = None,
    uses_past: bool = False,
) -> Callable[[_Step], _Step]:
    """Declare a step.

    after: the steps that must have run before it.
    when: it runs only for policies of which this is true, so its reach costs the others nothing.
    concerns: for PROMPT and LOOP, asked once it has run: may it treat this turn otherwise later? By default, yes.
    uses_past: for EVERYTHING: it gets all that it needs of sealed turns from `history.past`, so a replay can skip them.
    """
    if reach not in (TURN, PROMPT, LOOP, EVERYTHING):
        raise ValueError("a step's reach is TURN, PROMPT, LOOP or EVERYTHING")
    if (concerns and reach not in (PROMPT, LOOP)) or (uses_past and reach != EVERYTHING):
        raise ValueError("concerns goes with the reach PROMPT or LOOP, and uses_past with EVERYTHING")

    def declare(function: _Step) -> _Step:
        DECLARATIONS[function] = Declaration(reach, after or [], when, concerns, uses_past)
        return function

    return declare


def declaration_of(function: Step) -> Declaration:
    return DECLARATIONS.get(function, _UNDECLARED)
