"""What each target makes of settings, seen from outside. The expectations come from the rows' sources."""

import pytest
from histories import body, user
from requests_of import LOOSE, SCHEMA, function, leaves

from transcript_hygiene import Target, repair

GONE = None
CHAT, RESPONSES = "openai-chat", "openai-responses"
TOOLS = {"tools": [function("look")]}
FORCED = {**TOOLS, "tool_choice": "required"}
STRICT = {"tools": [function("look", strict=True)]}
CUSTOM = {"tools": [{"type": "custom", "custom": {"name": "sh"}}]}
JSON = {"response_format": {"type": "json_object"}}
HUGE = {"max_tokens": 10**7}
LLAMA, NOVA = "bedrock/meta.llama4-scout", "bedrock/amazon.nova-pro-v1:0"


def effort(level, **more):
    return {"reasoning_effort": level, **more}


def output(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema, "strict": True}}}


def chat(name):
    return Target("openai", name, CHAT)


def claude(name):
    return f"anthropic/claude-{name}"


def gemini(name):
    return Target("google", f"gemini-{name}", "gemini")


def gpt(name):
    return Target("openai", f"gpt-{name}", RESPONSES)


# Settings in Chat's spelling, a target, and what its request then has under some keys.
# fmt: off
PROBES = [
    *[(HUGE, target, {key: most}) for target, key, most in [
        (claude("3-haiku-20240307"), "max_tokens", 4096), (claude("3-5-sonnet"), "max_tokens", 8192),
        (claude("opus-4-1"), "max_tokens", 32_000), (claude("sonnet-4-20250514"), "max_tokens", 64_000),
        (claude("haiku-4-5"), "max_tokens", 64_000), (claude("opus-4-6"), "max_tokens", 128_000),
        (claude("opus-9"), "max_tokens", 10**7), (NOVA, "maxTokens", 10_000), (LLAMA, "maxTokens", 8192),
        (gemini("2.5-flash"), "maxOutputTokens", 65_536), (gpt("5.2"), "max_output_tokens", 128_000),
        (gpt("4o"), "max_output_tokens", 16_384), (gpt("4.1"), "max_output_tokens", 32_768),
        (gpt("4-turbo"), "max_output_tokens", 4096), (chat("o3"), "max_completion_tokens", 100_000)]],
    ({"max_tokens": 5}, gpt("5.2"), {"max_output_tokens": 16}),
    ({"max_tokens": 5}, chat("gpt-4o"), {"max_tokens": 5}),
    ({"max_tokens": 5, "stop": "a"}, chat("gpt-5"), {"max_completion_tokens": 5, "max_tokens": GONE, "stop": GONE}),
    ({"max_tokens": 5, "stop": "a"}, chat("o3-mini"), {"max_completion_tokens": 5, "stop": "a"}),
    ({"max_completion_tokens": 5}, "deepseek/deepseek-chat", {"max_tokens": 5}),
    ({"model": "gpt-4.1", "max_completion_tokens": 5}, "ollama/qwen3", {"max_tokens": 5}),
    ({"model": "sonar", "search": 1, "seed": 1}, "mistral/mistral-small", {"search": GONE, "random_seed": 1}),
    ({"new_key": 1, "store": False}, "mistral/mistral-small", {"new_key": 1, "store": GONE}),
    ({"store": False}, gemini("2.5-pro"), {"store": False}),
    ({"store": False}, Target("vertex", "gemini-2.5-pro", "gemini"), {"store": GONE}),

    *[({"temperature": 3}, target, {"temperature": most}) for target, most in [
        (claude("opus-4-6"), 1), (NOVA, 1), (gemini("3-pro"), 2), (gpt("4.1"), 2), (chat("gpt-4.1"), 2),
        ("mistral/mistral-small", 1.5), ("moonshot/kimi-k2", 1), ("vllm/qwen3", 3), (gpt("5.2"), 2),
        (gpt("5"), GONE), (gpt("5.5"), GONE), (chat("o3"), GONE), (claude("opus-4-7"), GONE),
        ("codex/gpt-5.2", GONE), ("moonshot/kimi-k2.6", GONE), ("azure/my-gpt", 2)]],
    (effort("low", temperature=0.5), gpt("5.2"), {"temperature": GONE}),
    (effort("none", temperature=0.5), gpt("5.5"), {"temperature": 0.5}),
    (effort("low", top_p=0.95, top_k=3), claude("opus-4-6"), {"top_p": 0.95, "top_k": GONE}),
    ({"top_p": 0.99}, claude("opus-4-7"), {"top_p": 0.99}),
    ({"top_p": 0.95}, "moonshot/kimi-k2.6", {"top_p": 0.95}),
    ({"temperature": 0, "top_p": 0.5}, claude("sonnet-4-5"), {"temperature": 0, "top_p": GONE}),
    ({"temperature": 0, "top_p": 0.5}, claude("sonnet-4-0"), {"top_p": 0.5}),
    *[({"top_k": 3}, target, {"top_k": kept}) for target, kept in [
        ("bedrock/anthropic.claude-opus-4-6", 3), ("bedrock/acme", GONE), (chat("gpt-4.1"), GONE),
        ("groq/qwen3", GONE), ("vllm/qwen3", 3)]],
    ({"stop": ["a", " "]}, claude("opus-4-6"), {"stop_sequences": "a"}),
    *[({"stop": [*"abcdef"]}, target, {key: last}) for target, key, last in [
        (gemini("3-pro"), "stopSequences", "e"), (chat("gpt-4.1"), "stop", "d"), ("groq/qwen3", "stop", "d"),
        ("xai/grok-4", "stop", GONE)]],

    *[(effort(asked), target, {"effort": given}) for target, asked, given in [
        (gpt("4.1"), "low", GONE), (gpt("5"), "none", "minimal"), (gpt("5.1"), "xhigh", "high"),
        (gpt("5.1"), "none", "none"), (gpt("5.2"), "max", "xhigh"), (gpt("5.6"), "max", "max"),
        (gpt("6-astra"), "none", "low"), (gpt("5.1-codex"), "none", "low"), (gpt("5.2-codex"), "none", "low"),
        (gpt("5.2-pro"), "low", "medium"), (gpt("5-pro"), "low", "high"), (gpt("5.2-chat"), "low", "medium"),
        (claude("opus-4-6"), "xhigh", "max"), (claude("opus-4-7"), "xhigh", "xhigh"),
        (claude("fable-5"), "none", "low"), (claude("opus-4-5"), "max", "high"), (claude("sonnet-4-5"), "low", GONE)]],
    *[(effort(asked), target, {"reasoning_effort": given}) for target, asked, given in [
        ("mistral/codestral", "low", GONE), ("mistral/mistral-small", "medium", "high"),
        ("groq/llama-3", "low", GONE)]],
    *[(effort(asked), claude(model), {"type": kind}) for model, asked, kind in [
        ("3-5-haiku", "low", GONE), ("3-7-sonnet", "low", "enabled"), ("opus-4-6", "low", "adaptive"),
        ("opus-5", "none", "disabled"), ("sonnet-5-5", "none", "between_tools"), ("opus-5-5", "none", GONE)]],
    (effort("max"), Target("acme", "a", "anthropic"), {"budget_tokens": 65_536, "max_tokens": 65_536 + 4096}),
    (effort("low"), "bedrock/anthropic.claude-sonnet-4-5", {"budget_tokens": 2048, "maxTokens": 2048 + 4096}),
    *[(effort(asked), gemini(model), {"thinkingBudget": budget, "thinkingLevel": level})
      for model, asked, budget, level in [
        ("2.0-flash", "low", GONE, GONE), ("2.5-flash", "none", 0, GONE), ("2.5-flash", "max", 24_576, GONE),
        ("2.5-pro", "none", 128, GONE), ("2.5-pro", "max", 32_768, GONE), ("3-flash", "none", GONE, "MINIMAL"),
        ("3.1-pro", "none", GONE, "LOW"), ("3-pro-preview", "medium", GONE, "HIGH")]],
    ({"reasoning": {"max_tokens": 9}}, gemini("2.5-flash-lite"), {"thinkingBudget": 512}),
    (effort("low", **TOOLS), chat("gpt-5.4"), {"reasoning_effort": "none"}),
    (TOOLS, chat("gpt-5.5"), {"reasoning_effort": GONE}),
    (TOOLS, chat("gpt-5.6-sol"), {"reasoning_effort": "none"}),

    (effort("low", **FORCED), claude("sonnet-4-5"), {"budget_tokens": GONE, "tool_choice.type": "any"}),
    (effort("low", **FORCED), claude("opus-4-6"), {"thinking.type": "adaptive", "tool_choice.type": "any"}),
    (FORCED, claude("opus-5-5"), {"tool_choice.type": "auto"}),
    (FORCED, LLAMA, {"auto": {}}),
    (FORCED, "deepseek/deepseek-v4-pro", {"thinking.type": "disabled"}),
    (FORCED, "deepseek/deepseek-reasoner", {"tool_choice": "auto"}),
    *[(STRICT, target, {"strict": kept}) for target, kept in [
        (claude("opus-4-6"), True), (claude("sonnet-4-0"), GONE), (NOVA, GONE), (LLAMA, GONE)]],
    (STRICT, gemini("3-pro"), {"mode": "VALIDATED"}),
    (STRICT, gemini("2.5-pro"), {"mode": GONE}),
    *[(CUSTOM, target, {"tools.type": kind}) for target, kind in [
        (gpt("5.2"), "custom"), (gpt("4.1"), "function"), ("openai/responses/o3", "function"),
        ("groq/responses/qwen3", "function")]],
    (output(LOOSE), gpt("5.2"), {"strict": False, "minimum": 0}),
    (output(LOOSE), claude("opus-4-6"), {"additionalProperties": False, "minimum": GONE}),
    (output(SCHEMA), claude("sonnet-4-0"), {"format.type": GONE}),
    ({**JSON, **TOOLS}, gemini("2.5-pro"), {"responseMimeType": GONE}),
    ({**JSON, **TOOLS}, gemini("3-pro"), {"responseMimeType": "application/json"}),
]
# The same, for what only a conversion into Chat Completions shows.
CONVERTED = [
    ({"thinking": {"type": "disabled"}}, "xiaomi/mimo-v2.5", {"thinking.type": "disabled"}),
    ({"top_k": 3}, "openrouter/acme", {"top_k": 3}),
    ({"top_k": 3}, "mistral/mistral-small", {"top_k": 3}),
    ({"top_k": 3}, Target("acme", "a", CHAT), {"top_k": GONE}),
    ({"output_format": {"type": "json_schema", "schema": SCHEMA}}, "deepseek/deepseek-chat",
     {"response_format.type": "json_object"}),
]
# fmt: on


