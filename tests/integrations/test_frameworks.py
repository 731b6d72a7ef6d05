"""Frameworks, through a protected HTTP client or LiteLLM's callback. They need the `hosts` extra."""

import asyncio

import httpx2
import openai
import pytest
from histories import assistant, build, call, result, user

from transcript_hygiene import protect

BROKEN = [user("go"), assistant(call("call00001")), user("stop")]


def needs(module):
    return pytest.importorskip(module, reason=f"{module} is in the hosts extra")


def refused_then_accepted(provider, ask, plain, protected):
    with pytest.raises(Exception, match="400"):
        ask(plain)
    assert ask(protected) == "ok"
    assert provider.statuses == [400, 200]


@pytest.mark.parametrize(
    ("module", "name"), [("langchain_anthropic", "ChatAnthropic"), ("langchain_openai", "ChatOpenAI")]
)
def test_langchain(provider, module, name):
    def ask(http):
        model = getattr(needs(module), name)(
            model="claude-opus-4-6", base_url=provider.url, api_key="dummy", http_client=http
        )
        return model.invoke(build("openai-chat", BROKEN)).content

    needs(module)
    refused_then_accepted(provider, ask, httpx2.Client(), protect(httpx2.Client()))


def test_pydantic_ai(provider):
    ai = needs("pydantic_ai")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    history = [
        ai.ModelRequest([ai.UserPromptPart("go")]),
        ai.ModelResponse([ai.ToolCallPart("look", {}, "toolu_from_another_provider")]),
        ai.ModelRequest([ai.ToolReturnPart("look", "found", "toolu_from_another_provider")]),
    ]

    def ask(http):
        model = OpenAIChatModel("mistral-large", provider=OpenAIProvider(provider.url, "dummy", http_client=http))
        return asyncio.run(ai.Agent(model).run("and now?", message_history=history)).output

    refused_then_accepted(provider, ask, httpx2.AsyncClient(), protect(httpx2.AsyncClient()))


def test_openai_agents(provider):
    agents = needs("agents")

    def ask(http):
        client = openai.AsyncOpenAI(base_url=provider.url, api_key="dummy", http_client=http)
        agent = agents.Agent("helper", model=agents.OpenAIResponsesModel("gpt-5.2", client))
        return asyncio.run(agents.Runner.run(agent, build("openai-responses", BROKEN))).final_output

    refused_then_accepted(provider, ask, httpx2.AsyncClient(), protect(httpx2.AsyncClient()))


@pytest.fixture
def litellm(monkeypatch):
    module = needs("litellm")
    from transcript_hygiene.integrations.litellm import PROTECTED

    for name in ("completion", "acompletion", "responses", "aresponses"):
        monkeypatch.setattr(module, name, getattr(module, name))
    monkeypatch.setattr(module, "callbacks", [])
    yield module
    vars(module).pop(PROTECTED, None)


def deployment(provider, model="openai/gpt-4.1"):
    return {"model": model, "api_base": provider.url, "api_key": "dummy", "max_retries": 0}


def router(litellm, provider):
    return litellm.Router([{"model_name": "alias", "litellm_params": deployment(provider)}], num_retries=0)


def test_the_litellm_callback_serves_sdk_and_router(provider, litellm):
    from litellm.proxy.types_utils.utils import get_instance_fn

    messages = build("openai-chat", BROKEN)

    async def all_three():
        with pytest.raises(litellm.BadRequestError):
            await litellm.acompletion(**deployment(provider), messages=messages)
        # As the proxy loads the name in its configuration.
        litellm.callbacks = [get_instance_fn("transcript_hygiene.integrations.litellm.callback", "config.yaml")]
        await litellm.acompletion(**deployment(provider), messages=messages)
        await router(litellm, provider).acompletion("alias", messages)
        await litellm.aresponses(**deployment(provider, "openai/gpt-5.2"), input=build("openai-responses", BROKEN))

    asyncio.run(all_three())
    assert provider.statuses == [400, 200, 200, 200]
    assert messages == build("openai-chat", BROKEN)


def test_the_litellm_callback_learns_from_a_refusal(provider, litellm):
    from transcript_hygiene.integrations.litellm import HygieneCallback

    litellm.callbacks = [HygieneCallback()]
    provider.also_refuses = lambda text: "received" not in text and "Unexpected role 'user' after role 'tool'"
    messages = build("openai-chat", [user("go"), assistant(call("c")), result("c"), user("and?")])

    async def twice():
        with pytest.raises(litellm.BadRequestError):
            await litellm.acompletion(**deployment(provider), messages=messages)
        await litellm.acompletion(**deployment(provider), messages=messages)

    asyncio.run(twice())
    assert provider.statuses == [400, 200]


def test_protecting_litellm_covers_sync_calls_and_positional_messages(provider, litellm):
    protect(litellm)
    messages = build("openai-chat", BROKEN)
    litellm.completion("anthropic/claude-opus-4-6", messages, api_base=provider.url, api_key="dummy")
    asyncio.run(litellm.acompletion("openai/gpt-4.1", messages, api_base=provider.url, api_key="dummy"))
    router(litellm, provider).completion("alias", messages)
    assert provider.statuses == [200, 200, 200]
