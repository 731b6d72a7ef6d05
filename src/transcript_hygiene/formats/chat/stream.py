"""Assembles the chunks of Chat Completions, as OpenAI and the hosts that copy it send them."""

from typing import Any, Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_count, as_dict, as_list, as_text, dicts, to_base64, to_bytes, without
from .. import usage
from ..replies import outcome_of
from ..stream import Pieces, Stream, index_of, joined, merge, update, whole_arguments
from .replies import unwrapped

_GROWING: Final = ("refusal", "reasoning_content", "reasoning", "reasoning_text", "arguments", "transcript")
_HELPER_EVENTS: Final = ("content.", "refusal.", "tool_calls.", "logprobs.")


class ChatStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self.head: Json = {}
        self.choices: dict[int, _Choice] = {}
        self.id_is_steady = False  # some hosts give every chunk a new one

    def ignores(self, event_type: str) -> bool:
        return event_type.startswith(_HELPER_EVENTS)

    def starts_another(self, chunk: Json) -> bool:
        chunk = unwrapped(chunk)
        delta = _first_delta(chunk)
        if not (chunk.get("id") and self.head.get("id")) or chunk["id"] == self.head["id"]:
            return False
        if self.id_is_steady:
            return bool(delta.get("role")) or (self.finished and _says_something(delta))
        return self.finished and _says_something(delta)

    def trails(self, chunk: Json) -> bool:
        chunk = unwrapped(chunk)
        delta = _first_delta(chunk)
        ends = any(choice.get("finish_reason") for choice in dicts(chunk.get("choices")))
        if ends or delta.get("role"):
            return bool(chunk.get("usage")) and chunk.get("id") == self.head.get("id") and not _says_something(delta)
        return not _says_something(delta)

    def add(self, chunk: Json) -> None:
        chunk = unwrapped(chunk)
        self.id_is_steady = self.id_is_steady or bool(chunk.get("id") and chunk["id"] == self.head.get("id"))
        update(self.head, without(chunk, "choices", "obfuscation", "p"))  # the last two are padding
        for given in dicts(chunk.get("choices")):
            index = index_of(given)
            if index not in self.choices:
                self.choices[index] = _Choice()
            self.choices[index].add(given)
        self.finished = bool(self.choices) and all(each.head.get("finish_reason") for each in self.choices.values())
        self.counted = self.finished and not usage.is_zero(chunk.get("usage"))

    def response(self) -> Json:
        choices = [self.choices[index].choice(index) for index in sorted(self.choices)]
        return {**self.head, "object": "chat.completion", "choices": choices}


def _delta_of(choice: Json) -> Json:
    return as_dict(choice.get("delta")) or {"content": choice.get("text")}


def _first_delta(chunk: Json) -> Json:
    return _delta_of(next(iter(dicts(chunk.get("choices"))), {}))


def _says_something(delta: Json) -> bool:
    return any(value for key, value in delta.items() if key != "role" and key != "provider_specific_fields")


