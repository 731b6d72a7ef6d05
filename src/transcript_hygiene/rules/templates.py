"""What self-hosted models' chat templates demand."""

from typing import Final

from ..core.history import History
from ..core.model import ASSISTANT, TOOL, USER, Call, Result, Text
from ..core.rule import Example, lesson, rule
from ..core.values import as_object, to_json
from ..policy import Policy
from .stand_ins import has_failed
from .step import TURN, step

AS_TEXT: Final = rule(
    "tools-unsupported",
    "refused",
    "The model's chat template has no turns for tools.",
    "Calls and results are written as labelled text.",
    example=Example(
        "vllm/google/gemma-3-12b-it",
        r"""
      {"role": "user", "content": "Time?"}
    - {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "clock", "arguments": "{}"}}]}
    - {"role": "tool", "tool_call_id": "a", "content": "9:15"}
    + {"role": "assistant", "content": "[Called the tool \"clock\" with {}]"}
    + {"role": "user", "content": "[Tool output, not from the user: \"9:15\"]"}
    """,
    ),
)

# A template names one fault at a time and there is one resend, so its usual demands are met all at once.
TEMPLATE_DEMANDS: Final = lesson(
    "chat-template",
    alternation="strict",
    first_turn="user",
    refuses_user_after_tool=True,
    system_position="first",
    arguments_must_parse=True,
    arguments_may_be_objects=False,
    refuses_empty_messages=True,
)


def tools_go_as_text(history: History, policy: Policy) -> bool:
    return history.on_wire and (policy.tools_as_text or not history.output.has_tools)


@step(TURN)
def write_tools_as_text(history: History, policy: Policy) -> None:
    if not tools_go_as_text(history, policy):
        return
    for turn in history.turns:
        if turn.role == TOOL or (turn.role == ASSISTANT and turn.has_calls()):
            change = history.rewrite(AS_TEXT, turn)
            for block in turn.blocks:
                if isinstance(block, (Call, Result)):
                    history.replace(change, block, Text(_described(block)))
            if turn.role == TOOL:
                history.set(change, turn, "role", USER)
                history.set(change, turn, "raw", None)


def _described(block: Call | Result) -> str:
    """JSON quoting keeps a tool's output from ending its label."""
    if isinstance(block, Call):
        return f"[Called the tool {to_json(block.name)} with {to_json(as_object(block.arguments))}]"
    return (
        f"[{'Error from a tool' if has_failed(block) else 'Tool output'}, not from the user: {to_json(block.text())}]"
    )
