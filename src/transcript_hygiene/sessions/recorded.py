"""What `Run.record` gives back."""

from dataclasses import dataclass
from typing import Any

from ..core.model import ASSISTANT
from ..core.values import Json, as_id, as_text, clone, is_blank, parse_json
from ..formats.openclaw.read_blocks import CALL_TYPES, content_blocks
from ..formats.replies import REFUSAL


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call for the application to run. `arguments` is a dict, or the model's own text if that is no JSON object."""

    id: str
    name: str
    arguments: Any


@dataclass(frozen=True, slots=True)
class Recorded:
    """A stored entry. `message` is its openclaw message; `stop` is empty if that is not the assistant's."""

    id: int
    text: str
    calls: list[ToolCall]
    stop: str
    message: Json

    @property
    def refused(self) -> bool:
        """The model declined, or a filter stopped it."""
        return self.message.get("errorType") == REFUSAL


def recorded(id: int, messages: list[Json], broke_off: bool) -> Recorded:
    """`broke_off` says that the messages are the facts of a failed reply."""
    replies = [each for each in messages if each.get("role") == ASSISTANT]
    last = (replies or messages)[-1]
    blocks = [block for each in replies or [last] for block in content_blocks(each.get("content"))]
    text = "".join(as_text(block.get("text")) for block in blocks if is_text(block))
    if not replies:
        return Recorded(id, text, [], "", clone(last))
    stop = as_text(last.get("stopReason"))
    may_be_cut = broke_off or stop == "length"  # or else bad JSON is the model's mistake, which a result can tell it
    answered = {call_id(each.get("toolCallId")) for each in messages if each.get("role") == "toolResult"}
    calls = [
        _call(block)
        for block in blocks
        if is_call(block) and stop not in ("error", "aborted") and not (may_be_cut and is_cut(block))
    ]
    calls = [call for call in calls if call.id not in answered]
    return Recorded(id, text, calls, stop or ("toolUse" if calls else "stop"), clone(last))


def is_text(block: Json) -> bool:
    """Also a refusal or cited text, where a format has a block of its own for it."""
    if block.get("type") != "native":
        return block.get("type") == "text"
    own = block.get("block")
    return isinstance(own, dict) and ("refusal" in own or "citationsContent" in own)


def is_call(block: Json) -> bool:
    return as_text(block.get("type")) in CALL_TYPES


def call_id(stored: object) -> str:
    """A Responses call is stored as `call_id|item_id`, and its result names the first."""
    return as_id(stored).partition("|")[0]


def is_cut(call: Json) -> bool:
    return "partialJson" in call and not isinstance(parse_json(as_text(call["partialJson"]) or "{}"), dict)


def _call(block: Json) -> ToolCall:
    arguments = block.get("input") if block.get("arguments") is None else block["arguments"]
    if isinstance(arguments, str) and not block.get("freeform"):
        parsed = {} if is_blank(arguments) else parse_json(arguments)
        arguments = parsed if isinstance(parsed, dict) else arguments
    return ToolCall(call_id(block.get("id")), as_text(block.get("name")), {} if arguments is None else clone(arguments))
