"""What a format provides, and the parts that all formats share."""

from collections.abc import Iterator
from typing import Any, Final, NamedTuple

from ..core.changes import rule
from ..core.errors import InputError
from ..core.model import ASSISTANT, ROUTED, SYSTEM, USER, Block, Dialect, Facts, History, Media, Text, Turn
from ..core.values import Json, as_count, as_dict, as_text, to_base64, to_json
from ..policy import Policy
from ..rules.foreign import NOT_CARRIED

MALFORMED: Final = rule(
    "message-malformed",
    "refused",
    "An entry is null, or a value has the wrong JSON type for its place.",
    "It is removed or given the right type.",
    r"expected a string, got null",
    r"content or tool_calls must be set",
    r"tool_calls'?: empty array",
    r"required oneof field 'data' must have one initialized field",
    r"Invalid value at '.{0,80}function_response\.response",
    r"reasoningText\.text.{0,60}must not be null",
)
ROLE_INVALID: Final = rule(
    "role-invalid",
    "refused",
    "The target does not know this role.",
    "It gets the nearest one.",
    r"Please use a valid role",
    r"System messages are not allowed",
    r"Unexpected role .{0,2}developer|unknown variant `developer`",
)
WRONG_ROLE: Final = rule(
    "block-wrong-role",
    "refused",
    "A block sits in a message of the wrong role.",
    "The message is split, or the block gets the type of its role.",
    r"blocks can only be in `(user|assistant)` messages",
    r"User messages cannot contain tool uses",
    r"Supported values are: 'output_text' and 'refusal'",
)

ROLES: Final = {
    "user": USER, "human": USER,
    "assistant": ASSISTANT, "model": ASSISTANT, "ai": ASSISTANT, "bot": ASSISTANT,
    "system": SYSTEM, "developer": SYSTEM,
}  # fmt: skip
_RESULT_ROLES: Final = ("tool", "toolresult", "function")
_TYPE_OF_SUFFIX: Final = {
    "png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp",
    "pdf": "application/pdf", "txt": "text/plain", "csv": "text/csv", "html": "text/html", "md": "text/markdown",
    "mp3": "audio/mpeg", "wav": "audio/wav", "mp4": "video/mp4", "webm": "video/webm",
}  # fmt: skip
_NO_FIELDS: Final[Json] = {}
NO_PARAMETERS: Final = {"type": "object", "properties": {}}


class Tool(NamedTuple):
    name: str
    description: str
    schema: Json


class Settings:
    """What conversion carries besides the history."""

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


class Reply(NamedTuple):
    """A provider's response."""

    messages: list[Any]
    model: str
    stop: str
    usage: Json


class Format(Dialect):
    model_key: str = "model"
    body_keys: tuple[str, ...] = ()  # keys that only a body of this format has
    system_keys: tuple[str, ...] = ()  # where a body keeps a system prompt made of blocks
    annotations: tuple[str, ...] = ()  # keys of a block that no other format can hold

    def recognises(self, message: Json) -> bool:
        """Does this message show something that only this format has?"""
        raise NotImplementedError

    def messages_of(self, body: Json) -> list[Any]:
        messages = body.get(self.key)
        if not isinstance(messages, list):
            raise InputError(f"a {self.name} request needs a list here", self.key)
        return messages

    def read(self, history: History, start: int) -> None:
        """Read `history.messages[start:]` into turns."""
        raise NotImplementedError

    def read_settings(self, body: Json) -> Settings:
        raise NotImplementedError

    def read_reply(self, response: Json) -> Reply | None:
        """None if this is not one of this format's responses."""
        return None

    def facts(self, body: Json) -> Facts:
        return Facts()

    def prepare(self, history: History, policy: Policy) -> None:
        """This wire's own rules that run before the shared ones."""

    def finish(self, history: History, policy: Policy) -> None:
        """This wire's own rules that run after the shared ones."""

    def write(self, history: History, policy: Policy, turns: list[Turn]) -> list[Any]:
        """Empties `turns` as it goes, so that the output takes over their memory."""
        raise NotImplementedError

    def write_settings(self, settings: Settings, policy: Policy) -> Json:
        raise NotImplementedError

    def with_system(self, history: History, blocks: list[Block]) -> Json:
        """The envelope with these blocks added to its system prompt, for a format that keeps it apart."""
        raise NotImplementedError

    def sdk_arguments(self, request: Json, model: str) -> Json:
        return {self.model_key: model, **request}

    def own(self, history: History, block: Block) -> Json:
        """The fields that a block starts from: its input if that was in this format, else those kept for it.

        Copy them; never edit them.
        """
        if history.converting:
            return _NO_FIELDS if block.native is None else as_dict(block.native.get(self.name))
        return as_dict(block.raw)


