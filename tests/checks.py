"""Checks and set-ups that several test files use."""

import contextlib

from transcript_hygiene import plugins, repair


def assert_same_as_repair(session, target, request=None, policy=None):
    messages = session.messages()
    whole = repair(
        messages if request is None else {**request, "messages": messages}, target, source="openclaw", policy=policy
    )
    replayed = session.replay(target, request, policy=policy)
    assert replayed.request == whole.request
    assert replayed.changes == whole.changes


@contextlib.contextmanager
def plugged(**hooks):
    plugin = type("Plugin", (), {name: staticmethod(plugins.hookimpl(hook)) for name, hook in hooks.items()})()
    plugins.register(plugin)
    try:
        yield
    finally:
        plugins.unregister(plugin)
