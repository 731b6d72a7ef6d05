"""Blocks that only one format understands, and calls of the provider's built-in tools."""

from typing import Final

from ..core.history import History
from ..core.model import TOOL, USER, Block, Opaque, Result, Text
from ..core.rule import Example, refusal, rule
from ..policy import Policy
from .step import EVERYTHING, TURN, step

NOT_CARRIED: Final = rule(
    "not-carried",
    "refused",
    "The target's format has no place for this block, field or setting.",
    "It is left out; any text that it shows is kept.",
    example=Example(
        "openai/gpt-4.1",
        """
    - {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]}
    + {"role": "user", "content": "Hi"}
    """,
        options={"source": "anthropic"},
    ),
)
SERVER_CALL_UNANSWERED: Final = rule(
    "server-call-unanswered",
    "refused",
    "A call of a built-in tool has no result, and the conversation has moved on.",
    "The call is removed.",
    refusal(r"was found without a corresponding `\w+_tool_result` block", r"server_tool_use\.id: String should match"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": "Hi"}
    - {"role": "assistant", "content": [
    -   {"type": "text", "text": "Let me see."},
    -   {"type": "server_tool_use", "id": "s", "name": "web_search"}
    - ]}
    + {"role": "assistant", "content": [{"type": "text", "text": "Let me see."}]}
      {"role": "user", "content": "Thanks"}
    """,
    ),
)
SERVER_RESULT_ORPHAN: Final = rule(
    "server-result-orphan",
    "refused",
    "The result of a built-in tool has no call.",
    "It is removed.",
    refusal(r"unexpected `tool_use_id` found in `\w+_tool_result`"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
      {"role": "user", "content": "Hi"}
    - {"role": "assistant", "content": [
    -   {"type": "web_search_tool_result", "tool_use_id": "s"},
    -   {"type": "text", "text": "Hello"}
    - ]}
    + {"role": "assistant", "content": [{"type": "text", "text": "Hello"}]}
      {"role": "user", "content": "Thanks"}
    """,
    ),
)


@step(TURN)
def drop_foreign_blocks(history: History, policy: Policy) -> None:
    if history.has_opaque and history.converting and history.on_wire:
        for turn in history.turns:
            _drop_foreign(history, turn.blocks, turn.role != TOOL)


def _drop_foreign(history: History, blocks: list[Block], takes_text: bool) -> None:
    for block in blocks:
        if isinstance(block, Result):
            _drop_foreign(history, block.content, True)
        elif isinstance(block, Opaque) and block.format != history.output.name:
            if block.text and takes_text:
                history.replace(NOT_CARRIED, block, Text(block.text))
            else:
                history.drop(NOT_CARRIED, block)


@step(EVERYTHING, uses_past=True, after=[drop_foreign_blocks])
def pair_server_calls(history: History, policy: Policy) -> None:
    if not history.has_opaque:
        return
    waiting: dict[str, tuple[int, Opaque]] = {}
    superseded: list[tuple[int, Opaque]] = []  # unanswered when a later call took their id
    called: set[str] = set()
    last_prompt = -1
    unseen = history.bare and not history.converting  # the server may hold the first call
    for n, turn in enumerate(history.turns):
        if turn.role == USER:
            last_prompt = n
        for block in turn.blocks:
            if not isinstance(block, Opaque):
                continue
            if block.opens:
                called.add(block.opens)
                superseded += [waiting[block.opens]] if block.opens in waiting else []
                waiting[block.opens] = (n, block)
            elif block.closes in called:
                waiting.pop(block.closes, None)
            elif block.closes and not history.on_server and not (unseen and turn.role == TOOL and not called):
                history.past.look_back()
                history.drop(SERVER_RESULT_ORPHAN, block)
    for n, call in [*superseded, *waiting.values()]:
        if n < last_prompt:
            history.drop(SERVER_CALL_UNANSWERED, call)
        else:
            history.past.keep_open(history.turns[n].index)
