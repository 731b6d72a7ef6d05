"""What another format can be given of a generateContent history."""

from typing import Final

from ...core.carried import Carried, Keys, keys
from ...core.model import Block, Call, Data, Result, Text
from ...core.values import Json, as_dict, as_id, as_object, as_text, present, without
from .keys import field, snake


def _in_both_cases(names: str, **nested: Keys) -> Keys:
    camel = keys(names, **nested)
    return {**camel, **{snake(name): inner for name, inner in camel.items()}}


_MEDIA: Final = _in_both_cases("mimeType data fileUri displayName")
CARRIED: Final = Carried(
    message=keys("role parts"),
    text=_in_both_cases("text thought thoughtSignature"),
    call=_in_both_cases("thought thoughtSignature", functionCall=keys("id name args")),
    result=_in_both_cases("thought thoughtSignature", functionResponse=keys("id name response parts")),
    media=_in_both_cases("thought thoughtSignature", inlineData=_MEDIA, fileData=_MEDIA),
    reasoning=_in_both_cases("text thought thoughtSignature"),
)
_CODE_TOOL: Final = "code_execution"


def translate(raw: Json) -> list[Block] | None:
    if code := as_dict(field(raw, "executableCode")):
        return [Call(as_id(code.get("id")), _CODE_TOOL, present(without(code, "id")))]
    if ran := as_dict(field(raw, "codeExecutionResult")):
        failed = ran.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
        return [Result(as_id(ran.get("id")), [Text(as_text(ran.get("output")))], _CODE_TOOL, failed)]
    if call := as_dict(field(raw, "toolCall")):
        return [Call(as_id(call.get("id")), _tool_name(call), as_object(call.get("args")))]
    if answer := as_dict(field(raw, "toolResponse")):
        return [Result(as_id(answer.get("id")), [Data(answer.get("response") or {})], _tool_name(answer))]
    return None


def _tool_name(spec: Json) -> str:
    return as_text(field(spec, "toolType")).lower()
