"""Arranges a request as keywords for google-genai, which takes its settings in `config` and refuses unknown ones."""

from typing import Any, Final

from ...core.values import Json, as_dict, as_list, without
from ...policy import Policy
from ...policy.rows import words
from .keys import camel, spelling
from .schema import json_schema

_GENERATION: Final = words(
    "temperature topP topK candidateCount maxOutputTokens stopSequences responseLogprobs logprobs presencePenalty "
    "frequencyPenalty seed responseMimeType responseSchema responseJsonSchema responseModalities mediaResolution "
    "speechConfig thinkingConfig imageConfig"
)
_GEMINI_TOP: Final = words("systemInstruction tools toolConfig safetySettings cachedContent")


def for_gemini(request: Json, model: str, policy: Policy) -> Json:
    config: Json = {}
    extra: Json = {}
    for key, value in without(request, "model", "contents", "config").items():
        if camel(key) == "generationConfig":
            for name, inner in as_dict(value).items():
                (config if camel(name) in _GENERATION else extra.setdefault("generationConfig", {}))[name] = inner
        elif key == "tools" and isinstance(value, (dict, list)):
            config[key] = [_without_numbered_types(each) for each in ([value] if isinstance(value, dict) else value)]
        elif value is not None:
            (config if camel(key) in _GEMINI_TOP else extra)[key] = value
    if extra:
        config["http_options"] = {"extra_body": extra}
    return {"model": model, "contents": request["contents"], "config": {**config, **as_dict(request.get("config"))}}


def _without_numbered_types(group: Any) -> Any:
    """The server takes a schema whose types are numbers, and this SDK does not."""
    key = spelling(as_dict(group), "functionDeclarations")
    declared = [
        {**without(each, "parameters"), "parametersJsonSchema": json_schema(each["parameters"])}
        if isinstance(as_dict(as_dict(each).get("parameters")).get("type"), int)
        else each
        for each in as_list(as_dict(group).get(key))
    ]
    return {**group, key: declared} if declared else group
