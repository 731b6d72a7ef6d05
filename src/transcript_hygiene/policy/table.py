"""The built-in policies. Every row that matches a target is laid over the defaults, from the top down."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..core.values import MB
from .families import Model
from .fields import WEB_IMAGES
from .providers import ANTHROPIC, BEDROCK, CHAT, GEMINI, RESPONSES


class Row(NamedTuple):
    title: str
    apis: tuple[str, ...]  # empty for all
    providers: tuple[str, ...]  # empty for all
    models: Callable[[Model], bool] | None
    fields: dict[str, Any]


def row(
    title: str, apis: str = "", providers: str = "", models: Callable[[Model], bool] | None = None, /, **fields: Any
) -> Row:
    return Row(title, tuple(apis.split()), tuple(providers.split()), models, fields)


def family(*names: str) -> Callable[[Model], bool]:
    return lambda model: model.family in names


def named(pattern: str) -> Callable[[Model], bool]:
    return lambda model: model.named(pattern)


CLAUDE = family("claude")
CLAUDE_APIS = f"{ANTHROPIC} {BEDROCK}"
TEMPLATE_HOSTS = "vllm llamacpp"
TIDY_IDS: dict[str, Any] = {"sanitize_mode": "full", "sanitize_tool_call_ids": True}
NO_TIDY_TURNS: dict[str, Any] = {
    "apply_google_turn_ordering": False,
    "validate_gemini_turns": False,
    "validate_anthropic_turns": False,
}

# fmt: off
TABLE = [
    # What holds for a whole format: all that an unknown host gets.
    row("Messages and Converse", CLAUDE_APIS,
        **TIDY_IDS, validate_anthropic_turns=True, apply_google_turn_ordering=True, system_position="leading"),
    row("Messages", ANTHROPIC, results_first=True),
    row("Converse", BEDROCK,
        id_charset="dotted", id_max_length=64, plain_tool_names=True, name_max_length=64, alternation="strict",
        refuses_blank_text=True, refuses_empty_messages=True, assistant_media=False, result_media="unknown",
        image_max_bytes=5 * MB, image_max_side=8000, max_images_per_message=20),
    row("generateContent", GEMINI,
        **TIDY_IDS, sanitize_thought_signatures=True, apply_google_turn_ordering=True, validate_gemini_turns=True,
        results_together=True, refuses_empty_messages=True, system_position="leading", first_turn="not-call",
        alternation="before-call", thought_signatures="checked", max_images=3000, url_safe_base64=True,
        image_types=WEB_IMAGES - {"image/gif"} | {"image/heic", "image/heif"}),
    row("Chat Completions", CHAT,
        **TIDY_IDS, drop_reasoning_from_history=True, apply_google_turn_ordering=True, validate_gemini_turns=True,
        validate_anthropic_turns=True, result_media="unknown"),
    row("Responses", RESPONSES,
        **TIDY_IDS, tool_call_id_mode="responses", ids_unique_in="nothing", results_adjacent=False,
        assert_pairing=True, terse_stand_in=True, reasoning_needs_same_model=True),

    # Claude, wherever it is hosted.
    row("Claude", "", "", CLAUDE,
        id_charset="plain", ids_unique_in="history", prefill="unless-thinking", checks_image_type=True,
        plain_declared_names=True,
        image_max_side=8000, crowded_image_max_side=2000, max_images=600, image_max_bytes=5 * MB),
    row("Claude", CLAUDE_APIS, "", CLAUDE,
        preserve_signatures=True, results_first=True, text_after_call="not-last", error_results_text_only=True,
        refuses_blank_text=True, refuses_empty_messages=True, refuses_trailing_reasoning=True, trims_prefill=True,
        result_media="accepted", refused_media=frozenset({"video", "audio"}), max_request_bytes=32 * MB),
    row("Claude", ANTHROPIC, "", CLAUDE, name_max_length=200, refuses_blank_in_results=True, image_max_bytes=10 * MB),
    row("Claude", ANTHROPIC, "anthropic", CLAUDE, preserve_native_anthropic_tool_use_ids=True),
    row("Claude before Opus 4.5 and Sonnet 4.6", CLAUDE_APIS, "",
        lambda m: m.before("claude", 4, 5 if m.named("opus") else 6), drop_thinking_blocks=True),
    row("Claude with a 200k context", "", "",
        lambda m: m.before("claude", 4, 6) and not m.named("sonnet-4"), max_images=100),
    row("Claude 4.6 and later", "", "", lambda m: m.since("claude", 4, 6), prefill="refused"),
    row("Claude 4.8 and later", CLAUDE_APIS, "", lambda m: m.since("claude", 4, 8), system_position="after-user"),
    row("Prefix-binding Claude", CLAUDE_APIS, "", lambda m: m.prefix_bound,
        prefix_bound=True, append_only_runtime_context=True),
    row("Claude", CLAUDE_APIS, "vertex", CLAUDE,
        image_max_bytes=5 * MB, documents_crowd=True, max_request_bytes=30 * MB),
    row("Claude", CLAUDE_APIS, "bedrock", CLAUDE,
        image_max_bytes=5 * MB, documents_crowd=True, max_request_bytes=20 * MB,
        refused_media=frozenset({"video", "audio", "image:url"})),
    row("Claude", ANTHROPIC, "bedrock", CLAUDE,
        refused_media=frozenset({"video", "audio", "image:url", "document:url"})),
    row("Claude", GEMINI, "antigravity", CLAUDE,
        preserve_signatures=True, refuses_blank_text=True, refuses_trailing_reasoning=True),

    # Other models on Converse.
    row("Nova, Llama, Mistral, Cohere, AI21, Writer", BEDROCK, "",
        named("nova|llama|mistral|cohere|ai21|writer"), first_turn="user"),
    row("Llama, Mistral, Writer", BEDROCK, "", named("llama|mistral|writer"), refuses_user_after_tool=True),
    row("Nova Pro", BEDROCK, "", named("nova-pro"), refuses_reasoning=True),

    # Gemini.
    row("Gemini before 3", GEMINI, "", lambda m: not m.since("gemini", 3), result_media="unknown"),
    row("Gemini", CHAT, "google vertex", family("gemini"), thought_signatures="checked"),
    row("Gemini 3 and later, image models aside", GEMINI, "",
        lambda m: m.since("gemini", 3) and not m.named("image"), thought_signatures="required"),
    row("Gemini 3 and later", CHAT, "google vertex", lambda m: m.since("gemini", 3), thought_signatures="required"),
    row("Gemini 3.5 Flash-Lite, 3.6 and later", "", "",
        lambda m: m.since("gemini", 3, 6) or m.named(r"gemini-3\.5-flash-lite"),
        prefill="refused", results_end_alone=True),
    row("Any model", GEMINI, "vertex", refuses_blank_text=True),

    # OpenAI.
    row("Any model", CHAT, "openai azure",
        **NO_TIDY_TURNS, sanitize_mode="images-only", reasoning_field="", id_max_length=64,
        plain_tool_names=True, strict_schema=True, output_limit_key="max_completion_tokens", assistant_media=False),
    row("GPT and o models", CHAT, "openai azure", family("gpt"),
        part_types=frozenset({"text", "image_url", "file", "refusal"})),
    row("GPT audio", CHAT, "openai azure", named("gpt.*audio"),
        part_types=frozenset({"text", "file", "refusal", "input_audio"})),
    row("GPT-4 and o models", CHAT, "openai azure",
        lambda m: m.before("gpt", 5) or m.named(r"^o\d"), id_max_length=40, result_media="refused"),
    row("o1-mini", CHAT, "openai azure", named("^o1-mini"), system_position="nowhere"),
    row("Any model", RESPONSES, "openai azure codex",
        checks_items=True, async_calls=True, id_max_length=64, plain_tool_names=True, strict_schema=True,
        append_only_runtime_context=True, refuses_trailing_reasoning=True, assistant_media=False),
    row("Any model", RESPONSES, "codex", stores_items=False, system_role="developer"),

    # Mistral.
    row("Mistral", "", "", family("mistral"), **TIDY_IDS, tool_call_id_mode="strict9"),
    row("Mistral", CHAT, "", family("mistral"), id_charset="nine", refuses_user_after_tool=True),
    row("Any model", CHAT, "mistral",
        **NO_TIDY_TURNS, tool_call_id_mode="strict9", id_charset="nine", plain_tool_names=True, name_max_length=64,
        arguments_may_be_objects=True, refuses_user_after_tool=True, refuses_empty_messages=True, prefill="flagged",
        system_position="not-after-reply", system_role="system", reasoning_field="", assistant_media=False,
        documents_as_urls=True,
        refused_fields=frozenset({"reasoning_content", "thinking_blocks", "reasoning", "reasoning_details"})),
    row("Models of 2024", CHAT, "mistral", named(r"-24\d\d|open-mi[sx]tral"), refused_media=frozenset({"document"})),

    # Models that want their reasoning back.
    row("Kimi", "", "", family("kimi"), preserve_native_kimi_ids=True),
    row("Kimi K2.5 and later, Kimi thinking, MiMo, DeepSeek V4", CHAT, "",
        lambda m: m.since("kimi", 2, 5) or m.named(r"kimi.*thinking|mimo|deepseek-v[4-9]"),
        drop_reasoning_from_history=False),
    row("Any model", CHAT, "moonshot", refuses_empty_messages=True, system_role="system"),
    row("Kimi K2.5 and later, Kimi thinking", CHAT, "moonshot",
        lambda m: m.since("kimi", 2, 5) or m.named("thinking"), requires_reasoning="open-turn"),
    row("Any model", CHAT, "deepseek",
        drop_reasoning_from_history=False, requires_reasoning="with-tools", strict_schema=True, system_role="system"),
    row("deepseek-chat", CHAT, "deepseek", named("^deepseek-chat$"), thinks_by_default=False),
    row("Text-only DeepSeek", CHAT, "deepseek", named("^deepseek-(chat|reasoner|v4-flash|v4-pro)$"),
        part_types=frozenset({"text"})),
    row("Any model", RESPONSES, "deepseek", results_adjacent=True, text_after_call="never"),
    row("Any model", CHAT, "minimax llamacpp", arguments_must_parse=True),

    # Routers and fast hosts.
    row("Any model", CHAT, "openrouter",
        **NO_TIDY_TURNS, sanitize_tool_call_ids=False, drop_reasoning_from_history=False, reasoning_field="reasoning"),
    row("Gemini", CHAT, "openrouter", family("gemini"), sanitize_thought_signatures=True),
    row("GPT", CHAT, "openrouter", family("gpt"), id_max_length=64, plain_tool_names=True),
    row("Any model", CHAT, "groq",
        refused_fields=frozenset({"reasoning_content", "annotations", "thinking_blocks", "reasoning_details"}),
        reasoning_field="reasoning"),
    row("Any model", CHAT, "cerebras", refused_fields=frozenset({"reasoning_content"}), reasoning_field="reasoning"),
    row("Any model", CHAT, "groq cerebras vllm llamacpp ollama", refused_media=frozenset({"document"})),
    row("Any model", "", "xai", refuses_empty_messages=True),

    # The models' stock chat templates.
    row("Any model", CHAT, "llamacpp", prefill="single", image_types=WEB_IMAGES | {"image/bmp"}),
    row("Mistral, Gemma before 4", CHAT, TEMPLATE_HOSTS, lambda m: m.family == "mistral" or m.before("gemma", 4),
        alternation="strict", first_turn="user", system_position="first", system_role="system",
        refuses_empty_messages=True),
    row("Mistral models that do not reason", CHAT, TEMPLATE_HOSTS,
        lambda m: m.family == "mistral" and not m.named("magistral|reasoning|small-4"), refuses_reasoning=True),
    row("Gemma before 4", CHAT, "vllm", lambda m: m.before("gemma", 4), tools_as_text=True),
    row("Gemma before 3", CHAT, "vllm", lambda m: m.before("gemma", 3), system_position="nowhere"),
    row("Qwen 3.5 and later", CHAT, TEMPLATE_HOSTS, lambda m: m.since("qwen", 3, 5),
        system_position="first", system_role="system", needs_user_turn=True),
]
# fmt: on
