"""Gemini's generateContent. Keys are read in either style, and written in the style that a part already has."""

from typing import Any, Final

from ..core.errors import InputError
from ..core.model import (
    ASSISTANT,
    USER,
    Block,
    Call,
    Data,
    Facts,
    History,
    Media,
    Opaque,
    Reasoning,
    Result,
    Text,
    Turn,
)
from ..core.values import Json, as_data, as_dict, as_id, as_list, as_text, dicts, present, to_base64, without
from ..policy import Policy
from ..rules.reasoning import BYPASS
from .base import MALFORMED, Reply, Settings, kind_of, on_web, text_of, type_by_name
from .blocks import BlockFormat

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
_MODES: Final = {"AUTO": "auto", "ANY": "required", "NONE": "none", "VALIDATED": "auto"}
_MODIFIERS: Final = frozenset({"thought", "thoughtSignature", "thought_signature"})
_ENCODED_BYPASS: Final = to_base64(BYPASS.encode())


def _get(source: Json, key: str) -> Any:
    value = source.get(key)
    return source.get(_SNAKE[key]) if value is None else value


def _style(source: Json, key: str) -> str:
    return _SNAKE[key] if _SNAKE[key] in source and source.get(key) is None else key


def _both(*keys: str) -> list[str]:
    return [*keys, *[_SNAKE[key] for key in keys if key in _SNAKE]]


def _as_content(entry: Any) -> Any:
    """The SDK also takes a bare string or part where a content belongs."""
    if isinstance(entry, str):
        return {"role": USER, "parts": [{"text": entry}]}
    if isinstance(entry, dict) and "parts" not in entry and "role" not in entry:
        return {"role": "model" if _get(entry, "functionCall") else USER, "parts": [entry]}
    if isinstance(entry, dict) and isinstance(entry.get("parts"), dict):
        return {**entry, "parts": [entry["parts"]]}
    return entry


def _read_media(raw: Json) -> Media | None:
    inline = _get(raw, "inlineData")
    spec = as_dict(_get(raw, "fileData") if inline is None else inline)
    if not spec:
        return None
    url = as_text(_get(spec, "fileUri"))
    media_type = as_text(_get(spec, "mimeType")) or type_by_name(url)
    media = Media(kind_of(media_type), media_type)
    media.url = url
    media.data = None if inline is None else as_data(spec.get("data"))
    return media


def _is_words(block: Block) -> bool:
    return isinstance(block, (Text, Data))