def under_keys(request, keys):
    """The last value whose path, positions aside, ends in each key."""
    paths = {"." + ".".join(key for key in path if isinstance(key, str)): value for path, value in leaves(request)}
    return {key: next((paths[path] for path in reversed(paths) if path.endswith(f".{key}")), GONE) for key in keys}


@pytest.mark.parametrize(("stated", "target", "expected"), PROBES)
def test_what_a_target_makes_of_a_setting(stated, target, expected):
    sent = repair(body(CHAT, [user("hi")], **stated), target, source=CHAT).request
    settings = {key: value for key, value in sent.items() if key not in ("messages", "input")}
    assert under_keys(settings, expected) == expected


@pytest.mark.parametrize(("stated", "target", "expected"), CONVERTED)
def test_what_a_chat_host_is_given(stated, target, expected):
    sent = repair(body("anthropic", [user("hi")], **stated), target, source="anthropic", to=CHAT).request
    assert under_keys(sent, expected) == expected


@pytest.mark.parametrize("model", ["mistral-medium-latest", "mistral-large-2411"])
def test_mistral_is_sent_no_video(model):
    part = {"type": "video_url", "video_url": {"url": "https://example.com/a.mp4"}}
    assert "video_url" not in str(repair([{"role": "user", "content": [part]}], f"mistral/{model}").request)


