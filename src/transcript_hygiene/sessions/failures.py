"""Parts a failed reply into its facts, which are stored at once, and its words, which are held back."""

from ..core.model import ASSISTANT
from ..core.values import Json, as_dict, without
from ..formats import FORMATS, NATIVE, usage
from ..formats.openclaw.read_blocks import content_blocks
from ..formats.replies import INVALID, REFUSAL, UNFINISHED
from .intake import Intake, take_in
from .recorded import is_call, is_cut, is_text

_ERROR_FIELDS = ("errorMessage", "errorCode", "errorType", "errorBody", "diagnostics")
_MEDIA_FACTS = {"__openclaw": "media", "openclawDelivery": "mediaUrls"}


def is_failed(message: Json) -> bool:
    """A refusal is an answer: trying again does not undo it."""
    failed = message.get("role") == ASSISTANT and message.get("stopReason") == "error"
    return failed and message.get("errorType") != REFUSAL


def failure(stop: str, error: str, content: list[Json]) -> Intake:
    """An attempt that gave no reply."""
    message = {"role": ASSISTANT, "content": content, "stopReason": stop, "errorMessage": error}
    return take_in({**message, "usage": usage.normalised(None)}, None)


def words_of(taken: Intake) -> list[Json]:
    replies = [message for message in taken.messages if message.get("role") == ASSISTANT]
    return [block for message in replies for block in content_blocks(message.get("content")) if is_text(block)]


def split(taken: Intake) -> tuple[Intake | None, Intake]:
    """What to store now, if anything, and what to hold back."""
    last = [message for message in taken.messages if is_failed(message)][-1]
    if taken.format == NATIVE.name:
        kept = [_facts(each) if is_failed(each) else each for each in taken.messages if _has_facts(each)]
        given = kept[0] if len(kept) == 1 else kept
        held = take_in(_without_facts(last, words_of(take_in(last, None))) if _has_facts(last) else last, None)
    elif any(_has_facts(each) for each in taken.messages if is_failed(each)):
        kept = [_facts(each) if is_failed(each) else each for each in taken.messages]
        given = FORMATS[taken.format].replies.without_text(taken.given)
        held = take_in(_without_facts(last, words_of(taken)), None)
    else:
        return None, taken
    return taken._replace(given=given, messages=kept) if kept else None, held


def _has_facts(message: Json) -> bool:
    if not is_failed(message) or any(as_dict(message.get(holder)).get(key) for holder, key in _MEDIA_FACTS.items()):
        return True
    if message.get("errorType") in (INVALID, UNFINISHED):
        return False
    return any(
        not (is_text(block) or block.get("type") in ("thinking", "redacted_thinking") or is_cut(block))
        for block in content_blocks(message.get("content"))
    )


def _facts(message: Json) -> Json:
    facts = [block for block in content_blocks(message.get("content")) if not is_text(block)]
    stop = "toolUse" if any(map(is_call, facts)) else "stop"
    return {**without(message, *_ERROR_FIELDS), "content": facts, "stopReason": stop}


def _without_facts(message: Json, words: list[Json]) -> Json:
    return {**without(message, *_MEDIA_FACTS), "content": words, "usage": usage.normalised(None)}