def _json_schema(schema: Any) -> Any:
    """Gemini's own schemas spell types in capitals."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        k: v.lower() if k == "type" and isinstance(v, str) else _json_schema(v)
        for k, v in schema.items()
        if v is not None
    }


def _options(body: Json) -> Json:
    """The SDK keeps in `config` what the REST body has at its top and in `generationConfig`."""
    return {**without(body, "config"), **as_dict(body.get("config"))}


def _system_parts(body: Json) -> list[Any]:
    system = _get(_options(body), "systemInstruction")
    entries = system if isinstance(system, list) else [system] if system else []
    return [part for entry in entries for part in as_list(as_dict(_as_content(entry)).get("parts"))]


class Gemini(BlockFormat):
    name = "gemini"
    key = "contents"
    field = "parts"
    assistant = "model"
    result_field = "functionResponse.parts"
    needs_ids = False
    system_keys: tuple[str, ...] = ("systemInstruction", "system_instruction")

    def recognises(self, message: Json) -> bool:
        return "parts" in message or (message.get("role") == "model" and "content" not in message)

    def carries(self, block: Block) -> bool:
        if isinstance(block, Media):
            return block.data is not None or (bool(block.media_type) and (on_web(block) or block.url.startswith("gs:")))
        return block.native is None and not (isinstance(block, Reasoning) and block.redacted)

    def shows_media_in(self, role: str) -> bool:
        return role == ASSISTANT

    def messages_of(self, body: Json) -> list[Any]:
        contents = body.get(self.key)
        if not isinstance(contents, (list, dict, str)):
            raise InputError("a gemini request needs a list here", self.key)
        given = contents if isinstance(contents, list) else [contents]
        read = [_as_content(entry) for entry in given]
        return given if all(a is b for a, b in zip(given, read, strict=True)) else read

    def role_of(self, given: object) -> str:
        if given is None or given == USER:
            return USER
        name = as_text(given).lower()
        return ASSISTANT if name == "model" else USER if name in ("", USER, "function", "tool") else ""

    def read_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        block = self._read_data(history, raw, turn)
        signature = _get(raw, "thoughtSignature")
        if block is None and not signature:
            history.report(MALFORMED, turn)
            return None
        block = block or Opaque(self.name)
        if signature:
            block.signature = to_base64(signature) if isinstance(signature, bytes) else as_text(signature) or "?"
        return block

    def _read_data(self, history: History, raw: Json, turn: Turn) -> Block | None:
        call, response = _get(raw, "functionCall"), _get(raw, "functionResponse")
        if call is not None:
            spec = as_dict(call)
            return Call(
                as_id(spec.get("id")), as_text(spec.get("name")), {} if spec.get("args") is None else spec["args"]
            )
        if response is not None:
            return self._read_result(history, as_dict(response), turn)
        if raw.get("text") is not None:
            return (
                Reasoning(as_text(raw["text"]))
                if raw.get("thought") and turn.role == ASSISTANT
                else text_of(history, raw)
            )
        media = _read_media(raw)
        if media is not None or all(value is None or key in _MODIFIERS for key, value in raw.items()):
            return media
        code = as_text(as_dict(_get(raw, "executableCode")).get("code"))
        output = as_text(as_dict(_get(raw, "codeExecutionResult")).get("output"))
        return Opaque(self.name, f"[Ran this code]\n{code}" if code else f"[It printed]\n{output}" if output else "")

    def read_inner_block(self, history: History, raw: Json, turn: Turn) -> Block | None:
        return _read_media(raw) or Opaque(self.name)

    def _read_result(self, history: History, spec: Json, turn: Turn) -> Result:
        result = Result(as_id(spec.get("id")), [])
        result.name = as_text(spec.get("name"))
        response = spec.get("response")
        if isinstance(response, dict):
            only = response.get("output", response.get("error")) if len(response) == 1 else None
            result.is_error = len(response) == 1 and "error" in response
            result.content.append(Text(only) if isinstance(only, str) else Data(response))
        elif response is not None:
            result.content.append(Text(response) if isinstance(response, str) else Data(response))
            result.reshaped = True
            history.malformed.append(result)
        if spec.get("parts"):
            self.read_inner(history, result, as_list(spec["parts"]), turn)
        return result

    def write_block(self, history: History, block: Block) -> Json:
        if isinstance(block, Opaque):
            own = as_dict(block.raw)
            return (
                own
                if block.signature or not _get(own, "thoughtSignature")
                else without(own, *_both("thoughtSignature"))
            )
        own = self.own(history, block)
        part = self._write_data(history, block, own)
        if own:
            part = {**(own if block.signature else without(own, *_both("thoughtSignature"))), **part}
        if block.signature == BYPASS:
            part[_style(own, "thoughtSignature") if own else "thoughtSignature"] = _ENCODED_BYPASS
        elif block.signature and not own:
            part["thoughtSignature"] = block.signature
        return part

    def _write_data(self, history: History, block: Block, own: Json) -> Json:
        if isinstance(block, Text):
            return {"text": block.text}
        if isinstance(block, Reasoning):
            return {"text": block.text, "thought": True}
        if isinstance(block, Call):
            key, spec = "functionCall", {"name": block.name, "args": block.arguments}
            if block.id:
                spec["id"] = block.id
        elif isinstance(block, Result):
            key, spec = "functionResponse", self._write_result(history, block, bool(own))
        elif isinstance(block, Media) and block.data is not None:
            key = "inlineData"
            spec = {_style(as_dict(_get(own, key)), "mimeType"): block.media_type, "data": to_base64(block.data)}
        elif isinstance(block, Media) and not own:
            key, spec = "fileData", {"mimeType": block.media_type, "fileUri": block.url}
        else:
            return {}
        return {_style(own, key): {**as_dict(_get(own, key)), **spec}} if own else {key: spec}

    def _write_result(self, history: History, result: Result, patching: bool) -> Json:
        spec: Json = {"name": result.name}
        if result.id:
            spec["id"] = result.id
        if patching and not result.reshaped:
            return spec
        attached = [inner for inner in result.content if not _is_words(inner)]
        first = result.content[0] if len(result.content) == len(attached) + 1 else None
        value = first.value if isinstance(first, Data) else result.text()
        spec["response"] = value if isinstance(value, dict) else {"error" if result.is_error else "output": value}
        if attached or patching:
            spec["parts"] = self.write_blocks(history, attached) or None
        return spec

    def read_settings(self, body: Json) -> Settings:
        options = _options(body)
        generation = as_dict(_get(options, "generationConfig"))
        settings = Settings(_get(generation, "maxOutputTokens") or _get(options, "maxOutputTokens"))
        carried = _both(
            "model", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "maxOutputTokens"
        )
        settings.leave(options, "", *carried)
        settings.leave(generation, "generationConfig", *_both("maxOutputTokens"))
        settings.system = [Text(as_text(part.get("text"))) for part in dicts(_system_parts(body))]
        tools = options.get("tools")
        for n, tool in enumerate([tools] if isinstance(tools, dict) else dicts(tools)):
            settings.left += [
                f"tools.{n}.{k}" for k, v in tool.items() if v is not None and k not in _both("functionDeclarations")
            ]
            for m, spec in enumerate(dicts(_get(tool, "functionDeclarations"))):
                schema = _get(spec, "parametersJsonSchema") or _json_schema(spec.get("parameters"))
                settings.add_tool(
                    spec, schema, f"tools.{n}.functionDeclarations.{m}", *_both("parameters", "parametersJsonSchema")
                )
        config = as_dict(_get(as_dict(_get(options, "toolConfig")), "functionCallingConfig"))
        names = as_list(_get(config, "allowedFunctionNames"))
        settings.choice = _MODES.get(as_text(config.get("mode")).upper(), "")
        if settings.choice == "required" and len(names) == 1:
            settings.choice, settings.chosen = "tool", as_text(names[0])
        elif names and len(names) < len(settings.tools):
            settings.left.append("toolConfig.functionCallingConfig.allowedFunctionNames")
        return settings

    def write_settings(self, settings: Settings, policy: Policy) -> Json:
        body: Json = {}
        if settings.limit:
            body["generationConfig"] = {"maxOutputTokens": settings.limit}
        if settings.tools:
            specs = [
                present({"name": t.name, "description": t.description, "parametersJsonSchema": t.schema})
                for t in settings.tools
            ]
            body["tools"] = [{"functionDeclarations": specs}]
        if settings.choice:
            mode = "ANY" if settings.choice in ("required", "tool") else settings.choice.upper()
            names = [settings.chosen] if settings.chosen else None
            body["toolConfig"] = {"functionCallingConfig": present({"mode": mode, "allowedFunctionNames": names})}
        return body

    def with_system(self, history: History, blocks: list[Block]) -> Json:
        body = history.envelope
        system = {"parts": _system_parts(body) + self.write_blocks(history, blocks)}
        if isinstance(body.get("config"), dict):
            return {**body, "config": {**body["config"], _style(body["config"], "systemInstruction"): system}}
        return {**body, _style(body, "systemInstruction"): system}

    def facts(self, body: Json) -> Facts:
        return Facts(held="cachedContent" if _get(_options(body), "cachedContent") else "")

    def sdk_arguments(self, request: Json, model: str) -> Json:
        options = _options(request)
        config = {
            **without(options, *_both("model", "contents", "generationConfig")),
            **as_dict(_get(options, "generationConfig")),
        }
        return {"model": model, "contents": request[self.key], "config": config}

    def read_reply(self, response: Json) -> Reply | None:
        if "candidates" not in response:
            return None
        first = as_dict(next(iter(as_list(response["candidates"])), None))
        content = {"role": "model", "parts": as_list(as_dict(first.get("content")).get("parts"))}
        reason = as_text(_get(first, "finishReason"))
        stop = "length" if reason == "MAX_TOKENS" else "stop" if reason in ("", "STOP") else "error"
        return Reply([content], as_text(_get(response, "modelVersion")), stop, as_dict(_get(response, "usageMetadata")))
