"""Asks for the same reasoning in the way that the model takes: as an effort, a budget, or a type of thinking.

A request wants reasoning off, wants it on (perhaps saying how much), or does not say. That wish is spelt anew from
what the policy lists for the model. Within one format this happens only if the request's own spelling is refused.
"""

from typing import Final

from ...core.rule import Example, rule
from ...core.settings import EFFORTS, Settings
from ...formats.settings import SettingsTable
from ...policy import Policy

TRANSLATED: Final = rule(
    "reasoning-translated",
    "refused",
    "The model does not take this effort, budget or type of thinking, or not beside these tools or this limit.",
    "It gets the nearest that it takes, or none.",
    example=Example(
        "anthropic/claude-opus-4-7",
        """
    - {"thinking": {"type": "enabled", "budget_tokens": 2000},
    + {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"},
       "messages": [{"role": "user", "content": "Hi"}]}
    """,
    ),
)

# An effort becomes this budget, and a budget the first effort that covers it.
BUDGETS: Final = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768, "max": 65536}
NAMES: Final = ("thinking_type", "effort", "budget")


class _Spelling:
    def __init__(self, kind: str | None = None, effort: str | None = None, budget: int | None = None) -> None:
        self.kind = kind
        self.effort = effort
        self.budget = budget


def is_refused(settings: Settings, policy: Policy) -> bool:
    """Is it known that the model refuses this spelling? A word that we do not know may be newer than we are."""
    types, budget = policy.thinking_types, settings.budget
    if policy.efforts is not None and settings.effort in EFFORTS and settings.effort not in policy.efforts:
        return True
    if settings.thinking != "disabled" and _must_be_off(settings, policy):
        return True
    if types is None:
        return False
    if settings.thinking_type in ("enabled", "adaptive", "disabled") and settings.thinking_type not in types:
        return True
    if budget is not None and budget >= 0 and policy.min_budget:
        too_low = "disabled" not in types if budget == 0 else budget < policy.min_budget
        if too_low or budget > policy.max_budget > 0:
            return True
    return settings.thinking == "enabled" and _blocks_budget(settings, policy)


def _blocks_budget(settings: Settings, policy: Policy) -> bool:
    return settings.choice == "required" and policy.forced_tool == "unless-budget"


def _must_be_off(settings: Settings, policy: Policy) -> bool:
    """A program relies on its tools, and on a call that it forces, so where they clash it is reasoning that yields."""
    if settings.choice == "required" and policy.forced_tool == "unless-thinking":
        return True
    beside = policy.reasoning_beside_tools
    clashes = (beside == "refused" or (beside == "unasked" and bool(settings.thinking))) and (
        "none" in (policy.efforts or frozenset())
    )
    return clashes and any(not (tool.custom or tool.built_in) for tool in settings.tools)


def translate(settings: Settings, table: SettingsTable, policy: Policy) -> None:
    types = table.usual_thinking_types if policy.thinking_types is None else policy.thinking_types
    efforts = table.usual_efforts if policy.efforts is None else policy.efforts
    wish = "disabled" if _must_be_off(settings, policy) else settings.thinking
    if _blocks_budget(settings, policy):
        types = types - {"enabled"}
    if wish == "disabled":
        new = _off(settings, table, policy, types, efforts)
    elif wish:
        new = _on(settings, table, policy, types, efforts)
    else:
        new = _Spelling(effort=_nearest(settings.effort, efforts))
    _report(settings, table, policy, new, wish)


def _off(
    settings: Settings, table: SettingsTable, policy: Policy, types: frozenset[str], efforts: frozenset[str]
) -> _Spelling:
    """Where it cannot be turned off, as little as the model takes."""
    kind = next((each for each in ("disabled", "between_tools") if each in types), None)
    if kind is not None:
        apart = not table.effort_starts_reasoning and settings.effort != "none"
        return _Spelling(kind, _nearest(settings.effort, efforts - {"xhigh", "max"}) if apart else None)
    if efforts:
        return _Spelling(effort=_nearest("none", efforts))
    return _Spelling("enabled", budget=policy.min_budget) if "enabled" in types and policy.min_budget else _Spelling()


