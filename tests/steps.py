"""Runs a repair with one more step."""

from contextlib import contextmanager

from transcript_hygiene.core.rule import Example, Rule
from transcript_hygiene.rules import pipeline

TRIAL = Rule("trial", "risky", "", "", "A trial.", (), Example("", ""))


@contextmanager
def with_step(step):
    pipeline.FINAL.append(step)
    try:
        yield
    finally:
        pipeline.FINAL.remove(step)
