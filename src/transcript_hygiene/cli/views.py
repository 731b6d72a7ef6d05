"""How findings, rules and conversations are laid out."""

import json
from collections import defaultdict
from collections.abc import Iterator
from textwrap import indent

from ..core.changes import Change
from ..core.rule import Rule
from ..core.values import Json, as_dict, as_text, dicts
from ..engine.job import Job
from ..formats.openclaw.read import rendered
from ..formats.writing import joined_text
from ..sessions import display
from ..sources.source import Source, message_index
from .terminal import LEVEL_COLOURS, one_line, plural, safe, styled

_PLACES_SHOWN = 5


def _level(level: str) -> str:
    return styled(level, fg=LEVEL_COLOURS[level])


def findings(source: Source, changes: list[Change]) -> Iterator[str]:
    """Grouped by rule, the gravest first."""
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for change in changes:
        groups[change.level, change.rule, change.message].append(change.where)
    for (level, rule, message), places in sorted(groups.items()):
        yield f"  {_level(level)} {styled(rule, bold=True)} ({len(places)}): {one_line(message)}"
        yield from (f"      {one_line(source.place(where))}" for where in places[:_PLACES_SHOWN])
        if len(places) > _PLACES_SHOWN:
            yield f"      and {plural(len(places) - _PLACES_SHOWN, 'other place')}"


def rule_text(rule: Rule) -> str:
    example = rule.example
    terms = [f"{name}={value!r}" for name, value in example.options.items()]
    terms += [f"the policy's {name}={value!r}" for name, value in example.policy.items()]
    lines = [
        f"{styled(rule.id, bold=True)} ({_level(rule.level)})",
        f"  Cause: {rule.fault}",
        f"  Cure:  {rule.cure}",
        f"  Example, for {example.target}" + (f" with {' and '.join(terms)}" if terms else ""),
        *([f"  {example.plugin.__doc__}"] if example.plugin else []),
        "  Before:",
        indent(example.before, "    "),
        "  After:",
        indent(example.after or "UnrepairableError", "    "),
    ]
    return "\n".join(lines)


def as_openclaw(job: Job, messages: list[Json]) -> list[tuple[int, Json]]:
    """Each message in the one shape that we print, with its position in the input. Nothing is repaired."""
    history = job.read(messages)
    if not history.converting:
        return list(enumerate(messages))
    text = joined_text([block for block, _ in job.source.settings.read(job.body or {}).system])
    first = [(-1, {"role": "system", "content": text})] if text else []
    return first + [(turn.index, message) for turn in history.turns for message in job.write(history, [turn])]


def conversation(source: Source, messages: list[tuple[int, Json]], changes: list[Change]) -> Iterator[str]:
    pending = sorted(changes, key=lambda change: message_index(change.where), reverse=True)
    for n, (index, message) in enumerate(messages):
        yield from _marks(pending, index)
        shown = display.shown(message, index in source.legacy)
        if shown is not None:
            yield ""
            yield styled(one_line(_heading(index, shown)), bold=True)
            # Behind a bar, so that no text can pass for a heading or a mark.
            yield from (f"  | {line}" for text in _body(shown) for line in safe(text).split("\n"))
        if n == len(messages) - 1:
            yield from _marks(pending, None)


def _marks(pending: list[Change], before: int | None) -> Iterator[str]:
    while pending and (before is None or message_index(pending[-1].where) < before):
        change = pending.pop()
        yield f"  ! {_level(change.level)} {change.rule} at {one_line(change.where)}: {one_line(change.message)}"


def _heading(index: int, message: Json) -> str:
    role = as_text(message.get("role"))
    sender = as_dict(message.get("provenance"))
    notes = [as_text(message.get("model")), as_text(message.get("toolName")), "error" if message.get("isError") else ""]
    if message.get("stopReason") in ("error", "aborted", "length"):
        notes.append(message["stopReason"])
    if sender.get("kind") == "inter_session":
        notes.append(f"from session {as_text(sender.get('sourceSessionKey'))}".strip())
    details = ", ".join(filter(None, notes))
    return (
        (f"[{index}] " if index >= 0 else "")
        + {"toolResult": "result"}.get(role, role)
        + (f" ({details})" if details else "")
    )


def _body(message: Json) -> Iterator[str]:
    content = message.get("content")
    if isinstance(content, str):
        yield content
    elif message.get("role") in ("compactionSummary", "branchSummary", "bashExecution"):
        yield as_text(message.get("summary")) or rendered(message)
    for block in dicts(content):
        kind = as_text(block.get("type"))
        if "name" in block and ("arguments" in block or "input" in block):
            arguments = json.dumps(block.get("arguments", block.get("input")), ensure_ascii=False)
            yield f"call {as_text(block['name'])} {arguments}"
        elif kind == "thinking":
            yield f"(thinking) {as_text(block.get('thinking'))}"
        elif kind == "text" or block.get("text"):
            yield as_text(block.get("text"))
        else:
            size = f"{block['bytes']} bytes" if block.get("omitted") else ""
            facts = [as_text(block.get(key)) for key in ("kind", "format", "mimeType", "name", "url")]
            yield f"({' '.join(filter(None, [kind, *facts, size]))})"


def diagnosis(report: Json) -> Iterator[str]:
    counts = f"{plural(report['entries'], 'entry')}, {plural(report['messages'], 'active message')}"
    problems = plural(len(report["problems"]), "problem") if report["problems"] else "healthy"
    yield one_line(f"{report['file']}: version {report['version']}, {counts}; {problems}")
    for problem in report["problems"]:
        yield f"  line {problem['line']}: {styled(problem['kind'], fg='yellow')}: {problem['message']}"
    if "session" in report:
        yield one_line(f"  imported as {report['session']}: {plural(report['added'], 'new entry')}")
