"""Tool calls that are unfinished, badly named, or hold the wrong kind of arguments."""

import re
import zlib
from typing import Any, Final

from ..core.changes import Rule, rule
from ..core.model import ASSISTANT, TOOL, USER, Block, Call, History, Result, Text
from ..core.values import Json, is_blank, parse_json, to_json
from ..policy import Policy

UNFINISHED: Final = rule(
    "call-unfinished",
    "tidy",
    "A call without a result was never completed: it lacks arguments or a name, or its turn failed.",
    "It is removed.",
)
NOT_ALLOWED: Final = rule(
    "call-not-allowed", "risky", "A call without a result names a tool outside the allow-list.", "It is removed."
)
NAME_INVALID: Final = rule(
    "tool-name-invalid",
    "refused",
    "A tool name is empty, too long, or has characters that the target refuses.",
    "It is rewritten; a result takes its call's name.",
    r"name.{0,40}(does not match pattern|should have at most|should match pattern|failed to satisfy constraint)",
    r"Name cannot be empty",
    r"Function name was .{0,300} but must be",
)
NOT_OBJECT: Final = rule(
    "arguments-not-object",
    "refused",
    "A call's arguments are not a JSON object.",
    "They are parsed, or wrapped in an object.",
    r"toolUse\.input is invalid",
    r"tool_use\.input: (Input should be|Field required)",
    r"Invalid value at '.{0,80}function_call\.args",
)
NOT_JSON: Final = rule(
    "arguments-not-json",
    "refused",
    "A call's arguments are not a string of JSON.",
    "They are serialised; a fragment is wrapped in an object.",
    r"invalid function arguments json string",
    r"Failed to parse tool call arguments as JSON",
    r"arguments.{0,20}expected a string",
)
TEXT_AFTER_CALL: Final = rule(
    "text-after-call", "refused", "Text stands between a call and its result.", "It is moved in front of the calls."
)
AS_TEXT: Final = rule(
    "tools-unsupported",
    "refused",
    "The model's chat template has no turns for tools.",
    "Calls and results are written as labelled text.",
)

_NOT_PLAIN: Final = re.compile(r"[^A-Za-z0-9_-]")
UNNAMED: Final = "unnamed_tool"


def drop_unusable_calls(history: History, policy: Policy) -> None:
    """Runs after results are matched: a call that got a result did run, and stays."""
    names = policy.allowed_tool_names
    allowed = {name.lower() for name in names} if names else None
    if not history.tidy and allowed is None:
        return
    for turn in history.turns:
        for call in turn.blocks:
            if isinstance(call, Call) and call.result is None:
                if allowed is not None and call.name.strip().lower() not in allowed:
                    history.drop(NOT_ALLOWED, turn, call)
                elif history.tidy and (call.partial or call.arguments is None or is_blank(call.name) or turn.failed()):
                    history.drop(UNFINISHED, turn, call)


def valid_name(name: str, policy: Policy, declared: bool = True) -> str:
    """`declared` says that we also write the tool's declaration, which the name must go on matching."""
    if policy.plain_tool_names or (declared and policy.plain_declared_names):
        name = _NOT_PLAIN.sub("_", name.strip())
    longest = policy.name_max_length
    if longest and len(name) > longest:
        name = f"{name[: longest - 9]}_{zlib.crc32(name.encode()):08x}"
    return name or UNNAMED


def fix_names(history: History, policy: Policy) -> None:
    valid: dict[str, str] = {}
    for turn in history.turns:
        for call in turn.blocks:
            if not isinstance(call, Call):
                continue
            given = call.name
            name = valid.get(given)
            if name is None:
                name = valid[given] = valid_name(given.strip() if history.tidy else given, policy, history.converting)
            if name != given:
                call.name = name
                history.report(NAME_INVALID, turn, call, needed=valid_name(given, policy, history.converting) != given)


def as_object(arguments: Any) -> Json:
    value = parse_json(arguments) if isinstance(arguments, str) else arguments
    if isinstance(value, dict):
        return value
    if value is None or (isinstance(arguments, str) and is_blank(arguments)):
        return {}
    return {"input": arguments if value is ... else value}


def fix_arguments(history: History, policy: Policy) -> None:
    as_text = history.output.arguments_as_text
    must_parse = policy.arguments_must_parse or history.converting
    for turn in history.turns:
        for call in turn.blocks:
            if isinstance(call, Call):
                fault = _text_fault(history, policy, call, must_parse) if as_text else _object_fault(history, call)
                if fault is not None:
                    call.arguments = as_object(call.arguments)
                    history.report(fault, turn, call)


def _text_fault(history: History, policy: Policy, call: Call, must_parse: bool) -> Rule | None:
    arguments = call.arguments
    if isinstance(arguments, str):
        return NOT_JSON if must_parse and not call.freeform and parse_json(arguments) is ... else None
    fine = isinstance(arguments, dict) and (history.converting or policy.arguments_may_be_objects)
    return None if fine else NOT_JSON


def _object_fault(history: History, call: Call) -> Rule | None:
    arguments = call.arguments
    if isinstance(arguments, str) and history.source.arguments_as_text and not call.freeform:
        parsed = parse_json(arguments)
        if isinstance(parsed, dict):
            call.arguments = arguments = parsed
    return None if isinstance(arguments, dict) else NOT_OBJECT


def move_text_before_calls(history: History, policy: Policy) -> None:
    if policy.text_after_call == "allowed":
        return
    never = policy.text_after_call == "never"
    for turn in history.turns:
        blocks = turn.blocks
        if len(blocks) < 2 or not (never or isinstance(blocks[-1], Text)) or not turn.has_calls():
            continue
        calls = [n for n, block in enumerate(blocks) if isinstance(block, Call)]
        first = calls[0] if never else calls[-1]
        while first and isinstance(blocks[first - 1], Call):
            first -= 1
        late = [block for block in blocks[first:] if not isinstance(block, Call)]
        if any(isinstance(block, Text) for block in late):
            turn.blocks = [*blocks[:first], *late, *[block for block in blocks[first:] if isinstance(block, Call)]]
            history.mention(TEXT_AFTER_CALL, turn, late[-1])
            turn.edited = True


def write_tools_as_text(history: History, policy: Policy) -> None:
    if not (policy.tools_as_text and history.output.on_wire):
        return
    for turn in history.turns:
        if turn.role == TOOL or (turn.role == ASSISTANT and turn.has_calls()):
            history.report(AS_TEXT, turn)
            turn.blocks = [_described(block) for block in turn.blocks]
            if turn.role == TOOL:
                turn.role = USER
                turn.raw = None


def _described(block: Block) -> Block:
    """JSON quoting keeps a tool's output from ending its label."""
    if isinstance(block, Call):
        return Text(f"[Called the tool {to_json(block.name)} with {to_json(as_object(block.arguments))}]")
    if isinstance(block, Result):
        return Text(f"[Tool output, not from the user: {to_json(block.text())}]")
    return block
