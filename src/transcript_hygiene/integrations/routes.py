"""Tells provider, format and model from a request's address."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_HOSTS = {
    r"api\.anthropic\.com": "anthropic",
    r"api\.openai\.com": "openai",
    r"chatgpt\.com": "codex",
    r"(openai|cognitiveservices)\.azure\.com": "azure",
    r"services\.ai\.azure\.com": "foundry",
    r"generativelanguage\.googleapis\.com": "google",
    r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com": "vertex",
    r"bedrock-[\w-]+\.[\w-]+\.(amazonaws\.com|api\.aws)": "bedrock",
    r"gateway\.ai\.cloudflare\.com": "cloudflare",
    r"minimaxi?\.(io|com|chat)": "minimax",
    r"mistral\.ai": "mistral",
    r"deepseek\.com": "deepseek",
    r"moonshot\.(ai|cn)|kimi\.com": "moonshot",
    r"xiaomimimo\.com": "xiaomi",
    r"openrouter\.ai": "openrouter",
    r"groq\.com": "groq",
    r"cerebras\.ai": "cerebras",
    r"x\.ai": "xai",
}
_PATHS = {
    r"/chat/completions": "openai-chat",
    r"/responses": "openai-responses",
    r"/v1/messages": "anthropic",
    r"/publishers/anthropic/models/(?!count-tokens)([^/:]+):(?:streamR|r)awPredict": "anthropic",
    r"/model/([^/]*anthropic[^/]*)/invoke(?:-with-response-stream)?": "anthropic",
    r"/model/(.+)/converse(?:-stream)?": "bedrock",
    r"/([^/:]+):(?:streamG|g)enerateContent": "gemini",
}
UNKNOWN = "custom"


class Route(NamedTuple):
    provider: str
    api: str
    model: str = ""  # empty if the body names it
    host: str = ""
    bridged: bool = False  # a gateway will convert the request to another format


@lru_cache(maxsize=256)
def provider_at(host: str) -> str:
    return next((name for pattern, name in _HOSTS.items() if re.search(rf"(^|\.)({pattern})$", host)), UNKNOWN)


@lru_cache(maxsize=256)
def route_of(url: str, assumed: str = UNKNOWN) -> Route | None:
    """None for an endpoint that takes no history. `assumed` is the provider if the host does not tell."""
    parts = urlsplit(url)
    provider = provider_at(parts.hostname or "")
    for pattern, api in _PATHS.items():
        if found := re.search(f"{pattern}/?$", parts.path):
            if provider == UNKNOWN:
                by_path = "vertex" if "/publishers/" in parts.path else "bedrock" if "/model/" in found[0] else ""
                provider = by_path or assumed
            return Route(provider, api, unquote(found[1]) if found.groups() else "", parts.netloc.rpartition("@")[2])
    return None