@pytest.mark.parametrize(
    ("stated", "target", "expected"),
    [
        ({"output_config": {"effort": "low"}}, claude("3-5-haiku"), {"effort": GONE}),
        ({"output_config": {"effort": "low"}}, claude("sonnet-4-5"), {"effort": GONE}),
        ({"top_p": 0.97}, claude("opus-4-7"), {"top_p": GONE}),
        ({"max_tokens": 5}, chat("gpt-4.1"), {"max_completion_tokens": 5}),
    ],
)
def test_what_becomes_of_a_messages_request(stated, target, expected):
    assert (
        under_keys(repair(body("anthropic", [user("hi")], **stated), target, source="anthropic").request, expected)
        == expected
    )


def test_an_o_model_gets_the_nearest_effort_within_its_format():
    assert repair(body(CHAT, [user("hi")], **effort("xhigh")), chat("o3")).request["reasoning_effort"] == "high"


def test_deepseek_is_told_of_json_mode_in_words():
    request = body("gemini", [user("hi")], generationConfig={"responseMimeType": "application/json"})
    assert "json" in str(repair(request, "deepseek/deepseek-chat").request["messages"]).lower()


def test_mistrals_sdk_gets_no_extra_body():
    arguments = repair(body(CHAT, [user("hi")], safe_prompt=True), "mistral/mistral-large-latest").sdk_arguments
    assert arguments["safe_prompt"] is True
