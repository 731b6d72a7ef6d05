"""What Chat Completions and Responses have in common."""

from ..core.model import Block, Call, Text
from ..core.values import Json, to_json
from ..policy import Policy


def arguments_text(call: Call) -> str:
    arguments = call.arguments
    return arguments if isinstance(arguments, str) else to_json(arguments)


def system_role(source: Json, policy: Policy) -> str:
    return policy.system_role or ("developer" if source.get("role") == "developer" else "system")


def only_text(blocks: list[Block]) -> bool:
    for block in blocks:
        if not isinstance(block, Text):
            return False
    return True
