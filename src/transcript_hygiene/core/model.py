"""The neutral history that every format is read into and every rule works on.

Each node keeps the input it came from. `History.report` is the only way to mark a node as edited, and writers
emit unmarked nodes as they came, so an edit cannot reach the output without a `Change`.
"""

from typing import Any, Final, NamedTuple, final

from mypy_extensions import mypyc_attr

from .changes import Rule
from .findings import ENVELOPE, Finding, path
from .values import Json, to_json

USER: Final = "user"
ASSISTANT: Final = "assistant"
SYSTEM: Final = "system"
TOOL: Final = "tool"  # a turn of results, whatever role carries them on the wire

# Kinds of user turn that no person typed.
CARRIER: Final = "carrier"
ROUTED: Final = "routed"
NOTE: Final = "note"


# Nodes never point back at their holders. `acyclic` keeps the garbage collector off them in a compiled build.
@mypyc_attr(acyclic=True)
class Block:
    raw: Any = None  # the input this was read from; None if a rule made it
    index: int = -1  # its message in the input
    field: str = ""  # the key of that message which holds it
    slot: int = -1  # its place in that list
    edited: bool = False
    dropped: bool = False
    signature: str = ""
    item_id: str = ""
    marker: Any = None  # a cache point that follows it as a block of its own
    native: Json | None = None  # {format: fields} that only that format can send back

    def at(self, raw: Any, index: int, field: str = "", slot: int = -1) -> "Block":
        self.raw = raw
        self.index = index
        self.field = field
        self.slot = slot
        return self


@final
@mypyc_attr(acyclic=True)
class Text(Block):
    phase: str = ""

    def __init__(self, text: str) -> None:
        self.text = text


@final
@mypyc_attr(acyclic=True)
class Data(Block):
    """A result that is a JSON value."""

    def __init__(self, value: Any) -> None:
        self.value = value


@final
@mypyc_attr(acyclic=True)
class Media(Block):
    url: str = ""
    name: str = ""
    detail: str = ""

    def __init__(self, kind: str, media_type: str) -> None:
        self.kind = kind  # image, document, audio or video
        self.media_type = media_type
        # Base64 text or raw bytes. Not a class default: mypyc leaves a None of such a union undefined.
        self.data: str | bytes | None = None


@final
@mypyc_attr(acyclic=True)
class Reasoning(Block):
    redacted: bool = False

    def __init__(self, text: str, signature: str = "") -> None:
        self.text = text
        self.signature = signature


@final
@mypyc_attr(acyclic=True)
class Result(Block):
    name: str = ""
    is_error: bool = False
    stand_in: bool = False  # flagged as made up; the known texts count as well
    interim: bool = False  # more results may follow for its call
    free: bool = False  # valid where it stands, without a call just before it
    reshaped: bool = False  # its content was edited

    def __init__(self, id: str, content: list[Block]) -> None:
        self.id = id
        self.content = content

    def text(self) -> str:
        """All of its text and JSON as one string."""
        content = self.content
        if len(content) == 1 and isinstance(content[0], Text):
            return content[0].text
        parts = [b.text if isinstance(b, Text) else to_json(b.value) for b in content if isinstance(b, (Text, Data))]
        return "\n".join(parts)


@final
@mypyc_attr(acyclic=True)
class Call(Block):
    result: Result | None = None
    later: list[Result] | None = None  # the results after an interim one
    owes_result: bool = True
    freeform: bool = False  # its arguments are any text, not JSON
    partial: bool = False  # the stream ended inside it

    def __init__(self, id: str, name: str, arguments: Any) -> None:
        self.id = id
        self.name = name
        self.arguments = arguments


@final
@mypyc_attr(acyclic=True)
class Opaque(Block):
    """A block that only `format` understands. `text` is what it says, for the other formats."""

    opens: str = ""  # the id of the built-in tool call that it is
    closes: str = ""  # the id of the one that it answers
    resumable: bool = False  # a request may end with it

    def __init__(self, format: str, text: str = "") -> None:
        self.format = format
        self.text = text


