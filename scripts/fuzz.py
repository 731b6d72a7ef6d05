"""Fuzzes our readers and text strippers with atheris.

python scripts/fuzz.py requests|files|text [-max_total_time=600]
"""

import contextlib
import copy
import json
import sys
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
with atheris.instrument_imports(include=["transcript_hygiene"]):
    from transcript_hygiene import HygieneError, repair
    from transcript_hygiene.rules import provenance, wrappers
    from transcript_hygiene.sessions import display
    from transcript_hygiene.sources import json_text, openclaw_log

from histories import FORMATS, TARGETS, body
from mangling import LOG, SETTINGS, TALK, WORDS, containers

LEAVES = [*WORDS, None, True, 0, -1, 1.5, float("nan"), "", " ", "\ud800", "{}", "a|b"]
PIECES = [wrappers.BEGIN, wrappers.END, wrappers.METADATA_TAG, provenance.TAG, " isUser=true", "```", "```json"]
PIECES += ["NO_REPLY", "<think>", "</think>", "Context:", "[Mon 2026-03-02 09:15]", "\n", "\n", "\n", "\r", " ", "a"]


def pick(data, options):
    return options[data.ConsumeIntInRange(0, len(options) - 1)]


def value(data, depth=0):
    kind, count = data.ConsumeIntInRange(0, 2) if depth < 3 else 0, data.ConsumeIntInRange(0, 3)
    if kind == 1:
        return [value(data, depth + 1) for _ in range(count)]
    return {pick(data, WORDS): value(data, depth + 1) for _ in range(count)} if kind else pick(data, LEAVES)


def mangled(data, original):
    changed = copy.deepcopy(original)
    for _ in range(data.ConsumeIntInRange(0, 5)):
        holder = pick(data, list(containers(changed)))
        if isinstance(holder, list):
            at = data.ConsumeIntInRange(0, len(holder))
            holder[at : at + data.ConsumeBool()] = [value(data)]
        else:
            holder[pick(data, [*holder, pick(data, WORDS)])] = value(data)
    return changed


def requests(data):
    format, target, tidy = pick(data, FORMATS), pick(data, TARGETS), data.ConsumeBool()
    options = {"source": pick(data, [format, None]), "to": pick(data, [None, format, "openclaw"]), "tidy": tidy}
    with contextlib.suppress(HygieneError):
        repair(mangled(data, body(format, TALK, **SETTINGS[format])), target, **options)


def files(data):
    saved = "\n".join(map(json.dumps, mangled(data, LOG))).encode(pick(data, ["utf-8", "utf-8-sig", "utf-16"]))
    at = data.ConsumeIntInRange(0, len(saved))
    saved = saved[:at] + data.ConsumeBytes(data.ConsumeIntInRange(0, 40)) + saved[at:] * data.ConsumeBool()
    with contextlib.suppress(HygieneError):
        [display.shown(message, True) for _, message in openclaw_log.parse_log(saved, "log").context()]
    with contextlib.suppress(HygieneError):
        repair(json_text.from_text(saved, "file").history, TARGETS[0])


def text(data):
    given = ""
    while data.remaining_bytes():
        given += pick(data, PIECES) if data.ConsumeIntInRange(0, 9) else data.ConsumeUnicodeNoSurrogates(3)
    assert set(wrappers.strip_internal(given).split()) <= set(given.split())
    assert wrappers.BEGIN not in wrappers.escape_delimiters(given)
    wrappers.is_silent(given)
    display.shown({"role": "user", "content": given}, True)
    routed = [{"role": "user", "content": given, "provenance": {"kind": "inter_session", "sourceTool": given}}]
    once = repair(routed, TARGETS[2], to="openclaw").messages
    assert repair(once, TARGETS[2], to="openclaw").messages == once
    lines = repair(routed, TARGETS[2]).messages[0]["content"][0]["text"].split("\n")
    assert [n for n, line in enumerate(lines) if line.startswith(provenance.TAG)] == [0]


if __name__ == "__main__":
    fuzzed = {"requests": requests, "files": files, "text": text}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, lambda raw: fuzzed(atheris.FuzzedDataProvider(raw)))
    atheris.Fuzz()
