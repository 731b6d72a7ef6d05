"""An agent loop that keeps its conversation in one file. It survives a crash, and a change of provider, at any step.

python agent.py chat.db anthropic/claude-opus-4-6 "What time is it?"
python agent.py chat.db openai/gpt-4.1 "And in Tokyo?"
"""

import sys
from datetime import UTC, datetime

import anthropic
import openai

from transcript_hygiene import Store

TOOLS = {"clock": lambda: datetime.now(UTC).isoformat()}
REQUEST = {
    "system": "Answer briefly.",
    "tools": [{"name": "clock", "description": "The time in UTC.", "parameters": {"type": "object", "properties": {}}}],
}


def send(fixed):
    if fixed.target.api == "anthropic":
        return anthropic.Anthropic().messages.create(**fixed.request)
    client = openai.OpenAI()
    return (client.responses if fixed.target.api == "openai-responses" else client.chat.completions).create(
        **fixed.request
    )


def main(path, target, prompt):
    with Store(path) as store:
        session = store.session("demo")
        session.append(prompt)
        with session.run() as run:
            while True:
                run.record(send(session.replay(target, REQUEST)))
                blocks = session.messages()[-1]["content"]
                calls = [block for block in blocks if block["type"] == "toolCall"]
                if not calls:
                    return "".join(block.get("text", "") for block in blocks)
                for call in calls:
                    run.record({"role": "toolResult", "toolCallId": call["id"], "content": TOOLS[call["name"]]()})


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