class _Choice:
    def __init__(self) -> None:
        self.head: Json = {}
        self.message: Json = {}
        self.parts: list[Json] = []
        self.has_parts = False  # Mistral sends some of its content as lists
        self.calls: list[Json] = []
        self.call_at: dict[int, Json] = {}
        self.audio: list[bytes] = []

    def add(self, given: Json) -> None:
        update(self.head, without(given, "delta", "text", "logprobs", "message"))
        merge(self.head, {"logprobs": given.get("logprobs")})
        for key, value in _delta_of(given).items():
            if value is not None and key != "role" and key != "index":
                self._add_field(key, value)

    def _add_field(self, key: str, value: Any) -> None:
        if key == "content":
            self.has_parts = self.has_parts or isinstance(value, list)
            for part in [{"type": "text", "text": value}] if value and isinstance(value, str) else dicts(value):
                _add_part(self.parts, part)
        elif key == "tool_calls":
            for fragment in dicts(value):
                self._add_call(fragment)
        elif key == "reasoning_details" or key == "thinking_blocks":
            for fragment in dicts(value):
                _add_reasoning(self.message.setdefault(key, []), fragment)
        elif key == "provider_specific_fields":
            self._add_litellm_fields(as_dict(value))
        elif key == "audio":
            self.audio.append(to_bytes(as_text(as_dict(value).get("data"))))
            merge(self.message, {key: without(as_dict(value), "data")}, _GROWING)
        else:
            merge(self.message, {key: value}, _GROWING)

    def _add_litellm_fields(self, fields: Json) -> None:
        """They are stated in full, but for citations and a second copy of the reasoning."""
        held = self.message.setdefault("provider_specific_fields", {})
        update(held, without(fields, "citation", "citations", "thinking_blocks", "reasoningContent"))
        merge(held, {"citations": [[fields["citation"]]] if fields.get("citation") else fields.get("citations")})

    def _add_call(self, fragment: Json) -> None:
        index = as_count(fragment.get("index"))
        call = self.call_at.get(index) if index is not None else self.calls[-1] if self.calls else None
        if call is None or _starts_call(call, fragment):
            call = {}
            self.calls.append(call)
        if index is not None:
            self.call_at[index] = call
        known = as_text(as_dict(call.get("function")).get("name"))
        name = as_text(as_dict(fragment.get("function")).get("name"))
        merge(call, without(fragment, "index", "id" if call.get("id") else ""), ("arguments", "input"))
        if known and name and name != known:  # a name in pieces, rather than one that is repeated
            call["function"]["name"] = known + name

    def choice(self, index: int) -> Json:
        parts = joined(self.parts)
        content = parts if self.has_parts else parts[0]["text"] if parts else None
        message = {"role": ASSISTANT, "content": content, **joined(self.message)}
        if "thinking_blocks" in message:
            message["thinking_blocks"] = [without(block, "index") for block in message["thinking_blocks"]]
        if any(self.audio):
            message["audio"]["data"] = to_base64(b"".join(self.audio))
        reason = as_text(self.head.get("finish_reason"))
        cut = not reason or outcome_of(reason, "toolUse") != "toolUse"
        whole, left_out = [], []
        for draft in self.calls:
            call = {"type": "custom" if "custom" in draft else "function", **joined(draft)}
            is_last = draft is self.calls[-1]
            if cut and not (_is_whole(call.get("function")) or ("custom" in call and not is_last)):
                left_out.append(call)
            else:
                whole.append(call)
            if isinstance(call.get("function"), dict):
                call["function"].setdefault("arguments", "")
        if whole:
            message["tool_calls"] = whole
        if cut and "function_call" in message and not _is_whole(message["function_call"]):
            left_out.append(message.pop("function_call"))
        choice = {"index": index, **self.head, "message": message}
        return {**choice, "incomplete_tool_calls": left_out} if left_out else choice


def _is_whole(function: object) -> bool:
    arguments = as_dict(function).get("arguments")
    return isinstance(arguments, dict) or whole_arguments(as_text(arguments), True) is not None


def _starts_call(call: Json, fragment: Json) -> bool:
    """Some hosts give all calls one index or none, and some of those also repeat an id or leave it out."""
    function, held = as_dict(fragment.get("function")), as_dict(call.get("function"))
    if not (function.get("name") or as_dict(fragment.get("custom")).get("name")):
        return False
    if fragment.get("id") and call.get("id") and fragment["id"] != call["id"]:
        return True
    arguments, more = held.get("arguments"), function.get("arguments")
    if not more and function.get("name") == held.get("name") and fragment.get("id"):
        return False  # the call's head, sent again
    if isinstance(more, str) and more.strip() and not more.lstrip().startswith("{"):
        return False
    if isinstance(arguments, Pieces):
        return bool(arguments.texts) and arguments.texts[-1].rstrip().endswith("}") and _is_whole(joined(held))
    return isinstance(arguments, dict)


def _add_part(parts: list[Json], part: Json) -> None:
    kind = part.get("type")
    if kind != "text" and kind != "thinking":
        parts.append(part)
        return
    if not parts or parts[-1].get("type") != kind or parts[-1].get("signature"):
        parts.append({})
    inner = part.get("thinking")
    merge(parts[-1], without(part, "thinking") if isinstance(inner, list) else part, ("text", "thinking"))
    for each in dicts(inner):
        parts[-1]["thinking"] = thoughts = as_list(parts[-1].get("thinking"))
        _add_part(thoughts, each)


def _add_reasoning(blocks: list[Json], fragment: Json) -> None:
    """OpenRouter's and LiteLLM's blocks grow until they are signed. An encrypted one comes whole."""
    if "text_offset" in fragment and not any(fragment.get(key) for key in ("thinking", "signature", "data")):
        placed = [block for block in blocks if block.get("index") == fragment.get("index")]
        if placed:  # LiteLLM says afterwards where a block stood in the text
            placed[-1]["text_offset"] = fragment["text_offset"]
            return
    last = blocks[-1] if blocks else {}
    same = last.get("type") == fragment.get("type") and last.get("index") == fragment.get("index")
    if not blocks or not same or last.get("signature") or last.get("data") or fragment.get("data"):
        blocks.append({})
    merge(blocks[-1], fragment, ("text", "summary", "thinking"))
