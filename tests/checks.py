"""Checks and set-ups that several test files use."""

import contextlib
import copy

from transcript_hygiene import plugins, repair
from transcript_hygiene.sessions.cache import Caches


def assert_same_as_repair(session, target, request=None, policy=None, tidy=True):
    """A warm replay equals a repair of the whole history: of its messages if they are all openclaw's."""
    if all(entry.format.startswith("openclaw") for entry in session.entries() if entry.format) and tidy:
        messages = session.messages()
        history = messages if request is None else {**request, "messages": messages}
        whole = repair(history, target, source="openclaw", policy=policy)
    else:
        cold = copy.copy(session)
        cold._caches = Caches()
        whole = cold.replay(target, request, policy=policy, tidy=tidy)
    replayed = session.replay(target, request, policy=policy, tidy=tidy)
    assert replayed.request == whole.request
    assert replayed.changes == whole.changes
    return replayed


@contextlib.contextmanager
def plugged(**hooks):
    plugin = type("Plugin", (), {name: staticmethod(plugins.hookimpl(hook)) for name, hook in hooks.items()})()
    plugins.register(plugin)
    try:
        yield
    finally:
        plugins.unregister(plugin)
