"""The three plugin hooks. Installed packages are found under the entry point group `transcript_hygiene`."""

from functools import cache

import pluggy

from ..core.history import History
from .fields import Policy
from .target import Target

GROUP = "transcript_hygiene"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


class Hooks:
    @_hookspec(firstresult=True)
    def build_policy(self, target: Target, policy: Policy) -> Policy | None:
        """Return the policy for a target that you own, or None. `policy` is the built-in one."""

    @_hookspec
    def sanitize_history(self, history: History, target: Target, policy: Policy) -> str | None:
        """Edit `history.turns` after the shared content rules. Return a sentence on what you changed, or None."""

    @_hookspec(firstresult=True)
    def validate_turns(self, history: History, target: Target, policy: Policy) -> str | None:
        """Order the turns in place of the built-in rules. Return what you changed ("" for nothing), or None to pass."""


@cache
def manager() -> pluggy.PluginManager:
    plugins = pluggy.PluginManager(GROUP)
    plugins.add_hookspecs(Hooks)
    plugins.load_setuptools_entrypoints(GROUP)
    return plugins


def edits_histories() -> bool:
    hooks = manager().hook
    return bool(hooks.sanitize_history.get_hookimpls() or hooks.validate_turns.get_hookimpls())


def each_alone(name: str) -> list[pluggy.HookCaller]:
    """One caller for each plugin that has this hook, in the order in which pluggy would call them."""
    owners = [each.plugin for each in reversed(getattr(manager().hook, name).get_hookimpls())]
    return [manager().subset_hook_caller(name, [other for other in owners if other is not owner]) for owner in owners]
