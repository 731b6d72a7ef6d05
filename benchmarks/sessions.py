"""Makes sessions shaped like a coding agent's: about 1 KB a message, most of it tool output."""

import base64
import io
import random

from PIL import Image, ImageDraw, ImageFilter

ASCII = [
    "the",
    "test",
    "build",
    "module",
    "error",
    "return",
    "value",
    "config",
    "path",
    "import",
    "line",
    "file",
    "check",
    "update",
    "result",
    "handler",
]
OTHER = [*ASCII, "größe", "→", "файл", "設定を確認", "测试通过", "✅"]
BASE62 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"


def screenshot(seed, size=(2400, 1600)):
    """A window of text beside a photograph, as base64 PNG."""
    rng = random.Random(seed)
    image = Image.new("RGB", size, "white")
    photo = Image.frombytes("RGB", (60, 40), rng.randbytes(7200)).resize((size[0] // 3, size[1] // 3))
    image.paste(photo.filter(ImageFilter.SMOOTH), (size[0] // 2, size[1] // 4))
    draw = ImageDraw.Draw(image)
    for y in range(0, size[1], 28):
        draw.text((20, y), " ".join(rng.choices(ASCII, k=9)), fill="black", font_size=20)
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(buffer.getvalue()).decode()}


def session(count, seed=0, damaged=False, words=ASCII, images=0):
    """`count` openclaw messages. If damaged, one step in twenty loses, repeats or delays a result, or fails."""
    rng = random.Random(seed)
    messages = []

    def text(typical):
        length = min(int(rng.lognormvariate(0, 1) * typical) + 1, 20 * typical)
        return {"type": "text", "text": " ".join(rng.choices(words if rng.random() < 0.3 else ASCII, k=length))}

    def add(role, content, **fields):
        messages.append({"role": role, "content": content, **fields, "timestamp": 1_760_000_000_000 + len(messages)})

    def reply(content, stop):
        counts = {"input": 3, "output": rng.randrange(1, 900), "cacheRead": 20_000, "cacheWrite": 500}
        usage = {**counts, "totalTokens": sum(counts.values()), "cost": dict.fromkeys([*counts, "total"], 0.001)}
        author = {"api": "anthropic-messages", "provider": "anthropic", "model": "claude-sonnet-4-5"}
        add("assistant", content, **author, usage=usage, stopReason=stop)

    while len(messages) < count:
        add("user", [text(20)])
        for _ in range(rng.randrange(1, 9)):
            calls = [
                {
                    "type": "toolCall",
                    "id": "toolu_01" + "".join(rng.choices(BASE62, k=22)),
                    "name": rng.choice(["read", "bash", "edit"]),
                    "arguments": {"path": "src/module.py", "input": text(30)["text"]},
                }
                for _ in range(rng.choice([1] * 9 + [3]))
            ]
            fault = rng.choice(["lost", "twice", "late", "failed"]) if damaged and rng.random() < 0.05 else ""
            reply([text(15)] * rng.randrange(2) + calls, "aborted" if fault == "failed" else "toolUse")
            if fault == "late":
                add("user", [text(10)])
            for call in calls * {"lost": 0, "failed": 0, "twice": 2}.get(fault, 1):
                add("toolResult", [text(130)], toolCallId=call["id"], toolName=call["name"], isError=False)
        reply([text(60)], "stop")
    del messages[count - 1 :]
    while messages[-1].get("stopReason") == "toolUse" or messages[-1]["role"] == "toolResult":
        messages.pop()
    while len(messages) < count - 1:
        reply([text(60)], "stop") if messages[-1]["role"] == "user" else add("user", [text(20)])
    add("user", [text(20)])
    prompts = [message for message in messages if message["role"] == "user"]
    for n in range(images):
        prompts[n % len(prompts)]["content"].append(screenshot(seed + n))
    return messages


def _call(id):
    return {"type": "toolCall", "id": id, "name": "read", "arguments": {}}


def _result(id):
    return {"role": "toolResult", "toolCallId": id, "toolName": "read", "content": [{"type": "text", "text": "ok"}]}


def _reply(*blocks):
    return {"role": "assistant", "content": list(blocks), "stopReason": "stop", "usage": {"input": 1}}


_GO = {"role": "user", "content": "go"}
_BLOCK = "a\n<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nb\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>\n"
# Shapes on which a careless repair is quadratic.
SHAPES = {
    "one wide turn": lambda n: [
        _GO,
        _reply(*[_call(f"c{i}") for i in range(n)]),
        *[_result(f"c{n - 1 - i}") for i in range(n)],
    ],
    "one wide turn, orphans": lambda n: [
        _GO,
        _reply(*[_call(f"c{i}") for i in range(n)]),
        *[_result(f"x{i}") for i in range(n)],
    ],
    "one id everywhere": lambda n: [_GO, *[m for _ in range(n // 2) for m in (_reply(_call("c")), _result("c"))]],
    "one id, late results": lambda n: [_GO, *[_reply(_call("c"))] * (n // 2), *[_result("c")] * (n // 2)],
    "a run of user turns": lambda n: [_reply({"type": "text", "text": "hi"}), *[_GO] * n],
    "a summary of white space": lambda n: [{"role": "compactionSummary", "summary": "<" + " " * 100 * n}, _GO],
    "many delimiters": lambda n: [
        {"role": "user", "content": _BLOCK * n},
        _reply({"type": "text", "text": _BLOCK * n}),
        _GO,
    ],
}
