"""Reads what Chat Completions answers, and the text completions that came before it."""

from typing import Any, Final

from ...core.model import ASSISTANT
from ...core.values import Json, as_dict, as_text, dicts, without
from ..replies import REFUSAL, Replies, Reply, error_text, outcome_of
from ..stream import Stream


def read_reply(response: Json) -> Reply | None:
    if "choices" not in response:
        return None
    choice = next(iter(dicts(response["choices"])), {})
    messages = _messages_of(choice)
    reason = as_text(choice.get("finish_reason"))
    # OpenRouter and LiteLLM say `stop` for some failures, and pass on the real reason.
    native = as_text((as_dict(choice.get("provider_specific_fields")) or choice).get("native_finish_reason"))
    outcome = outcome_of(native if reason == "stop" else reason)
    error = choice.get("error") or response.get("error")
    if messages[-1].get("refusal"):
        outcome = REFUSAL
    elif (error or not choice) and outcome != REFUSAL:
        outcome = "error"
    usage = response.get("usage") or choice.get("usage") or as_dict(response.get("x_groq")).get("usage")
    return Reply(messages, as_text(response.get("model")), outcome, as_dict(usage), native or reason, error_text(error))


def _messages_of(choice: Json) -> list[Json]:
    several = dicts(choice.get("messages"))  # Mistral's, when its server ran tools
    if several and not choice.get("message"):
        return [{**without(message, "index"), "role": message.get("role") or ASSISTANT} for message in several]
    if isinstance(choice.get("text"), str) and not choice.get("message"):
        return [{"role": ASSISTANT, "content": choice["text"]}]
    # `parsed` and `parsed_arguments` are the SDK's own additions.
    message = {**without(as_dict(choice.get("message")), "parsed"), "role": ASSISTANT}
    if isinstance(message.get("tool_calls"), list):
        message["tool_calls"] = [_as_sent(call) for call in message["tool_calls"]]
    return [message]


def _as_sent(call: Any) -> Any:
    function = as_dict(as_dict(call).get("function"))
    return {**call, "function": without(function, "parsed_arguments")} if function else call


def without_text(response: Json) -> Json:
    choice = dicts(response["choices"])[0]
    messages = [_without_text(each) if each["role"] == ASSISTANT else each for each in _messages_of(choice)]
    said: Json = {"message": messages[0]} if len(messages) == 1 else {"messages": messages}
    return {**response, "choices": [{**without(choice, "message", "messages"), **said}]}


def _without_text(message: Json) -> Json:
    parts = [part for part in dicts(message.get("content")) if part.get("type") != "text"]
    return {**without(message, "annotations"), "content": parts or None}


def unwrapped(value: Json) -> Json:
    """Mistral's SDK and OpenAI's helper put each chunk in an event."""
    return value if "choices" in value else as_dict(value.get("chunk") or value.get("data"))


def is_chunk(value: Json) -> bool:
    chunk = unwrapped(value)
    choice = next(iter(dicts(chunk.get("choices"))), {})
    kind = chunk.get("object")
    if choice.get("delta") is not None:
        return kind == "chat.completion.chunk" or not choice.get("message")
    if choice.get("message") is not None or choice.get("messages") or kind == "chat.completion":
        return False
    return "choices" in chunk or kind == "chat.completion.chunk"


def stands_alone(chunk: Json) -> bool:
    """A text completion has the shape of its stream's last chunk."""
    return any(
        "text" in choice and "delta" not in choice and choice.get("finish_reason")
        for choice in dicts(chunk.get("choices"))
    )


def new_stream() -> Stream:
    from .stream import ChatStream

    return ChatStream()


REPLIES: Final = Replies(read_reply, without_text, is_chunk, new_stream, stands_alone)
