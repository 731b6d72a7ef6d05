"""The providers that we know: their other names and the formats they serve."""

from typing import NamedTuple

from .families import Model

ANTHROPIC, BEDROCK, GEMINI, CHAT, RESPONSES = "anthropic", "bedrock", "gemini", "openai-chat", "openai-responses"


class Provider(NamedTuple):
    apis: tuple[str, ...]  # the usual one first
    aliases: tuple[str, ...] = ()
    family: str = ""  # assumed when no model is named
    claude_apis: tuple[str, ...] = ()  # if Claude is served differently

    def serves(self, model: Model) -> tuple[str, ...]:
        if model.family == "claude" and self.claude_apis:
            return self.claude_apis
        if self.apis[:2] == (RESPONSES, CHAT):
            if model.family == "gpt" and model.named(r"codex|-pro\b|deep-research"):
                return (RESPONSES,)
            if not model.since("gpt", 5) or model.named("o1-mini|audio"):
                return (CHAT, RESPONSES)
        return self.apis


PROVIDERS = {
    "anthropic": Provider((ANTHROPIC,), family="claude"),
    "vertex": Provider(
        (GEMINI, CHAT), ("vertex_ai", "vertex_ai_beta", "google-vertex", "anthropic-vertex"), "gemini", (ANTHROPIC,)
    ),
    "foundry": Provider((CHAT, RESPONSES), ("azure_ai", "microsoft-foundry", "anthropic-foundry"), "", (ANTHROPIC,)),
    "bedrock": Provider((BEDROCK,), ("amazon-bedrock", "bedrock_converse"), "", (BEDROCK, ANTHROPIC)),
    "cloudflare": Provider((CHAT,), ("cloudflare-ai-gateway",), "", (ANTHROPIC, CHAT)),
    "minimax": Provider((ANTHROPIC, CHAT), ("minimax-portal", "minimax-cn"), "minimax"),
    "google": Provider((GEMINI, CHAT), ("gemini", "google-gemini-cli", "google-generative-ai"), "gemini"),
    "antigravity": Provider((GEMINI,), ("google-antigravity",), "gemini"),
    "openai": Provider((RESPONSES, CHAT), (), "gpt"),
    "azure": Provider((RESPONSES, CHAT), ("azure-openai", "azure-openai-responses"), "gpt", (ANTHROPIC,)),
    "codex": Provider((RESPONSES,), ("openai-codex", "chatgpt"), "gpt"),
    "mistral": Provider((CHAT,), ("mistralai", "codestral"), "mistral"),
    "deepseek": Provider((CHAT, RESPONSES, ANTHROPIC), (), "deepseek"),
    "moonshot": Provider((CHAT, ANTHROPIC), ("moonshotai", "kimi", "kimi-coding"), "kimi"),
    "xiaomi": Provider((CHAT, ANTHROPIC), ("xiaomi_mimo",), "mimo"),
    "openrouter": Provider((CHAT, RESPONSES, ANTHROPIC)),
    "groq": Provider((CHAT, RESPONSES)),
    "cerebras": Provider((CHAT,)),
    "xai": Provider((CHAT, RESPONSES), ("x-ai",), "grok"),
    "vllm": Provider((CHAT, RESPONSES), ("hosted_vllm",)),
    "llamacpp": Provider((CHAT,), ("llama.cpp", "llama-cpp", "llama_cpp", "llamafile")),
    "ollama": Provider((CHAT,), ("ollama_chat",)),
}
_NAMES = {alias: name for name, provider in PROVIDERS.items() for alias in (name, *provider.aliases)}


def canonical(provider: str) -> str:
    return _NAMES.get(provider.lower(), provider.lower())
