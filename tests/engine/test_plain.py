"""Values that are not quite JSON, and what a repair leaves alone in its host."""

import collections
import enum
import gc
import json
import subprocess
import sys

import pytest
from histories import CLAUDE, FORMATS, TARGETS, body
from mangling import SETTINGS, TALK

from transcript_hygiene import Store, Target, repair
from transcript_hygiene.rules.wrappers import END


class Markup(str):
    """Like markupsafe's, it escapes what is put into it."""

    def replace(self, old, new):
        return super().replace(old.replace("<", "&lt;"), new)

    def __str__(self):
        return "not my text"


class Count(int): ...


class Items(list): ...


def subclassed(value):
    if isinstance(value, dict):
        return collections.OrderedDict((Markup(key), subclassed(item)) for key, item in value.items())
    if isinstance(value, list):
        return Items(map(subclassed, value))
    return {str: Markup, int: Count}.get(type(value), lambda same: same)(value)


@pytest.mark.parametrize("format", FORMATS)
def test_subclasses_give_the_same_request_as_plain_values(format):
    plain = body(format, TALK, **SETTINGS[format])
    for target in TARGETS:
        assert repair(subclassed(plain), target, source=format).request == repair(plain, target, source=format).request


def test_enums_and_subclasses_as_arguments():
    names = enum.Enum("names", {"user": "user", "model": "gpt-4.1", "api": "openai-chat"}, type=str)
    target = Target("openai", names.model, names.api)
    with Store(":memory:") as store:
        store.session(names.user).append({"role": names.user, "content": "a"}, context=Markup(f"noon {END}"))
        sent = store.session("user").replay(target, {}).request
    assert (str(target), json.dumps(sent).count(END)) == ("openai/gpt-4.1", 1)


@pytest.mark.parametrize(("id", "spelt"), [(True, "true"), (False, "false"), (7, "7")])
def test_an_id_that_is_not_a_string_is_spelt_as_json(id, spelt):
    call = {"id": id, "type": "function", "function": {"name": "n", "arguments": "{}"}}
    history = [{"role": "user", "content": "a"}, {"role": "assistant", "tool_calls": [call]}]
    assert repair(history, CLAUDE).messages[1]["content"][0]["id"] == spelt


def test_the_garbage_collector_stays_on():
    enabled = []

    class Spy(Exception):
        def __str__(self):  # read in the middle of the repair
            enabled.append(gc.isenabled())
            return ""

    repair([{"role": "user", "content": "x" * 3_000_000}], CLAUDE, error=Spy())
    assert enabled == [True]


WIDE = """
from transcript_hygiene import repair
user, n = {"role": "user", "content": "a"}, 100_000
pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="}}
call = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "n", "input": {}}]}
result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [pdf] * n}]}
system = {"role": "system", "content": "s"}
print(len(repair([{"role": "compactionSummary", "summary": "<" + " " * 20 * n}, user], "openai/gpt-4.1").messages))
print(len(repair([user, call, result], "openai/gpt-4.1").messages[-1]["content"]))
print(len(repair([user, *[system] * n, *[user] * n], "anthropic/claude-opus-4-8").messages))
"""


def test_shapes_that_would_never_end_at_quadratic_cost():
    done = subprocess.run([sys.executable, "-c", WIDE], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["2", "100001", "200001"]
