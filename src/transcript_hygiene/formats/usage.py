"""Token usage in one shape, from the spellings of every provider."""

from typing import Final

from ..core.values import Json, as_count, as_dict, dicts, patched

_NAMES: Final[dict[str, tuple[str, ...]]] = {
    "input": (
        "input", "input_tokens", "inputTokens", "prompt_tokens", "promptTokens",
        "promptTokenCount", "prompt_token_count",
    ),
    "output": (
        "output", "output_tokens", "outputTokens", "completion_tokens", "completionTokens",
        "candidatesTokenCount", "candidates_token_count",
    ),
    "cacheRead": ("cacheRead", "cache_read_input_tokens", "cacheReadInputTokens", "cache_read"),
    "cacheWrite": ("cacheWrite", "cache_creation_input_tokens", "cacheWriteInputTokens", "cache_write"),
}  # fmt: skip
_TOTALS: Final[tuple[str, ...]] = ("totalTokens", "total_tokens", "totalTokenCount", "total_token_count", "total")
# Parts of the input.
_CACHED: Final[tuple[str, ...]] = (
    "cached_tokens", "cachedContentTokenCount", "cached_content_token_count", "prompt_cache_hit_tokens",
    "num_cached_tokens",
)  # fmt: skip
_WRITTEN: Final[tuple[str, ...]] = ("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens")
_COUNTS: Final = list(_NAMES)
_COSTS: Final = [*_COUNTS, "total"]


def _number(source: Json, names: tuple[str, ...]) -> int | float:
    for name in names:
        value = source.get(name)
        if isinstance(value, (int, float)) and not isinstance(value, bool):
            return value if 0 <= value < 1e15 else 0
    return 0


def is_zero(usage: object) -> bool:
    source = as_dict(usage)
    return not (any(_number(source, names) for names in _NAMES.values()) or _number(source, _TOTALS))


def normalised(usage: object) -> Json:
    """The same object if it is complete. `input` leaves out cached tokens, which OpenAI and Google count in."""
    source = as_dict(usage)
    cost = as_dict(source.get("cost"))
    total = _sum_of_counts(source)
    if total >= 0 and len(cost) >= len(_COSTS):
        return source if isinstance(source.get("totalTokens"), int) else patched(source, "totalTokens", total)
    counts = _counts(source)
    counts["cost"] = {field: _number(cost, (field,)) for field in _COSTS}
    if not cost:
        counts["cost"]["total"] = _number(source, ("cost",))  # OpenRouter and LiteLLM give one number
    if cost.get("totalOrigin") == "provider-billed":
        counts["cost"]["totalOrigin"] = "provider-billed"
    if "contextUsage" in source:
        counts["contextUsage"] = source["contextUsage"]
    return counts


def _counts(source: Json) -> Json:
    counts: Json = {field: int(_number(source, names)) for field, names in _NAMES.items()}
    total = int(_number(source, _TOTALS))
    details = as_dict(source.get("prompt_tokens_details") or source.get("input_tokens_details"))
    cached = int(_number(details, _CACHED) or _number(source, _CACHED))
    counts["cacheRead"] = counts["cacheRead"] or cached
    counts["cacheWrite"] = counts["cacheWrite"] or int(_number(details, _WRITTEN))

    thoughts = int(_number(source, ("thoughtsTokenCount", "thoughts_token_count")))
    spent = as_dict(source.get("completion_tokens_details") or source.get("output_tokens_details"))
    reasoning = int(_number(spent, ("reasoning_tokens", "thinking_tokens")))
    # Google counts reasoning apart from the output. So does xAI, which only its total shows.
    counts["output"] += thoughts or (reasoning if total == counts["input"] + counts["output"] + reasoning else 0)

    in_cache = counts["cacheRead"] + counts["cacheWrite"]
    counted_in = cached or details or (total == counts["input"] + counts["output"] and "prompt_tokens" in source)
    if counted_in and in_cache <= counts["input"]:
        counts["input"] -= in_cache
    counts["input"] += int(_number(source, ("toolUsePromptTokenCount", "tool_use_prompt_token_count")))
    for step in dicts(source.get("iterations")):
        if step.get("type") == "compaction":  # Anthropic leaves it out of the other counts
            for field, names in _NAMES.items():
                counts[field] += int(_number(step, names))
    counts["totalTokens"] = total or sum(counts.values())
    if reasoning or thoughts:
        counts["reasoningTokens"] = reasoning or thoughts
    return counts


def _sum_of_counts(source: Json) -> int:
    """-1 unless all four are there."""
    total = 0
    for key in _COUNTS:
        value = as_count(source.get(key))
        if value is None:
            return -1
        total += value
    return total
