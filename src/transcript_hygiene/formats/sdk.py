"""Arranges a request as keywords for the anthropic or openai SDK. Nothing here imports one.

An SDK refuses a keyword that it does not know, and its versions know different ones. So only long-standing keywords
are used, and the rest goes in `extra_body`, which the SDK merges into what it sends.
"""

import re
from typing import Final

from ..core.values import Json, as_count, as_dict, without
from ..policy import Policy
from ..policy.rows import words

_CLIENT: Final = "extra_headers extra_query timeout model stream tools tool_choice metadata service_tier"
_OPENAI: Final = f"{_CLIENT} temperature top_p parallel_tool_calls store user top_logprobs"
_MESSAGES: Final = words(f"{_CLIENT} messages max_tokens system stop_sequences thinking output_config betas")
_CHAT: Final = words(
    f"{_OPENAI} messages max_tokens max_completion_tokens stop seed n response_format reasoning_effort stream_options "
    "presence_penalty frequency_penalty logit_bias logprobs functions function_call audio modalities prediction"
)
_RESPONSES: Final = words(
    f"{_OPENAI} input instructions max_output_tokens reasoning text text_format include previous_response_id "
    "conversation prompt truncation background"
)
# The anthropic SDK raises for a call that neither streams nor has a timeout, if it expects over ten minutes of output.
_TOKENS_AN_HOUR: Final = 128_000
_SLOW_MODELS: Final = r"opus-4(-[01]|[-@]2025|$)"


def _with_extra_body(request: Json, model: str, keywords: frozenset[str]) -> Json:
    # A class, as `parse` takes for its output, is for the SDK and not for the wire.
    extra = {key: value for key, value in request.items() if key not in keywords and not isinstance(value, type)}
    arguments = {"model": model, **without(request, *extra)}
    extra = {**without(extra, "extra_body"), **as_dict(request.get("extra_body"))}
    return {**arguments, "extra_body": extra} if extra else arguments


def for_messages(request: Json, model: str, policy: Policy) -> Json:
    arguments = _with_extra_body(request, model, _MESSAGES)
    limit = as_count(request.get("max_tokens")) or 0
    if limit > (8192 if re.search(_SLOW_MODELS, model) else _TOKENS_AN_HOUR // 6) and not request.get("stream"):
        arguments.setdefault("timeout", max(600, 3600 * limit // _TOKENS_AN_HOUR))
    return arguments


def for_chat(request: Json, model: str, policy: Policy) -> Json:
    if policy.sdk_has_extra_body:
        return _with_extra_body(request, model, _CHAT)
    return {"model": model, **without(request, "stream_options")}  # mistralai has no keyword, and always streams usage


def for_responses(request: Json, model: str, policy: Policy) -> Json:
    return _with_extra_body(request, model, _RESPONSES)
