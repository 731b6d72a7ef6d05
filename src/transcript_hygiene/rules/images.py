"""Images that are unreadable, mislabelled or too big."""

from typing import Final

from ..core.changes import rule
from ..core.model import Call, History, Result
from ..core.values import MB, to_base64, to_bytes
from ..policy import Policy
from .media import Attachment, attachments
from .pictures import DECODED, Limits, examine, shrink

INVALID: Final = rule(
    "image-invalid",
    "refused",
    "An image is corrupt, badly encoded, or of a type that the target does not read.",
    "It is encoded again if it can be read, and becomes a note if not.",
    r"does not appear to be a valid .{0,20}image",
    r"You uploaded an unsupported image",
    r"Could not process image|Failed to load image",
)
TYPE_MISMATCH: Final = rule(
    "image-type-mismatch",
    "refused",
    "An image's declared type is not that of its bytes.",
    "The label is corrected.",
    r"but the image appears to be an? image/",
)
TOO_BIG: Final = rule(
    "image-too-big",
    "refused",
    "An image has too many pixels or bytes.",
    "It is scaled down and compressed.",
    r"image dimensions exceed max allowed size|many-image requests",
    r"image exceeds \d+ MB maximum",
)

_CROWD: Final = 20
_TIDY_BYTES: Final = 5 * MB


def fix_images(history: History, policy: Policy) -> None:
    found = attachments(history)
    if not found:
        return
    history.counted = [each.turn.index for each in found if _counts(each.media.kind, policy)]
    crowded = policy.crowded_image_max_side if is_crowded(history) else 0
    required = Limits(crowded or policy.image_max_side, policy.image_max_bytes, policy.image_types)
    side = policy.image_max_dimension_px
    tidy = Limits(min(side, required.side or side), min(required.size, _TIDY_BYTES), required.types)
    screenshots = _screenshots(history)
    for each in found:
        if each.media.kind == "image" and each.media.data is not None:
            wanted = tidy if history.tidy and each.result not in screenshots else required
            _fix(history, policy, each, required, wanted)


def is_crowded(history: History) -> bool:
    return len(history.counted) + history.earlier.images > _CROWD


def _counts(kind: str, policy: Policy) -> bool:
    return kind == "image" or (kind == "document" and policy.documents_crowd)


def _screenshots(history: History) -> set[Result]:
    """Scaling one of these would move the coordinates that a computer-use agent clicks on."""
    calls = [block for turn in history.turns for block in turn.blocks if isinstance(block, Call)]
    return {call.result for call in calls if call.result is not None and call.name.lower().startswith("computer")}


def _fix(history: History, policy: Policy, found: Attachment, required: Limits, wanted: Limits) -> None:
    media = found.media
    data = media.data or ""
    picture = examine(data, wanted)
    if picture.problem:
        if picture.media_type or media.media_type not in required.types - DECODED:
            found.leave_out(history, INVALID, picture.problem)
        return
    if not picture.fits(wanted):
        smaller = shrink(data, wanted)
        if smaller is None:
            found.leave_out(history, TOO_BIG, "it could not be made small enough")
            return
        media.media_type = smaller.media_type
        media.data = to_bytes(smaller.data) if isinstance(data, bytes) else smaller.data
        found.report(history, TOO_BIG if picture.media_type in wanted.types else INVALID, not picture.fits(required))
        return
    # Writers use the standard alphabet when they convert.
    alphabet_passes = history.converting or policy.url_safe_base64
    if picture.encoding == "loose" or (picture.encoding and not alphabet_passes):
        media.data = to_base64(to_bytes(data))
        found.report(history, INVALID)
    if media.media_type != picture.media_type:
        needed = policy.checks_image_type or media.media_type not in required.types
        if needed or history.tidy or history.converting:
            media.media_type = picture.media_type
            found.report(history, TYPE_MISMATCH, needed or not history.tidy)
