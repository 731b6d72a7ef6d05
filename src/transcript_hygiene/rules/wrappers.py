"""Recognises the wrappers that runtimes put around text, and removes them without cutting real text."""

import re
from typing import Final

BEGIN: Final = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>"
END: Final = "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
DELIMITER_TAIL: Final = "_OPENCLAW_INTERNAL_CONTEXT>>>"
METADATA_TAG: Final = "⟦openclaw:ctx⟧"

_SILENT_TOKENS: Final = re.compile(r"(?i)[\W_]*+(?:no_reply[\W_]*+)++|\{\s*\"action\"\s*:\s*\"no_reply\"\s*\}")
_THINK_BLOCK: Final = re.compile(r"(?is)<(think|thinking|thought)>.*?</\1>\s*")
_MARKED_LINE: Final = re.compile(r"(?m)^[^\S\n]*+(?:```|~~~|<<<).*")  # a code fence, BEGIN or END
_SILENT_WORD: Final = "no_reply"
_LONGEST_SILENT: Final = 200


def wrap_context(body: str) -> str:
    return f"{BEGIN}\n{escape_delimiters(body)}\n{END}"


def escape_delimiters(text: str) -> str:
    return text.replace(BEGIN, "[[OPENCLAW_INTERNAL_CONTEXT_BEGIN]]").replace(END, "[[OPENCLAW_INTERNAL_CONTEXT_END]]")


def is_silent(text: str) -> bool:
    """Is this `NO_REPLY` and nothing else, give or take case, punctuation, JSON and a leading think block?"""
    if "_" not in text:
        return False
    text = text.strip()
    thought = _THINK_BLOCK.match(text) if text.startswith("<") else None
    if thought:
        text = text[thought.end() :]
    return len(text) <= _LONGEST_SILENT and _SILENT_WORD in text.lower() and _SILENT_TOKENS.fullmatch(text) is not None


def strip_internal(text: str, context: bool = True) -> str:
    """Remove inbound metadata and, with `context`, whole runtime-context blocks.

    Only complete wrappers go. An unclosed one, and anything inside a code fence, is somebody's real text.
    """
    if METADATA_TAG not in text and not (context and DELIMITER_TAIL in text):
        return text
    edges = [0, *_wrapper_edges(text, context), len(text)]
    if len(edges) == 2:
        return text
    pieces = [text[edges[n] : edges[n + 1]].strip("\r\n") for n in range(0, len(edges), 2)]
    return "\n\n".join([piece for piece in pieces if piece.strip()])


def _wrapper_edges(text: str, context: bool) -> list[int]:
    """Where each outermost wrapper starts and ends, in order."""
    edges: list[int] = []
    opened: list[int] = []
    fenced = False
    metadata = -1  # where the tagged line above the open fence starts
    for found in _MARKED_LINE.finditer(text):
        line = found[0].strip()
        if context and line == END and opened:
            start = opened.pop()
            while edges and edges[-2] > start:
                del edges[-2:]
            edges += (start, found.end())
            fenced = False
        elif line.startswith(("```", "~~~")):
            if not fenced:
                metadata = _tagged_line_before(text, found.start()) if line == "```json" else -1
            elif metadata >= 0:
                edges += (metadata, found.end())
            fenced = not fenced
        elif context and line == BEGIN and not fenced:
            opened.append(found.start())
    return edges


def _tagged_line_before(text: str, at: int) -> int:
    start = text.rfind("\n", 0, max(at - 1, 0)) + 1
    return start if text[start:at].rstrip().endswith(METADATA_TAG) else -1
