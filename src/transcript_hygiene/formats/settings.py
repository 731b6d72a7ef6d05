"""What a conversion carries besides the history."""

from typing import Final, NamedTuple

from ..core.model import Block
from ..core.values import Json, as_count, as_dict, as_text

NO_PARAMETERS: Final = {"type": "object", "properties": {}}


class Tool(NamedTuple):
    name: str
    description: str
    schema: Json


class Settings:
    def __init__(self, limit: object = None) -> None:
        self.system: list[Block] = []
        self.tools: list[Tool] = []
        self.choice = ""  # auto, none, required, or tool
        self.chosen = ""  # that tool's name
        self.limit = as_count(limit)
        self.left: list[str] = []  # paths of what cannot be carried
        self.passed: Json = {}  # settings that are in the target's format already

    def add_tool(self, spec: Json, schema: object, where: str, *known: str) -> None:
        self.tools.append(
            Tool(as_text(spec.get("name")), as_text(spec.get("description")), as_dict(schema) or dict(NO_PARAMETERS))
        )
        self.leave(spec, where, "name", "description", "type", *known)

    def leave(self, source: Json, where: str, *known: str) -> None:
        """Note the keys of `source` that are set and not among the `known`."""
        self.left += [
            f"{where}.{key}".lstrip(".")
            for key, value in source.items()
            if key not in known and (value or (value == 0 and value is not False))
        ]
