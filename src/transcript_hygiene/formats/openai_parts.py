"""What Chat Completions and Responses have in common."""

from ..core.model import Block, Call, Text
from ..core.values import Json, as_dict, as_text, dicts, present, to_json
from ..policy import Policy
from .settings import Settings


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


def read_tools(settings: Settings, body: Json) -> None:
    """Chat nests a function's fields under `function`; Responses does not."""
    for n, tool in enumerate(dicts(body.get("tools"))):
        spec = as_dict(tool.get("function"))
        if spec or tool.get("type") == "function":
            settings.add_tool(
                spec or tool,
                (spec or tool).get("parameters"),
                f"tools.{n}.function" if spec else f"tools.{n}",
                "parameters",
            )
        else:
            settings.left.append(f"tools.{n}")
    choice = body.get("tool_choice")
    named = as_dict(choice)
    if named.get("type") == "function":
        settings.choice, settings.chosen = "tool", as_text((as_dict(named.get("function")) or named).get("name"))
    elif named:
        settings.left.append("tool_choice")
    else:
        settings.choice = as_text(choice).replace("any", "required")


def write_tools(settings: Settings, nested: bool) -> Json:
    def function(spec: Json) -> Json:
        return {"type": "function", "function": spec} if nested else {"type": "function", **spec}

    # Responses is strict unless told otherwise, and most schemas from elsewhere would be refused.
    lax: Json = {} if nested else {"strict": False}
    tools = [
        function(present({"name": t.name, "description": t.description, "parameters": t.schema, **lax}))
        for t in settings.tools
    ]
    return present(
        {
            "tools": tools or None,
            "tool_choice": function({"name": settings.chosen}) if settings.chosen else settings.choice,
        }
    )


def tool_names(body: Json) -> frozenset[str]:
    return frozenset(
        [as_text((as_dict(tool.get("function")) or tool).get("name")) for tool in dicts(body.get("tools"))]
    )
