"""Removes each step and each setting of the policy table in turn, and lists any whose loss no test notices.

    python scripts/mutate.py [steps] [settings]

Each removal runs pytest in a forked process, so this needs a POSIX system. It exits 1 if any removal survives.
"""

import os
import sys
from functools import partial
from pathlib import Path

import pytest

from transcript_hygiene.formats import FORMATS
from transcript_hygiene.policy import resolve
from transcript_hygiene.policy.table import TABLE
from transcript_hygiene.rules import pipeline

TESTS = Path(__file__).parents[1] / "tests"
# The likeliest first. Not test_docs.py: the generated pages would give any changed setting away.
ROUNDS = [
    ["policy/test_settings_table.py"],
    ["policy/test_table.py"],
    ["rules/test_examples.py"],
    ["rules", "formats", "policy", "engine", "test_promises.py"],
]


def steps():
    lists = {"CONTENT": pipeline.CONTENT, "ORDER": pipeline.ORDER, "FINAL": pipeline.FINAL}
    for name, format in FORMATS.items():
        lists |= {f"{name} first": format.first_steps, f"{name} last": format.last_steps}
    for name, listed in lists.items():
        for n, step in enumerate(listed):
            yield f"step {step.__name__} ({name}, {n})", partial(listed.pop, n)


def settings():
    for n, row in enumerate(TABLE):
        for field in row.fields:
            yield f"setting {field} (row {n}, {row.title})", partial(row.fields.pop, field)


def tests_pass(mutate, paths):
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        mutate()
        resolve._build.cache_clear()
        # Not the check of the order, which fails for any step that others name, whether or not it does anything.
        options = ["-x", "-q", "--tb=no", "-p", "no:cacheprovider", "-k", "not wrong_order"]
        os._exit(pytest.main([*options, *[str(TESTS / path) for path in paths]]))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"pytest could not run: exit code {code}")
    return code == pytest.ExitCode.OK


def survives(mutate):
    return all(tests_pass(mutate, paths) for paths in ROUNDS)


def main():
    kinds = {"steps": steps, "settings": settings}
    mutations = [mutation for kind in sys.argv[1:] or kinds for mutation in kinds[kind]()]
    if not survives(lambda: None):
        sys.exit("the tests fail as they are")
    survivors = 0
    for name, mutate in mutations:
        if survives(mutate):
            survivors += 1
            print(f"survived: {name}", flush=True)
    print(f"{survivors} of {len(mutations)} removals survived")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