def _on(
    settings: Settings, table: SettingsTable, policy: Policy, types: frozenset[str], efforts: frozenset[str]
) -> _Spelling:
    budget = settings.budget if settings.budget is not None and settings.budget > 0 else 0
    level = settings.effort if settings.effort in BUDGETS else _effort_for(budget) if budget else None
    efforts, apart = efforts - {"none"}, not table.effort_starts_reasoning
    takes_budget = "enabled" in types and policy.min_budget > 0
    # A fixed budget needs signed thinking in a running tool loop, which a history from elsewhere lacks.
    keeps_budget = takes_budget and budget > 0 and (not apart or settings.thinking_type == "enabled")
    if "adaptive" in types and not keeps_budget and (apart or level is None):
        return _Spelling("adaptive", _nearest(level, efforts))
    if takes_budget:
        budget = _budget_within(budget or BUDGETS[level or "medium"], settings.limit, policy)
        effort = _nearest(settings.effort, efforts) if apart else None
        return _Spelling("enabled", effort, budget) if budget else _Spelling(effort=effort)
    if apart:
        return _Spelling(effort=_nearest(settings.effort, efforts))
    if "enabled" in types:
        return _Spelling("enabled", _nearest(level, efforts))
    return _Spelling(effort=_nearest(level or "medium", efforts))


def _effort_for(budget: int) -> str:
    return next((effort for effort in ("low", "medium") if budget <= BUDGETS[effort]), "high")


def _budget_within(budget: int, limit: int | None, policy: Policy) -> int:
    """0 if the limit leaves no room for thinking."""
    budget = max(min(budget, policy.max_budget or budget), policy.min_budget)
    limit = limit or policy.max_output_tokens
    if not policy.budget_within_limit or not limit or budget < limit:
        return budget
    return max(limit // 2, policy.min_budget) if limit > policy.min_budget else 0


def _nearest(effort: str | None, efforts: frozenset[str]) -> str | None:
    """Of two that are as near, the higher."""
    if effort is None or effort not in EFFORTS or not efforts:
        return None
    wanted = EFFORTS.index(effort)
    return min([each for each in reversed(EFFORTS) if each in efforts], key=lambda e: abs(EFFORTS.index(e) - wanted))


def _report(settings: Settings, table: SettingsTable, policy: Policy, new: _Spelling, wish: str) -> None:
    asked, given = settings.thinking, len(settings.changes)
    settings.alter(TRANSLATED, "thinking_type", new.kind)
    settings.alter(TRANSLATED, "effort", new.effort)
    settings.alter(TRANSLATED, "budget", new.budget)
    settings.thinking = table.thinking_of(settings)
    if wish != asked and len(settings.changes) == given:  # the model would have thought unasked
        settings.changes.append((TRANSLATED, settings.paths.get("choice", [("tools",)])[0]))
    shown_alone = (
        table.effort_starts_reasoning and policy.thinks_by_default and bool(policy.efforts or policy.min_budget)
    )
    if settings.thinking == "disabled" or not (settings.thinking or shown_alone):
        settings.alter(TRANSLATED, "shows_thinking", None)


def room_for_thinking(settings: Settings, table: SettingsTable, policy: Policy) -> None:
    """Give a limit to a request that has none, where the format demands one or the budget must fit inside it."""
    budget = settings.budget if policy.budget_within_limit and settings.budget else 0
    if settings.limit is None and (table.default_limit or budget):
        room = budget or (BUDGETS["high"] if settings.thinking == "adaptive" else 0)
        limit = (table.default_limit or BUDGETS["low"] * 2) + room
        settings.limit = min(limit, policy.max_output_tokens or limit)
        settings.altered.append("limit")
