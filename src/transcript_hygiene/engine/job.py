"""One repair from end to end: read, run the rules, write."""

from typing import Any, Final

from ..core.changes import rule
from ..core.errors import TargetError
from ..core.model import SYSTEM, Block, Earlier, History, Origin, Text, Turn
from ..core.values import Json, is_blank
from ..formats import private
from ..formats.base import Format, Settings, read_provenance, report_annotations
from ..policy import Policy, Target
from ..rules import pipeline
from ..rules.calls import NAME_INVALID, valid_name
from ..rules.foreign import NOT_CARRIED

NO_MESSAGES: Final = rule(
    "no-messages",
    "refused",
    "The history is empty.",
    "Add a message.",
    r"at least one message is required",
    r"contents is not specified",
    r"'messages': empty array",
)
SERVER_HELD: Final = rule(
    "history-on-server",
    "refused",
    "The provider's server holds part of this history, so it cannot be converted.",
    "Pass the whole history.",
)
RETARGETED: Final = rule(
    "model-replaced", "tidy", "The body names another model than the target.", "It gets the target's."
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

    def read(self, messages: list[Any], start: int = 0) -> History:
        history = History(self.source, self.output, messages, self.tidy)
        history.bare = self.body is None
        history.origin = self.origin
        history.envelope = self.body or {}
        history.facts = self.source.facts(history.envelope)
        cleaning = self.may_have_private and self.source.on_wire
        if cleaning:
            private.clean_messages(history)
        self.source.read(history, start)
        for turn in history.turns if cleaning else []:
            read_provenance(turn, messages[turn.index])
        return history

    def run(self, messages: list[Any], size: int = 0, start: int = 0, earlier: Earlier | None = None) -> History:
        """Repair `messages[start:]`."""
        history = self.read(messages, start)
        history.size = size
        history.earlier = earlier or history.earlier
        if history.converting and history.facts.held:
            raise SERVER_HELD.unrepairable(history.facts.held)
        if not messages and not history.facts.held and self.output.on_wire:
            raise NO_MESSAGES.unrepairable(self.source.key)
        if history.converting:
            report_annotations(history, self.source)
            if self.body is not None:
                self._convert_settings(history, self.source.read_settings(self.body), start)
            history.facts = self.output.facts(history.envelope)
        self._retarget(history)
        private.clean_system_prompt(history, self.output.system_keys)
        history.take_stock()
        self.output.prepare(history, self.policy)
        history.sweep()
        pipeline.run(history, self.target, self.policy)
        self.output.finish(history, self.policy)
        history.sweep()
        return history

    def _convert_settings(self, history: History, settings: Settings, start: int) -> None:
        policy = self.policy
        if not policy.model and self.output.on_wire and self.output.key != "contents":
            raise TargetError(f"name the model, as in {self.target.provider}/MODEL: the request needs one")
        for n, tool in enumerate(settings.tools):
            if valid_name(tool.name, policy) != tool.name:
                settings.tools[n] = tool._replace(name=valid_name(tool.name, policy))
                history.note(NAME_INVALID, f"tools.{n}")
        settings.chosen = settings.chosen and valid_name(settings.chosen, policy)
        named = settings.choice != "tool" or settings.chosen in [tool.name for tool in settings.tools]
        if settings.choice and not (
            settings.tools and named and settings.choice in ("auto", "none", "required", "tool")
        ):
            settings.choice = settings.chosen = ""
            settings.left.append("tool_choice")
        history.envelope = {**self.output.write_settings(settings, policy), **settings.passed}
        for where in settings.left:
            history.note(NOT_CARRIED, where)
        system: list[Block] = [
            block for block in settings.system if isinstance(block, Text) and not is_blank(block.text)
        ]
        if system and not start:
            history.turns.insert(0, Turn(SYSTEM, system))

    def _retarget(self, history: History) -> None:
        key, model = self.output.model_key, self.target.model
        named = history.envelope.get(key)
        if model and isinstance(named, str) and named != model and not named.endswith(f"/{model}"):
            history.envelope = {**history.envelope, key: model}
            history.note(RETARGETED, key)

    def write(self, history: History, turns: list[Turn]) -> list[Any]:
        return self.output.write(history, self.policy, turns)

    def request(self, history: History, messages: list[Any]) -> Json:
        system = [block for turn in history.system for block in turn.blocks]
        envelope = self.output.with_system(history, system) if system else history.envelope
        return {**envelope, self.output.key: messages}
