"""Writes Messages requests."""

from typing import Any

from ...core.history import History
from ...core.model import Block, Call, Data, Media, Opaque, Reasoning, Result, Text
from ...core.values import Json, as_dict, to_base64, to_json
from ...rules.media import text_in
from ..attachments import has_source, is_pdf, on_web
from ..block_writer import BlockWriter
from ..writing import original
from .settings import marker, system_blocks


def carries(block: Block) -> bool:
    if not isinstance(block, Media):
        return block.native is None
    if block.kind == "image" or is_pdf(block):
        return block.data is not None or on_web(block)
    return block.media_type.startswith("text/") and bool(block.data)


class Writer(BlockWriter):
    takes_strings = True

    def write_block(self, history: History, block: Block) -> Json:
        if isinstance(block, Opaque):
            return as_dict(block.raw)
        given = original(history, block)
        written: Json
        if isinstance(block, Text):
            written = {"type": "text", "text": block.text}
        elif isinstance(block, Call):
            written = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
        elif isinstance(block, Result):
            written = self._write_result(history, block, given)
        elif isinstance(block, Reasoning):
            if block.redacted:
                written = {"type": "redacted_thinking", "data": block.signature}
            else:
                written = {"type": "thinking", "thinking": block.text, "signature": block.signature}
        elif isinstance(block, Media):
            written = {"type": block.kind}
            if has_source(block):
                written["source"] = _source(block)
            if block.name and block.kind == "document":
                written["title"] = block.name
            if block.context and block.kind == "document":
                written["context"] = block.context
        else:
            return {"type": "text", "text": to_json(block.value if isinstance(block, Data) else None)}
        return {**given, **written} if given else written

    def with_cache_marker(self, written: Json, ttl: str) -> list[Json]:
        return [{**written, "cache_control": marker("ephemeral", ttl)}]

    def _write_result(self, history: History, result: Result, given: Json) -> Json:
        written: Json = {"type": "tool_result", "tool_use_id": result.id}
        if result.content_edited or not given:
            content = result.content
            if (
                len(content) == 1
                and isinstance(content[0], Text)
                and (history.converts(result) or content[0].raw is None)
            ):
                written["content"] = content[0].text
            else:
                written["content"] = self.write_blocks(history, content)
        if result.toolset and not given:
            written["toolset_name"] = result.toolset
        if result.is_error or given.get("is_error") is True:
            written["is_error"] = result.is_error
        return written


def _source(media: Media) -> Json:
    if media.url:
        return {"type": "url", "url": media.url}
    if media.media_type.startswith("text/"):
        return {"type": "text", "media_type": "text/plain", "data": text_in(media)}
    return {"type": "base64", "media_type": media.media_type, "data": to_base64(media.data)}


def with_system(history: History, blocks: list[Block]) -> Json:
    system: list[Any] = [*system_blocks(history.envelope), *Writer().write_blocks(history, blocks)]
    return {
        **history.envelope,
        "system": system[0]["text"] if len(system) == 1 and len(system[0]) == 2 and "text" in system[0] else system,
    }
