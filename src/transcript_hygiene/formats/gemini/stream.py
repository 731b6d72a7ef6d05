"""Assembles the chunks of streamGenerateContent."""

import re
from typing import Any, Final

from ...core.errors import InputError
from ...core.values import MAX_DEPTH, Json, as_dict, as_text, dicts, without
from .. import usage
from ..stream import Pieces, Stream, index_of, joined, merge, update
from .keys import field, spelling
from .replies import block_reason, finish_reason, first_candidate, parts_of

# The SDK's own additions, which hold for one chunk only.
_PER_CHUNK: Final = ("parsed", "sdkHttpResponse", "sdk_http_response")
_CITATIONS: Final = ("citationMetadata", "citation_metadata")
_STREAMING: Final = ("partialArgs", "partial_args", "willContinue", "will_continue")
_PATH_STEP: Final = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\['((?:[^'\\]|\\.)*)'\]|\["((?:[^"\\]|\\.)*)"\]""")


class ContentStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self.head: Json = {}
        self.candidates: dict[int, _Candidate] = {}

    def starts_another(self, chunk: Json) -> bool:
        id, known = field(chunk, "responseId"), field(self.head, "responseId")
        return id != known if id and known else self.finished and not self.trails(chunk)

    def trails(self, chunk: Json) -> bool:
        first = first_candidate(chunk)
        said = any(value for part in dicts(parts_of(first)) for value in part.values())
        same = field(chunk, "responseId") in (None, field(self.head, "responseId"))
        return same and not (said or finish_reason(first) or block_reason(chunk))

    def add(self, chunk: Json) -> None:
        update(self.head, without(chunk, "candidates", *_PER_CHUNK))
        for given in dicts(chunk.get("candidates")):
            index = index_of(given)
            if index not in self.candidates:
                self.candidates[index] = _Candidate()
            self.candidates[index].add(given)
        ended = [bool(finish_reason(each.head)) for each in self.candidates.values()]
        self.finished = bool(block_reason(self.head)) or (bool(ended) and all(ended))
        self.counted = self.finished and not usage.is_zero(field(chunk, "usageMetadata"))

    def response(self) -> Json:
        return {**self.head, "candidates": [self.candidates[index].candidate() for index in sorted(self.candidates)]}


class _Candidate:
    def __init__(self) -> None:
        self.head: Json = {}
        self.parts: list[Json] = []
        self.open_call: Json | None = None  # the part whose arguments are still coming

    def add(self, given: Json) -> None:
        update(self.head, without(given, "content", *_CITATIONS))
        merge(self.head, {key: given.get(key) for key in _CITATIONS})
        for raw in dicts(parts_of(given)):
            part = {key: value for key, value in raw.items() if value is not None}
            if field(part, "functionCall") is not None:
                self._add_call(part)
            elif isinstance(part.get("text"), str):
                self._add_text(part)
            elif part:
                self.parts.append(part)

    def _add_text(self, part: Json) -> None:
        """A signature often comes last, on an empty piece of the text that it belongs to."""
        signed = field(part, "thoughtSignature")
        if not (part["text"] or signed):
            return
        last = self.parts[-1] if self.parts else {}
        same_kind = isinstance(last.get("text"), Pieces) and bool(last.get("thought")) == bool(part.get("thought"))
        if not same_kind or (signed and field(last, "thoughtSignature")):
            self.parts.append({})
        merge(self.parts[-1], part, ("text",))

    def _add_call(self, part: Json) -> None:
        key = spelling(part, "functionCall")
        spec = as_dict(part[key])
        if self.open_call is None or spec.get("name"):
            call: Json = {}
            self.parts.append(call)
        else:
            call = self.open_call
        merge(call, {**part, key: without(spec, "args", *_STREAMING)})
        pieces = dicts(field(spec, "partialArgs"))
        if isinstance(spec.get("args"), dict) and (spec["args"] or "args" not in call[key]):
            call[key]["args"] = joined(spec["args"])
        for piece in pieces:
            _set_argument(call[key].setdefault("args", {}), piece)
        self.open_call = call if field(spec, "willContinue") else None
        call["unfinished"] = self.open_call is not None

    def candidate(self) -> Json:
        parts = [without(joined(part), "unfinished") for part in self.parts if not part.get("unfinished")]
        return {**self.head, "content": {"role": "model", "parts": parts}}


def _set_argument(arguments: Json, piece: Json) -> None:
    """Vertex can stream arguments as values at JSON paths. A string may come in several pieces."""
    steps: list[Any] = [
        int(number) if number else name or re.sub(r"\\(.)", r"\1", single or double)
        for name, number, single, double in _PATH_STEP.findall(as_text(field(piece, "jsonPath")))
    ]
    holder: Any = arguments
    for depth, step in enumerate(steps):
        if isinstance(holder, list) and step == len(holder):
            holder.append(None)
        elif isinstance(holder, dict) and isinstance(step, str):
            holder.setdefault(step, None)
        elif not (isinstance(holder, list) and isinstance(step, int) and step < len(holder)):
            raise InputError("the path of a streamed argument does not follow from the earlier ones", "partialArgs")
        if depth > MAX_DEPTH:
            raise InputError(f"nested more than {MAX_DEPTH} levels deep", "partialArgs")
        if depth == len(steps) - 1:
            holder[step] = _value_of(piece, holder[step])
        elif holder[step] is None:
            holder[step] = {} if isinstance(steps[depth + 1], str) else []
        holder = holder[step]


def _value_of(piece: Json, held: Any) -> Any:
    text, number, flag = field(piece, "stringValue"), field(piece, "numberValue"), field(piece, "boolValue")
    if isinstance(text, str):
        pieces = held if isinstance(held, Pieces) else Pieces()
        pieces.texts.append(text)
        return pieces
    if isinstance(number, float) and number.is_integer():
        return int(number)
    return number if number is not None else held if flag is None else flag
