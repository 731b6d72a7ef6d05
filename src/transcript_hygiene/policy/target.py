"""Who a request is for."""

from dataclasses import dataclass

from ..core.dialect import DIALECTS, wire_formats
from ..core.errors import TargetError


def canonical_api(name: object) -> str:
    lowered = str.lower(name) if isinstance(name, str) else ""
    return DIALECTS[lowered].name if lowered in DIALECTS else lowered


@dataclass(frozen=True, slots=True)
class Target:
    """A provider, a model and, optionally, the wire format. `reasoning` marks a custom model that needs its own."""

    provider: str
    model: str = ""
    api: str | None = None
    reasoning: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.provider, str) and isinstance(self.model, str)):
            raise TargetError("a target's provider and model are strings")
        for name in ("provider", "model"):  # an enum of model names prints as its member's name
            object.__setattr__(self, name, str.__str__(getattr(self, name)))
        if self.api is not None:
            api = canonical_api(self.api)
            if api not in DIALECTS or not DIALECTS[api].on_wire:
                raise TargetError(f"unknown api {self.api!r}; use one of {', '.join(wire_formats())}")
            object.__setattr__(self, "api", api)

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}" if self.model else self.provider

    @classmethod
    def of(cls, target: "str | Target") -> "Target":
        """Read `provider` or `provider/model`. LiteLLM's `converse/`, `invoke/` and `responses/` routes set the API."""
        if isinstance(target, Target):
            return target
        if not isinstance(target, str):
            raise TargetError('a target is "provider/model" or a Target')
        provider, _, model = target.strip().partition("/")
        route, _, rest = model.partition("/")
        api = {"converse": "bedrock", "invoke": "anthropic", "responses": "openai-responses"}.get(route)
        return cls(provider, rest, api) if api and rest else cls(provider, model)
