"""Drives the peers. Nothing is sent anywhere: clients get a loopback address, dummy keys and a mock transport."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    AWS_EC2_METADATA_DISABLED="true",
    OTEL_SDK_DISABLED="true",
)
NOWHERE = {"base_url": "http://127.0.0.1:9", "api_key": "dummy"}


def openclaw(folder, requests, runs=31):
    """OpenClaw's own timings of each {target, messages}, after a warm-up."""
    node, driver = Path(folder, "node/bin/node"), Path(__file__).with_name("openclaw_peer.mjs")
    command = [node, driver, "bench", "--dir", folder, "--runs", str(runs), "--warmup", str(min(runs, 20))]
    done = subprocess.run(
        command, input="\n".join(map(json.dumps, requests)), capture_output=True, text=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def turnsafe(dialect):
    import turnsafe

    return lambda body: turnsafe.repair(body["messages"], dialect, thinking="keep")


def _litellm():
    import litellm

    litellm.modify_params = litellm.suppress_debug_info = True
    return litellm


def litellm_pairing():
    _litellm()
    from litellm.litellm_core_utils.prompt_templates.factory import sanitize_messages_for_tool_calling

    return lambda body: sanitize_messages_for_tool_calling(body["messages"])


class _Built(BaseException):
    """Not an Exception, so LiteLLM's retries let it through."""


def litellm_conversion(model):
    """LiteLLM's whole request, stopped when its body is built."""
    litellm = _litellm()
    from litellm.litellm_core_utils.litellm_logging import Logging

    def stop(self, *arguments, additional_args=None, **keywords):
        if (additional_args or {}).get("complete_input_dict"):
            raise _Built

    def convert(body):
        try:
            with mock.patch.object(Logging, "pre_call", stop):
                litellm.completion(
                    **{**body, "model": model}, api_base=NOWHERE["base_url"], api_key="dummy", num_retries=0
                )
        except _Built:
            return
        raise RuntimeError("LiteLLM built no request")

    return convert


def sdk_clients():
    """Real SDK clients whose transport answers at once, so that our share is as large as it can be."""
    import anthropic
    import httpx2
    import openai

    def http(reply):
        return httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))

    yield "anthropic", anthropic.Anthropic(**NOWHERE, http_client=http({"content": []})), lambda c: c.messages.create
    yield "openai", openai.OpenAI(**NOWHERE, http_client=http({"choices": []})), lambda c: c.chat.completions.create
