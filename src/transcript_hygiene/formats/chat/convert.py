"""What another format can be given of a Chat Completions history."""

from typing import Final

from ...core.carried import Carried, keys
from .read import SIGNED_FIELDS, TEXT_FIELDS

_LINK: Final = keys("url detail")
CARRIED: Final = Carried(
    message=keys(
        " ".join(["role content name tool_calls function_call refusal prefix", *TEXT_FIELDS, *SIGNED_FIELDS]),
        audio=keys("transcript"),
    ),
    text=keys("type text"),
    call=keys(
        "id type index",
        function=keys("name arguments"),
        custom=keys("name input"),
        extra_content=keys("", google=keys("thought_signature")),
    ),
    result=keys("role content tool_call_id name"),
    media=keys(
        "type document_name",
        image_url=_LINK,
        video_url=_LINK,
        audio_url=_LINK,
        document_url=_LINK,
        input_audio=keys("data format"),
        file=keys("file_data filename"),
    ),
    reasoning=keys("type thinking closed"),
)
