"""Fails any step that changes a history other than through its edit methods."""

from contextlib import contextmanager
from functools import cache
from typing import get_args

from transcript_hygiene.core.history import Field
from transcript_hygiene.formats import FORMATS
from transcript_hygiene.rules import pipeline
from transcript_hygiene.rules.step import DECLARATIONS, declaration_of

STEP_LISTS = [pipeline.CONTENT, pipeline.ORDER, pipeline.FINAL]
STEP_LISTS += [steps for format in FORMATS.values() for steps in (format.first_steps, format.last_steps)]


def lists_of(history):
    holders = [*history.turns, *history.blocks()]
    return [
        list(history.turns),
        *[list(getattr(node, "blocks", None) or getattr(node, "content", [])) for node in holders],
    ]


@cache
def audited(run):
    name = run.__name__

    def checked(history, policy):
        lists, envelope, changes = lists_of(history), history.envelope, len(history.findings)
        nodes = [*history.turns, *history.blocks()]
        fields = [
            (node, field, getattr(node, field)) for node in nodes for field in get_args(Field) if hasattr(node, field)
        ]
        run(history, policy)
        assert lists_of(history) == lists, f"{name} changed a list of turns or blocks itself"
        assert history.envelope is envelope or len(history.findings) > changes, f"{name} set the envelope itself"
        for node, field, old in fields:
            # What a conversion only spells differently needs no mark.
            respelt = history.converting and field in ("arguments", "id", "name", "shares_message", "cache_ttl")
            unchanged = getattr(node, field) is old or getattr(node, field) == old
            assert unchanged or respelt or node._change is not None, f"{name} assigned to {field} itself"

    DECLARATIONS[checked] = declaration_of(run)
    return checked


@contextmanager
def auditing():
    originals = [list(steps) for steps in STEP_LISTS]
    try:
        for steps in STEP_LISTS:
            steps[:] = map(audited, steps)
        yield
    finally:
        for steps, original in zip(STEP_LISTS, originals, strict=True):
            steps[:] = original
