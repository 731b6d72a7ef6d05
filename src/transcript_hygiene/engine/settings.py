"""Makes the rest of the output request from the rest of the input."""

from typing import Final

from ..core.errors import TargetError
from ..core.history import History
from ..core.model import SYSTEM, Block, Text, Turn
from ..core.rule import Example, rule
from ..core.values import Json, as_text, is_blank
from ..formats.format import Format
from ..formats.settings import Settings
from ..policy import Policy, Target
from ..rules.calls import NAME_INVALID, valid_name
from ..rules.foreign import NOT_CARRIED

RETARGETED: Final = rule(
    "model-replaced",
    "tidy",
    "The body names another model than the target.",
    "It gets the target's.",
    example=Example(
        "anthropic/claude-opus-4-6",
        """
    - {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "Hi"}]}
    + {"model": "claude-opus-4-6", "messages": [{"role": "user", "content": "Hi"}]}
    """,
    ),
)


def read(history: History, source: Format) -> None:
    """Before the history is read."""
    history.settings = source.facts(history.envelope)
    history.on_server = history.settings.on_server


def carry(history: History, source: Format, output: Format, target: Target, policy: Policy) -> None:
    """After the history is read, and before the rules run."""
    if history.converting:
        if not history.bare:
            _convert(history, source.read_settings(history.envelope), output, target, policy)
        history.settings = output.facts(history.envelope)
        history.on_server = history.settings.on_server
    _retarget(history, output, target)


def replay_terms(body: Json | None, output: Format, policy: Policy) -> object:
    """All of a replay's request that bears on its history. While this is equal, sealed messages stay valid."""
    prompts = [as_text(body.get(key)) for key in ("systemPrompt", "system")] if body else []
    return body is None, prompts, output.facts(body or {})


def _convert(history: History, settings: Settings, output: Format, target: Target, policy: Policy) -> None:
    if not policy.model and output.names_model:
        raise TargetError(f"name the model, as in {target.provider}/MODEL: the request needs one")
    for n, tool in enumerate(settings.tools):
        if valid_name(tool.name, policy) != tool.name:
            settings.tools[n] = tool._replace(name=valid_name(tool.name, policy))
            history.omit(NAME_INVALID, f"tools.{n}")
    settings.chosen = settings.chosen and valid_name(settings.chosen, policy)
    named = settings.choice != "tool" or settings.chosen in [tool.name for tool in settings.tools]
    if settings.choice and not (settings.tools and named and settings.choice in ("auto", "none", "required", "tool")):
        settings.choice = settings.chosen = ""
        settings.left.append("tool_choice")
    history.envelope = {**output.write_settings(settings, policy), **settings.passed}
    for where in settings.left:
        history.omit(NOT_CARRIED, where)
    system: list[Block] = [block for block in settings.system if isinstance(block, Text) and not is_blank(block.text)]
    if system and not history.past.start:
        history.turns.insert(0, Turn(SYSTEM, system))


def _retarget(history: History, output: Format, target: Target) -> None:
    key, model = output.model_key, target.model
    named = history.envelope.get(key)
    if model and isinstance(named, str) and named != model and not named.endswith(f"/{model}"):
        history.set_request(RETARGETED, key, {**history.envelope, key: model})