class Origin(NamedTuple):
    """Who wrote a turn; a field is empty when unknown."""

    provider: str
    model: str
    api: str


@final
@mypyc_attr(acyclic=True)
class Turn:
    size: int = 0  # blocks in the message it was read from
    kind: str = ""
    origin: Origin | None = None
    provenance: Json | None = None
    stop: str = ""  # stop, length, toolUse, error or aborted
    usage: Json | None = None  # to be written in place of the one that it came with
    edited: bool = False
    dropped: bool = False
    joins: bool = False  # shares one message with the results before it
    unbilled: bool = False  # its usage is known to be zero
    stale: bool = False  # written before the last compaction
    may_be_empty: bool = False
    continues: bool = False  # flagged as a prefill
    lost_reasoning: bool = False
    unswept: bool = False

    def __init__(self, role: str, blocks: list[Block], raw: Json | None = None, index: int = -1) -> None:
        self.role = role
        self.blocks = blocks
        self.raw = raw
        self.index = index

    def has_calls(self) -> bool:
        for block in self.blocks:
            if isinstance(block, Call):
                return True
        return False

    def absorb(self, later: "Turn") -> None:
        """Become one turn with the next. The later turn's own fields win."""
        self.blocks.extend(later.blocks)
        self.edited = True
        self.continues = later.continues
        self.origin = later.origin
        self.raw = later.raw or self.raw

    def failed(self) -> bool:
        return self.stop == "error" or self.stop == "aborted"


def said(role: str, text: str) -> Turn:
    """A turn that a rule adds."""
    return Turn(role, [Text(text)])


class Dialect:
    """What the shared rules may know about a format."""

    name: str = ""
    key: str = "messages"  # where a body keeps the history
    result_field: str = "content"  # where a result keeps its blocks
    on_wire: bool = True
    joins_turns: bool = False  # neighbouring messages of one role count as one turn
    system_apart: bool = False  # the system prompt is not a message
    reasoning_apart: bool = False  # reasoning is not part of a message's content
    arguments_as_text: bool = False
    replayed: tuple[str, ...] = ()  # keys of a block that a store keeps for the way back to this format
    needs_ids: bool = True
    may_start_with_results: bool = False  # as when the server holds the calls

    def carries(self, block: Block) -> bool:
        """Can this media or reasoning from another format be written here?"""
        raise NotImplementedError

    def shows_media_in(self, role: str) -> bool:
        """Can a system or assistant message hold media?"""
        return False


class Facts(NamedTuple):
    """What the rest of the request says that bears on the history."""

    thinking: str = ""  # enabled, adaptive, disabled, or empty if not stated
    tools: frozenset[str] = frozenset()
    stored: bool = True
    held: str = ""  # the key that points at earlier turns on the server
    any_ending: bool = False


@final
class Earlier:
    """What rules need to know of turns before `History.turns`. Empty, except in a stored session's replay."""

    def __init__(self) -> None:
        self.ids: set[str] = set()
        self.item_ids: set[str] = set()
        self.images = 0
        self.turns = 0


