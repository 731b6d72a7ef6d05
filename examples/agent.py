"""An agent loop that keeps its conversation in a store. It survives a crash, and a change of provider, at any step.

Any number of them may serve one conversation at once. The store is a file or a postgresql:// URL.

python agent.py chat.db anthropic/claude-opus-4-6 "What time is it?"
python agent.py chat.db openai/gpt-4.1 "And in Tokyo?"
"""

import logging
import sys
from datetime import UTC, datetime

import anthropic
import openai

from transcript_hygiene import Store

MAX_STEPS = 20
TOOLS = {"clock": lambda: datetime.now(UTC).isoformat()}
REQUEST = {
    "system": "Answer briefly.",
    "tools": [{"name": "clock", "description": "The time in UTC.", "parameters": {"type": "object", "properties": {}}}],
}


def send(fixed):
    if fixed.target.api == "anthropic":
        return anthropic.Anthropic().messages.create(**fixed.sdk_arguments)
    client = openai.OpenAI()
    endpoint = client.responses if fixed.target.api == "openai-responses" else client.chat.completions
    return endpoint.create(**fixed.sdk_arguments)


def ask(session, target):
    try:
        return send(session.replay(target, REQUEST))
    except (anthropic.BadRequestError, openai.BadRequestError) as refusal:
        return send(session.replay(target, REQUEST, error=refusal))  # the session remembers what it teaches


def result_of(call):
    """A tool that fails has a result too, so that the model can react to it."""
    result = {"role": "toolResult", "toolCallId": call.id, "toolName": call.name}
    try:
        return {**result, "content": TOOLS[call.name](**call.arguments)}
    except Exception as error:
        logging.exception("the tool %r failed", call.name)  # its text may hold secrets, so the model does not get it
        return {**result, "content": f"The tool raised {type(error).__name__}.", "isError": True}


def answer(session, target, prompt):
    with session.run() as run:  # from here on, other requests for this session wait
        session.append(prompt)
        for _ in range(MAX_STEPS):
            reply = run.record(ask(session, target))
            if reply is None:  # a failed attempt, which is stored only if no later one succeeds
                continue
            if not reply.calls:
                return reply.text
            for call in reply.calls:
                run.record(result_of(call))
    raise RuntimeError(f"no answer after {MAX_STEPS} steps")


def main(location, target, prompt):
    with Store(location) as store:
        return answer(store.session("demo"), target, prompt)


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
