"""One repair from end to end: read, run the rules, write."""

from typing import Any, Final

from ..core.errors import TargetError
from ..core.history import History
from ..core.model import SYSTEM, Block, Origin, Text, Turn
from ..core.past import Past
from ..core.rule import Example, refusal, rule
from ..core.values import Json, is_blank
from ..formats import private
from ..formats.format import Format
from ..formats.reading import read_provenance, rewrite_omitted, split_misplaced
from ..formats.settings import Settings
from ..policy import Policy, Target
from ..rules import pipeline
from ..rules.calls import NAME_INVALID, valid_name
from ..rules.foreign import NOT_CARRIED

NO_MESSAGES: Final = rule(
    "no-messages",
    "refused",
    "The history is empty.",
    "Add a message.",
    refusal(r"at least one message is required", r"contents is not specified", r"'messages': empty array"),
    example=Example(
        "anthropic/claude-opus-4-6",
        """
    - {"messages": []}
    """,
    ),
)
SERVER_HELD: Final = rule(
    "history-on-server",
    "refused",
    "The provider's server holds part of this history, so it cannot be converted.",
    "Pass the whole history.",
    example=Example(
        "anthropic/claude-opus-4-6",
        """
    - {"previous_response_id": "resp_1", "input": "And then?"}
    """,
    ),
)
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


class Job:
    """The fixed terms of a repair. `body` is None for a bare list."""

    def __init__(
        self,
        source: Format,
        output: Format,
        target: Target,
        policy: Policy,
        body: Json | None,
        tidy: bool,
        origin: Origin | None = None,
    ) -> None:
        self.source = source
        self.output = output
        self.target = target
        self.policy = policy
        self.body = body
        self.tidy = tidy
        self.origin = origin
        self.may_have_private = True

    def read(self, messages: list[Any], past: Past | None = None) -> History:
        """The turns of all messages that are not sealed."""
        history = History(self.source, self.output, messages, self.tidy)
        history.past = past or history.past
        history.bare = self.body is None
        history.origin = self.origin
        history.envelope = self.body or {}
        history.facts = self.source.facts(history.envelope)
        cleaning = self.may_have_private and self.source.on_wire
        if cleaning:
            private.clean_messages(history, self.source)
        reported = len(history.findings)
        self.source.read(history, history.past.start)
        rewrite_omitted(history, history.findings[reported:])
        split_misplaced(history)
        for turn in history.turns if cleaning else []:
            read_provenance(turn, messages[turn.index])
        return history

    def run(self, messages: list[Any], size: int = 0, past: Past | None = None) -> History:
        history = self.read(messages, past)
        history.size = size
        if history.converting and history.facts.on_server:
            raise SERVER_HELD.unrepairable(history.facts.on_server)
        if not messages and not history.facts.on_server and history.on_wire:
            raise NO_MESSAGES.unrepairable(self.source.key)
        if history.converting:
            self._report_annotations(history)
            if self.body is not None:
                self._convert_settings(history, self.source.read_settings(self.body))
            history.facts = self.output.facts(history.envelope)
        self._retarget(history)
        if self.may_have_private:
            private.clean_system_prompt(history, self.output.system_keys)
        pipeline.run(history, self.target, self.policy, self.output.first_steps, self.output.last_steps)
        return history

    def _report_annotations(self, history: History) -> None:
        """Cache markers, citations and the like stay behind when converting."""
        keys = self.source.annotations
        for turn in history.turns if keys and history.on_wire else []:
            for block in turn.blocks:
                raw = block.raw
                if block.cache_point is not None:
                    history.omit(NOT_CARRIED, history.where(block), block.index)
                elif isinstance(raw, dict):
                    for key in keys:
                        if raw.get(key):
                            history.omit(NOT_CARRIED, f"{history.where(block)}.{key}", block.index)

    def _convert_settings(self, history: History, settings: Settings) -> None:
        policy = self.policy
        if not policy.model and self.output.names_model:
            raise TargetError(f"name the model, as in {self.target.provider}/MODEL: the request needs one")
        for n, tool in enumerate(settings.tools):
            if valid_name(tool.name, policy) != tool.name:
                settings.tools[n] = tool._replace(name=valid_name(tool.name, policy))
                history.omit(NAME_INVALID, f"tools.{n}")
        settings.chosen = settings.chosen and valid_name(settings.chosen, policy)
        named = settings.choice != "tool" or settings.chosen in [tool.name for tool in settings.tools]
        if settings.choice and not (
            settings.tools and named and settings.choice in ("auto", "none", "required", "tool")
        ):
            settings.choice = settings.chosen = ""
            settings.left.append("tool_choice")
        history.envelope = {**self.output.write_settings(settings, policy), **settings.passed}
        for where in settings.left:
            history.omit(NOT_CARRIED, where)
        system: list[Block] = [
            block for block in settings.system if isinstance(block, Text) and not is_blank(block.text)
        ]
        if system and not history.past.start:
            history.turns.insert(0, Turn(SYSTEM, system))

    def _retarget(self, history: History) -> None:
        key, model = self.output.model_key, self.target.model
        named = history.envelope.get(key)
        if model and isinstance(named, str) and named != model and not named.endswith(f"/{model}"):
            history.set_request(RETARGETED, key, {**history.envelope, key: model})

    def write(self, history: History, turns: list[Turn]) -> list[Any]:
        return self.output.write(history, self.policy, turns)

    def request(self, history: History, messages: list[Any]) -> Json:
        system = [block for turn in history.system for block in turn.blocks]
        envelope = self.output.with_system(history, system) if system and self.output.with_system else history.envelope
        return {**envelope, self.output.key: messages}
