"""Recognises the wrappers that runtimes put around text, and removes them without cutting real text."""

import re
from typing import Final

BEGIN: Final = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>"
END: Final = "<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"
DELIMITER_TAIL: Final = "_OPENCLAW_INTERNAL_CONTEXT>>>"
METADATA_TAG: Final = "⟦openclaw:ctx⟧"

_SILENT_TOKENS: Final = re.compile(r"(?i)[\W_]*+(?:no_reply[\W_]*+)++|\{\s*\"action\"\s*:\s*\"no_reply\"\s*\}")
_THINK_BLOCK: Final = re.compile(r"(?is)<(think|thinking|thought)>.*?</\1>\s*")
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
    lines = text.split("\n")
    spans = _wrapper_spans([line.strip() for line in lines], context)
    if not spans:
        return text
    pieces = []
    start = 0
    for first, after in [*spans, (len(lines), len(lines))]:
        pieces.append("\n".join(lines[start:first]).strip("\r\n"))
        start = after
    return "\n\n".join([piece for piece in pieces if piece.strip()])


def _wrapper_spans(lines: list[str], context: bool) -> list[tuple[int, int]]:
    """Line ranges of the outermost wrappers, in order."""
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    fence = -1
    for n, line in enumerate(lines):
        if context and line == END and opened:
            first = opened.pop()
            while spans and spans[-1][0] > first:
                spans.pop()
            spans.append((first, n + 1))
            fence = -1
        elif line.startswith(("```", "~~~")):
            if fence > 0 and lines[fence] == "```json" and lines[fence - 1].endswith(METADATA_TAG):
                spans.append((fence - 1, n + 1))
            fence = n if fence < 0 else -1
        elif context and line == BEGIN and fence < 0:
            opened.append(n)
    return spans