def drained(turns: list[Turn]) -> Iterator[Turn]:
    """Take each turn out of the list, in order. Meanwhile `turns[-1]` is the next one."""
    turns.reverse()
    while turns:
        yield turns.pop()


def message_at(history: History, index: int) -> Json | None:
    message = history.messages[index]
    if isinstance(message, dict):
        return message
    where = f"{history.source.key}.{index}"
    if message is not None:
        raise InputError(f"expected a message, found a {type(message).__name__}", where)
    history.note(MALFORMED, where, index)
    return None


def mend_role(history: History, turn: Turn, given: object) -> None:
    """Give a turn the nearest role to one that its format does not have."""
    name = as_text(given).strip().lower()
    if not name:
        raise InputError("the message has no role", history.where(turn))
    if name in _RESULT_ROLES:
        raise InputError(f"a tool result in another format than {history.source.name}", history.where(turn))
    turn.role = ROLES.get(name, USER)
    if not (history.converting and name in ROLES):
        history.report(ROLE_INVALID, turn)


def read_provenance(turn: Turn, message: Json) -> None:
    provenance = message.get("provenance")
    if isinstance(provenance, dict) and turn.role == USER:
        turn.provenance = provenance
        if provenance.get("kind") == "inter_session":
            turn.kind = turn.kind or ROUTED


def content_list(history: History, turn: Turn, content: object, field: str) -> list[Any]:
    """Content that is neither a string nor a list of blocks, as a list of blocks."""
    if content is not None and not isinstance(content, (dict, str)):
        raise InputError("expected text or a list of blocks", f"{history.where(turn)}.{field}")
    return [content] if content else []


def stray_block(history: History, turn: Turn, raw: object, index: int, field: str, slot: int) -> Block | None:
    """What stands in a list of blocks and is not an object: a string is text, and a null is nothing."""
    where = f"{history.source.key}.{index}.{field}.{slot}"
    if raw is not None and not isinstance(raw, str):
        raise InputError(f"expected a content block, found a {type(raw).__name__}", where)
    history.note(MALFORMED, where, index)
    turn.edited = True
    return None if raw is None else Text(raw).at(None, index, field, slot)


def text_of(history: History, raw: Json, key: str = "text") -> Text:
    value = raw.get(key)
    if isinstance(value, str):
        return Text(value)
    text = Text("" if value is None else to_json(value))
    text.edited = True
    history.malformed.append(text)
    return text


def report_malformed(history: History, turn: Turn) -> None:
    """Report the blocks that were mended while this turn was read, now that their places are known."""
    for block in history.malformed:
        history.report(MALFORMED, turn, block)
    history.malformed = []


def report_annotations(history: History, source: Format) -> None:
    """Cache markers, citations and the like stay behind when converting."""
    if not (source.annotations and history.output.on_wire):
        return
    for turn in history.turns:
        for block in turn.blocks:
            raw = block.raw
            if block.marker is not None:
                history.report(NOT_CARRIED, turn, block)
            elif isinstance(raw, dict):
                for key in source.annotations:
                    if raw.get(key):
                        history.mention(NOT_CARRIED, turn, block).rest = f".{key}"


def type_by_name(name: str, default: str = "") -> str:
    return _TYPE_OF_SUFFIX.get(name.partition("?")[0].rpartition(".")[2].lower(), default)


def kind_of(media_type: str) -> str:
    kind = media_type.partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "document"


def media_from_url(kind: str, url: str) -> Media:
    if not url.startswith("data:"):
        media = Media(kind, type_by_name(url))
        media.url = url
        return media
    head, _, data = url.partition(",")
    media = Media(kind, head[5:].partition(";")[0])
    media.data = data
    return media


def media_url(media: Media) -> str:
    return media.url or f"data:{media.media_type};base64,{to_base64(media.data)}"


def on_web(media: Media) -> bool:
    """Is it at an address that any provider can fetch? A provider's own file store is not."""
    return media.url.startswith(("https://", "http://")) and "generativelanguage.googleapis.com" not in media.url


def is_pdf(media: Media) -> bool:
    return media.media_type == "application/pdf"


def joined_text(blocks: list[Block]) -> str:
    if len(blocks) == 1 and isinstance(blocks[0], Text):
        return blocks[0].text
    return "\n\n".join([block.text for block in blocks if isinstance(block, Text)])
