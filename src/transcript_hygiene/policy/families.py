"""Reads a model's family and generation from its id. An id without a known version is the newest of its family."""

import re
from functools import lru_cache
from typing import NamedTuple

NEWEST = (99, 0)

_FAMILIES = {
    "claude": r"claude",
    "gemini": r"gemini",
    "gemma": r"gemma",
    "mistral": r"mistral|mixtral|ministral|codestral|devstral|magistral|pixtral|voxtral",
    "kimi": r"kimi",
    "mimo": r"mimo",
    "deepseek": r"deepseek",
    "minimax": r"minimax",
    "qwen": r"qwen|qwq",
    "grok": r"grok",
    "nova": r"(?<![a-z])nova",
    "llama": r"(?<![a-z])llama",
    "gpt-oss": r"gpt-oss",
    "gpt": r"gpt|codex|(?<![a-z0-9])o\d(?![a-z0-9])",
}
_VERSION = r"(\d{1,2})(?!\d)(?:[-.](\d)(?![\db]))?"
_VERSIONS = {
    "claude": r"claude-(?:[a-z]+-)?v?" + _VERSION,
    "gemini": r"gemini-(\d{1,2})(?!\d)(?:\.(\d+))?",
    "gemma": r"gemma-?(\d)(?![\db])()",
    "kimi": r"kimi-k(\d)(?:[.p](\d))?",
    "qwen": r"qwen(\d)(?:[.p](\d))?",
    "gpt": r"gpt-(\d)(?:\.?(\d))?",
}
_UNNUMBERED = {"claude-mythos-preview": (4, 6), "claude-instant": (1, 0), "qwq": (2, 5), "gemma-7b": (1, 0)}


class Model(NamedTuple):
    id: str  # in lower case
    family: str
    version: tuple[int, int]

    def named(self, pattern: str) -> bool:
        return re.search(pattern, self.id) is not None

    def since(self, family: str, major: int = 0, minor: int = 0) -> bool:
        return self.family == family and self.version >= (major, minor)

    def before(self, family: str, major: int, minor: int = 0) -> bool:
        return self.family == family and self.version < (major, minor)

    def between(self, family: str, first: tuple[int, int], last: tuple[int, int] = (98, 0)) -> bool:
        """False without a known version, so that an alias or a deployment's name does not cost a setting."""
        return self.family == family and first <= self.version <= last

    @property
    def prefix_bound(self) -> bool:
        return self.since("claude", 5, 1 if self.named("fable|mythos") else 5)

    @property
    def undated(self) -> str:
        """The id without its host prefix and release date: replies name a snapshot, requests an alias."""
        return re.sub(r"-\d{4}-?\d\d-?\d\d$", "", self.id.rpartition("/")[2])


@lru_cache(maxsize=512)
def identify(model: str) -> Model:
    name = re.sub(r"[_ ]", "-", model[:300].lower())
    family = next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), "")
    version = next((known for word, known in _UNNUMBERED.items() if word in name), NEWEST)
    if version == NEWEST and family in _VERSIONS and (found := re.search(_VERSIONS[family], name)):
        version = (int(found[1]), int(found[2] or 0))
    return Model(name, family, version)
