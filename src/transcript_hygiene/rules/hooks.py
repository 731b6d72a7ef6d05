"""Runs the plugins that edit histories.

A plugin assigns to the fields of turns and blocks as it likes. So we note every field first, and afterwards undo
what differs and do it again through `History`. It is reported if, and only if, it changes what would be sent.
"""

from typing import Any, Final

from msgspec.structs import replace

from ..core.findings import ENVELOPE, Finding
from ..core.history import FIELDS, Cause, Field, History, can_set
from ..core.model import Call, Data, Node, Text, children_of
from ..core.rule import Example, rule
from ..core.values import clone
from ..policy import Policy, Target, plugins


def _shout(history: History) -> str:
    """With a plugin that puts all text in capitals."""
    for block in history.blocks():
        if isinstance(block, Text):
            block.text = block.text.upper()
    return "Put the text in capitals."


PLUGIN: Final = rule(
    "plugin",
    "risky",
    "A plugin changed the history.",
    "The change's message is the plugin's own.",
    example=Example(
        "anthropic/claude-opus-4-6",
        """
    - {"role": "user", "content": "Hi"}
    + {"role": "user", "content": "HI"}
    """,
        plugin=_shout,
    ),
)


def run_plugins(history: History, target: Target, policy: Policy) -> bool:
    """Returns whether a plugin took over the order of turns."""
    history.past.need_everything()
    for hook in plugins.each_alone("sanitize_history"):
        _run(hook, history, target, policy)
    for hook in plugins.each_alone("validate_turns"):
        if _run(hook, history, target, policy) is not None:
            return True
    return False


def _run(hook: Any, history: History, target: Target, policy: Policy) -> Any:
    sent = history.output.write(history, policy, history.turns)
    before = _Snapshot(history)
    answer = hook(history=history, target=target, policy=policy)
    sentence = answer[0] if isinstance(answer, list) and answer else answer
    cause = Finding(replace(PLUGIN, message=sentence) if sentence else PLUGIN, ENVELOPE, True, history.source.key)
    before.redo_edits(history, cause)
    if history.output.write(history, policy, history.turns) != sent:
        history.findings.append(cause)
    return answer


class _Snapshot:
    def __init__(self, history: History) -> None:
        self.fields: dict[Node, dict[Field, Any]] = {}
        self.children: dict[Node, list[Any]] = {}
        for node in [*history.turns, *history.blocks()]:
            self.fields[node] = {
                field: getattr(node, field) for field in FIELDS if hasattr(node, field) and can_set(node, field)
            }
            self.children[node] = list(children_of(node))
            # These are the caller's own objects, so the plugin gets copies.
            if isinstance(node, Call):
                node.arguments = clone(node.arguments)
            elif isinstance(node, Data):
                node.value = clone(node.value)

    def redo_edits(self, history: History, cause: Cause) -> None:
        for node in [*history.turns, *history.blocks()]:
            if children_of(node) != self.children.get(node):
                history.rewrite(cause, node)
            for field, old in self.fields.get(node, {}).items():
                new = getattr(node, field)
                setattr(node, field, old)
                if new != old:
                    history.set(cause, node, field, new)
        history.take_stock()
