"""Attachments: the kinds a target takes, where they may sit, and how many fit."""

from typing import Final

from ..core.changes import Rule, rule
from ..core.errors import InputError
from ..core.model import ASSISTANT, SYSTEM, TOOL, USER, Block, History, Media, Opaque, Result, Text, Turn
from ..core.values import to_bytes, to_json, without
from ..policy import Policy

UNSUPPORTED: Final = rule(
    "content-unsupported",
    "refused",
    "The target does not take this kind of content, or not from this source or in this role.",
    "It becomes a note; a text document becomes text.",
    r"URL sources are not supported",
    r"doesn't support the (\w+ content block|s3Uri field)",
    r"Content blocks are expected to be either text or image_url type",
    r"unknown variant `\w+`, expected `text`",
    r"image_url is not supported|does not support (image_url|multimodal)|(Image|Audio) input is not enabled",
)
IN_RESULT: Final = rule(
    "media-in-result",
    "refused",
    "A tool result holds media where the target takes only text.",
    "The media moves to a labelled user turn behind the results.",
    r"Image URLs are only allowed for messages with role 'user'",
    r"all content must be type `text` if `is_error` is true",
)
TOO_MANY: Final = rule(
    "image-too-many",
    "refused",
    "There are more images than the target takes.",
    "The oldest become notes.",
    r"too many images",
)
TOO_LARGE: Final = rule(
    "request-too-large",
    "refused",
    "The request is larger than the target takes.",
    "The oldest attachments become notes; text is never cut.",
    r"request_too_large",
)

MOVED_OUT: Final = "(The output is attached below.)"
FROM_TOOL: Final = "[Attached by the tool results above, not by the user]"


class Attachment:
    """A media block and the place where it sits."""

    def __init__(self, turn: Turn, result: Result | None, slot: int, media: Media) -> None:
        self.turn = turn
        self.result = result
        self.slot = slot
        self.media = media

    def report(self, history: History, why: Rule, needed: bool = True) -> None:
        history.report(why, self.turn, self.result or self.media, self.media if self.result else None, needed)

    def replace(self, history: History, why: Rule, text: str) -> None:
        self.report(history, why)
        note = Text(text).at(None, self.media.index, self.media.field, self.media.slot)
        note.marker = self.media.marker
        (self.result.content if self.result else self.turn.blocks)[self.slot] = note

    def leave_out(self, history: History, why: Rule, reason: str) -> None:
        self.replace(history, why, f"[{self.media.kind.capitalize()} left out: {reason}.]")


def attachments(history: History) -> list[Attachment]:
    found: list[Attachment] = []
    if history.has_media:
        for turn in history.turns:
            for slot, block in enumerate(turn.blocks):
                if isinstance(block, Media):
                    found.append(Attachment(turn, None, slot, block))
                elif isinstance(block, Result):
                    found += [
                        Attachment(turn, block, n, b) for n, b in enumerate(block.content) if isinstance(b, Media)
                    ]
    return found


_PART_TYPES: Final = {"image": "image_url", "document": "file", "audio": "input_audio", "video": "video_url"}


def replace_unsupported_media(history: History, policy: Policy) -> None:
    refused, parts = policy.refused_media, policy.part_types
    for found in attachments(history):
        media, role = found.media, found.turn.role
        source = "url" if media.url else "inline"
        taken = media.kind not in refused and f"{media.kind}:{source}" not in refused
        taken = taken and (parts is None or _PART_TYPES[media.kind] in parts)
        if role in (SYSTEM, ASSISTANT):
            taken = taken and policy.assistant_media and (not history.converting or history.output.shows_media_in(role))
        if taken and (not history.converting or history.output.carries(media)):
            continue
        if media.media_type.startswith("text/") and media.data:
            found.replace(history, UNSUPPORTED, "[Attached document]\n" + to_bytes(media.data).decode(errors="replace"))
        else:
            link = f"; it is at {media.url}" if media.url.startswith("http") else ""
            found.leave_out(history, UNSUPPORTED, f"this model cannot receive it{link}")


def move_media_out_of_results(history: History, policy: Policy) -> None:
    always = policy.result_media == "refused" or (policy.result_media == "unknown" and history.converting)
    if not (history.has_media or history.has_opaque) or not history.output.on_wire:
        return
    always = always or policy.tools_as_text
    out: list[Turn] = []
    moved: list[Block] = []
    for turn in history.turns:
        if moved and turn.role != TOOL:
            out.append(_attached(moved))
            moved = []
        out.append(turn)
        for result in turn.blocks:
            if isinstance(result, Result) and (always or (result.is_error and policy.error_results_text_only)):
                leaving = [
                    inner
                    for inner in result.content
                    if isinstance(inner, Media) or (isinstance(inner, Opaque) and not always)
                ]
                for inner in leaving:
                    history.report(IN_RESULT, turn, result, inner)
                    inner.index, inner.field, inner.slot = result.index, result.field, result.slot
                if leaving:
                    gone = set(leaving)
                    result.content = [inner for inner in result.content if inner not in gone] or [Text(MOVED_OUT)]
                    moved += [inner for inner in leaving if isinstance(inner, Media)]
    history.turns = [*out, _attached(moved)] if moved else out


def _attached(moved: list[Block]) -> Turn:
    label: Block = Text(FROM_TOOL)
    return Turn(USER, [label, *moved], None, moved[0].index)


def limit_image_count(history: History, policy: Policy) -> None:
    images = [found for found in attachments(history) if found.media.kind == "image"]
    excess = len(images) + history.earlier.images - policy.max_images
    for found in images[:excess] if policy.max_images and excess > 0 else []:
        found.leave_out(history, TOO_MANY, "the request has too many")


def limit_images_per_message(history: History, policy: Policy) -> None:
    if not policy.max_images_per_message:
        return
    later: dict[Turn, int] = {}
    for found in reversed(attachments(history)):
        if found.result is None and found.media.kind == "image":
            later[found.turn] = later.get(found.turn, 0) + 1
            if later[found.turn] > policy.max_images_per_message:
                found.leave_out(history, TOO_MANY, "the message has too many")


def limit_request_size(history: History, policy: Policy) -> None:
    limit = policy.max_request_bytes
    if not limit or history.size <= limit // 2 or not history.output.on_wire:
        return
    # The input also holds what is never sent, so count what is left.
    excess = sum([_weight(block) for turn in history.turns for block in turn.blocks]) - limit
    excess += _json_size(without(history.envelope, history.output.key))
    for found in attachments(history):
        if excess > 0 and found.media.data:
            excess -= _weight(found.media) - 2 * _OVERHEAD
            found.leave_out(history, TOO_LARGE, "the request is too large")
    if excess > 0:
        raise TOO_LARGE.unrepairable(history.source.key)


_OVERHEAD: Final = 64


def _weight(block: Block) -> int:
    if isinstance(block, Result):
        return _OVERHEAD + sum([_weight(inner) for inner in block.content])
    payload: object = block.raw
    if isinstance(block, Media):
        return _OVERHEAD + len(block.data or "") * (4 if isinstance(block.data, bytes) else 3) // 3
    if isinstance(block, Text):
        payload = block.text
    return _OVERHEAD + _json_size(payload)


def _json_size(value: object) -> int:
    try:
        return len(to_json(value).encode())
    except InputError:  # a file or an SDK's own setting
        return 0
