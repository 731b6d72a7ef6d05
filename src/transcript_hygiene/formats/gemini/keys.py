"""Keys are read in camel or snake case, and written in the case that their object already has."""

from functools import cache
from typing import Any, Final

from ...core.values import Json, as_dict

_SNAKE: Final = {
    "functionCall": "function_call", "functionResponse": "function_response", "thoughtSignature": "thought_signature",
    "inlineData": "inline_data", "fileData": "file_data", "mimeType": "mime_type", "fileUri": "file_uri",
    "systemInstruction": "system_instruction", "generationConfig": "generation_config", "toolConfig": "tool_config",
    "maxOutputTokens": "max_output_tokens", "functionDeclarations": "function_declarations",
    "parametersJsonSchema": "parameters_json_schema", "functionCallingConfig": "function_calling_config",
    "allowedFunctionNames": "allowed_function_names", "cachedContent": "cached_content",
    "executableCode": "executable_code", "codeExecutionResult": "code_execution_result",
    "usageMetadata": "usage_metadata", "finishReason": "finish_reason", "modelVersion": "model_version",
}  # fmt: skip


def lookup(source: Json, key: str) -> Any:
    value = source.get(key)
    return source.get(_SNAKE[key]) if value is None else value


def spelling(source: Json, key: str) -> str:
    return _SNAKE[key] if _SNAKE[key] in source and source.get(key) is None else key


def both_spellings(*keys: str) -> list[str]:
    return [*keys, *[_SNAKE[key] for key in keys if key in _SNAKE]]


@cache
def snake(key: str) -> str:
    return "".join([f"_{letter.lower()}" if letter.isupper() else letter for letter in key])


def field(source: object, key: str) -> Any:
    """As `lookup`, for any key and any value. That one is for the few keys that every part is asked for."""
    fields = as_dict(source)
    value = fields.get(key)
    return fields.get(snake(key)) if value is None else value


def camel(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join([word.capitalize() for word in rest]) if first else key


def by_number(names: list[str], value: Any) -> Any:
    """Google's older SDKs send an enum as its number."""
    return names[value] if type(value) is int and 0 <= value < len(names) else value