@final
class History:
    def __init__(self, source: Dialect, output: Dialect, messages: list[Any], tidy: bool) -> None:
        self.source = source
        self.output = output
        self.converting = source is not output
        self.messages = messages  # the whole input; `Turn.index` and `Block.index` point into it
        self.given = messages  # the same with its private fields
        self.tidy = tidy
        self.turns: list[Turn] = []
        self.system: list[Turn] = []  # what goes outside the message list
        self.envelope: Json = {}  # the rest of the output request; replace it, never edit it
        self.facts = Facts()
        self.origin: Origin | None = None  # for turns that name none
        self.earlier = Earlier()
        self.size = 0
        self.bare = False  # given as a list, so the rest of the request is unknown
        self.head_cut = False
        self.unsettled = len(messages)  # the first message that a later user turn will make us treat differently
        self.counted: list[int] = []  # the message of each image
        self.item_ids: dict[str, int] = {}  # the message that first used each
        self.has_media = False
        self.has_reasoning = False  # or any signature or item id
        self.has_opaque = False
        self.findings: list[Finding] = []
        self.malformed: list[Block] = []  # mended by the reader, not yet reported
        self._littered: list[Turn] = []

    def take_stock(self) -> None:
        """Note which kinds of block occur, so that most rules can return at once."""
        for turn in self.turns:
            self._take_stock(turn.blocks)

    def _take_stock(self, blocks: list[Block]) -> None:
        for block in blocks:
            if isinstance(block, Result):
                self._take_stock(block.content)
            elif isinstance(block, Media):
                self.has_media = True
            elif isinstance(block, Opaque):
                self.has_opaque = True
            if block.signature or block.item_id or isinstance(block, Reasoning):
                self.has_reasoning = True

    def where(self, turn: Turn, block: Block | None = None) -> str:
        """The path of a node in the input."""
        if block is None or block.index < 0:
            return path(self.source.key, turn.index, "", -1)
        return path(self.source.key, block.index, block.field, block.slot)

    def mention(self, rule: Rule, turn: Turn, block: Block | None = None, needed: bool = True) -> Finding:
        """Record a change at a node that is itself written as it came, as when it is only moved."""
        finding = Finding(rule, turn.index, needed, self.source.key)
        if block is not None and block.index >= 0:
            finding.position, finding.field, finding.slot = block.index, block.field, block.slot
        finding.index = finding.position
        self.findings.append(finding)
        return finding

    def report(
        self, rule: Rule, turn: Turn, block: Block | None = None, inner: Block | None = None, needed: bool = True
    ) -> None:
        """Record an edit of a turn, a block, or a block inside a result. If not `needed`, it is only tidying."""
        finding = self.mention(rule, turn, block, needed)
        turn.edited = True
        if block is not None:
            block.edited = True
        if inner is not None and isinstance(block, Result):
            inner.edited = block.reshaped = True
            if inner.slot >= 0:
                finding.rest = f".{self.source.result_field}.{inner.slot}"

    def note(self, rule: Rule, where: str, position: int = ENVELOPE) -> None:
        """Record a change at a place that no node stands for."""
        self.findings.append(Finding(rule, position, True, where))

    def drop(
        self, rule: Rule, turn: Turn, block: Block | None = None, inner: Block | None = None, needed: bool = True
    ) -> None:
        """Report a node and discard it."""
        self.report(rule, turn, block, inner, needed)
        self.discard(turn, inner or block)

    def discard(self, turn: Turn, block: Block | None = None) -> None:
        """Have `sweep` remove a node, so that a rule can go on with its loop."""
        if block is None:
            turn.dropped = True
        else:
            block.dropped = True
        if not turn.unswept:
            turn.unswept = turn.edited = True
            self._littered.append(turn)

    def sweep(self) -> None:
        if not self._littered:
            return
        for turn in self._littered:
            turn.unswept = False
            turn.blocks = [block for block in turn.blocks if not block.dropped]
            for block in turn.blocks:
                if isinstance(block, Result):
                    block.content = [inner for inner in block.content if not inner.dropped]
        if any(turn.dropped for turn in self._littered):
            self.turns = [turn for turn in self.turns if not turn.dropped]
        self._littered = []

    def open_turn(self, results_keep_it_open: bool = False, skip: int = 0) -> int:
        """The position just after the last user turn: where the running tool loop starts.

        Servers that join messages take user text after results as part of the loop. `skip` ignores the last turns.
        """
        start = 0
        for n in range(len(self.turns) - 1 - skip, -1, -1):
            role = self.turns[n].role
            if role == USER:
                start = start or n + 1
            elif start and results_keep_it_open and role == TOOL:
                start = 0
            elif start:
                break
        return start

    def unsettle(self, turn: Turn) -> None:
        self.unsettled = min(self.unsettled, max(turn.index, 0))
