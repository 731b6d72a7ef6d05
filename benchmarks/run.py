"""Measures us beside the peers in one run, and prints ratios and peak memory as Markdown.

    python benchmarks/run.py [--openclaw DIR] [--session FILE] [SECTION ...]

DIR is made by install-openclaw.sh; without it, the sections that need OpenClaw are left out.
"""

import argparse
import gc
import json
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import peers
import sessions

from transcript_hygiene import Store, Target, check, load, policy_for, protect, repair
from transcript_hygiene.core import model

CLAUDE, GPT = "anthropic/claude-opus-4-6", "openai/gpt-4.1"
GEMINI = Target("google", "gemini-2.5-pro", "gemini")
# Our target, and OpenClaw's name for its API.
TARGETS = {
    CLAUDE: "anthropic-messages",
    "google/gemini-3-pro-preview": "google-generative-ai",
    "openai/gpt-5.4": "openai-responses",
    "vllm/qwen3-32b": "openai-completions",
    "mistral/mistral-large-latest": "mistral-conversations",
}
ROUNDS = 3


def once(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def side_by_side(value, *works, runs=31):
    """Median milliseconds of each, taking turns. Every run gets newly parsed input."""
    text = json.dumps(value)
    samples = [[once(work, json.loads(text)) for work in works] for _ in range(runs + 1)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def table(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def line(*cells):
    print(
        "| "
        + " | ".join(
            f"{c:.3g}" if isinstance(c, float) and c < 100 else f"{c:.0f}" if isinstance(c, float) else str(c)
            for c in cells
        )
        + " |",
        flush=True,
    )


def peer_request(target, messages):
    provider, _, name = target.partition("/")
    return {"target": {"provider": provider, "model": name, "api": TARGETS[target]}, "messages": messages}


def replay_step(messages, target):
    """Median milliseconds of a replay that follows one append, over the last 60 messages."""
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "s.db")) as store:
        session = store.session("s")
        session.append(messages[:-60])
        session.replay(target)
        return statistics.median(session.append(message) and once(session.replay, target) for message in messages[-60:])


def openclaw(options):
    messages = options.messages
    rounds = {target: [] for target in TARGETS}
    for _ in range(ROUNDS):
        timings = peers.openclaw(options.openclaw, [peer_request(target, messages) for target in TARGETS])
        for target, theirs in zip(TARGETS, timings, strict=True):
            ours = side_by_side(
                messages, lambda m, t=target: repair(m, t), lambda m, t=target: repair(m, t, to="openclaw")
            )
            rounds[target].append(
                [theirs["hygiene_wire_ms"], theirs["hygiene_ms"], *ours, replay_step(messages, target)]
            )
    columns = ["OpenClaw ms", "ours ms", "ratio"]
    table(
        f"A session of {len(messages)} messages",
        "target",
        *[f"{w}: {c}" for w in ("request", "cleaned") for c in columns],
        "step: ours ms",
        "step: ratio",
    )
    ratios = []
    for target, samples in rounds.items():
        their_wire, their_clean, wire, clean, step = map(statistics.median, zip(*samples, strict=True))
        ratios.append((their_wire / wire, their_clean / clean, their_wire / step))
        line(target, their_wire, wire, ratios[-1][0], their_clean, clean, ratios[-1][1], step, ratios[-1][2])
    wire, clean, step = map(statistics.geometric_mean, zip(*ratios, strict=True))
    line("geometric mean", "", "", wire, "", "", clean, "", step)


def images(options):
    def asking(seed):
        return [{"role": "user", "content": [sessions.screenshot(seed)], "timestamp": 1}]

    theirs = peers.openclaw(options.openclaw, [peer_request(CLAUDE, asking(0))], runs=7)[0]["hygiene_wire_ms"]
    table("A 2400x1600 PNG", "work", "OpenClaw ms", "ours ms", "ratio")
    cases = {
        "first image of the process (loads Pillow)": once(repair, asking(1), CLAUDE),
        "a new image": statistics.median(once(repair, asking(seed), CLAUDE) for seed in range(2, 11)),
        "the same image again, newly parsed": side_by_side(asking(1), lambda m: repair(m, CLAUDE))[0],
    }
    for name, ours in cases.items():
        line(name, theirs, ours, theirs / ours)


def wire_body(messages, target):
    return repair({"messages": messages, "max_tokens": 1024}, target).request


def wire(options):
    table("Wire bodies of 1,000 messages", "work", "input", "peer", "peer µs a message", "ours µs a message", "ratio")
    for kind, words in {"clean": sessions.ASCII, "damaged": sessions.ASCII, "non-ASCII": sessions.OTHER}.items():
        bodies = {target: wire_body(sessions.session(1000, words=words), target) for target in (CLAUDE, GPT)}
        for body in bodies.values() if kind == "damaged" else []:
            del body["messages"][25::50]
        for work, source, target, name, peer in [
            ("anthropic", CLAUDE, CLAUDE, "turnsafe", peers.turnsafe("anthropic")),
            ("openai-chat", GPT, GPT, "turnsafe", peers.turnsafe("openai")),
            ("openai-chat", GPT, GPT, "LiteLLM, pairing only", peers.litellm_pairing()),
            ("openai-chat to anthropic", GPT, CLAUDE, "LiteLLM", peers.litellm_conversion(CLAUDE)),
            ("openai-chat to gemini", GPT, GEMINI, "LiteLLM", peers.litellm_conversion("gemini/gemini-2.5-pro")),
        ]:
            if kind == "damaged" and target is GEMINI:
                continue  # LiteLLM raises
            theirs, ours = side_by_side(bodies[source], peer, lambda body, t=target: repair(body, t))
            each = 1000 / len(bodies[source]["messages"])
            line(work, kind, name, theirs * each, ours * each, theirs / ours)


def clients(options):
    table("A request of 1,000 clean messages through protect", "SDK", "plain ms", "protected ms", "slower by")
    for name, client, method in peers.sdk_clients():
        body = wire_body(sessions.session(1000), CLAUDE if name == "anthropic" else GPT)
        sends = [method(client), method(protect(client, name))]
        plain, protected = side_by_side(body, *[lambda b, send=send: send(**b) for send in sends])
        line(name, plain, protected, f"{protected / plain - 1:.0%}")


def process(*arguments, runs=7):
    """Median milliseconds of a new Python process."""
    command = [sys.executable, *map(str, arguments)]

    def run():
        if subprocess.run(command, capture_output=True).returncode > 1:
            raise RuntimeError(f"{command} failed")

    return statistics.median(once(run) for _ in range(runs))


def imports(options):
    bare = process("-c", "pass")
    theirs, ours = (process("-c", f"import {name}") - bare for name in ("litellm", "transcript_hygiene"))
    table("Import", "LiteLLM ms", "ours ms", "ratio")
    line(theirs, ours, theirs / ours)


def repair_any_size(messages):
    """For Claude, less its limit on the size of a request, which the largest sessions are past."""
    return repair(messages, CLAUDE, source="openclaw", policy=policy_for(CLAUDE).replace(max_request_bytes=0))


def peak_memory(messages):
    """The peak of a repair, as a share of the memory that its input takes."""
    text = json.dumps(messages)
    tracemalloc.start()
    value = json.loads(text)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    repair_any_size(value)
    peak = tracemalloc.get_traced_memory()[1] - size
    tracemalloc.stop()
    return f"{peak / 2**20:.1f} MiB, {peak / size:.0%}"


def scaling(options):
    sizes = (20, 1000, 10_000, 100_000)
    table("Growth, in ms", "session", *[f"{n:,}" for n in sizes], "last tenfold", "peak memory of the last")
    kinds = {
        "clean": sessions.session,
        "damaged": lambda n: sessions.session(n, damaged=True),
        "non-ASCII": lambda n: sessions.session(n, words=sessions.OTHER),
        "with five images": lambda n: sessions.session(n, images=5),
        **sessions.SHAPES,
    }
    for name, make in kinds.items():
        times = []
        for size in sizes:
            messages = make(size)
            gc.collect()
            times += side_by_side(messages, repair_any_size, runs=5 if size > 10_000 else 21)
        line(name, *times, times[-1] / times[-2], peak_memory(messages))


def write_log(path, messages):
    entries = [
        {"type": "message", "id": f"e{n}", "parentId": f"e{n - 1}" if n else None, "message": m}
        for n, m in enumerate(messages)
    ]
    path.write_text(
        "".join(json.dumps(entry) + "\n" for entry in [{"type": "session", "version": 3, "id": path.stem}, *entries])
    )
    return path


def interfaces(options):
    messages = options.messages
    table(f"Other interfaces, on {len(messages)} messages", "work", "ms")
    line("`check`", *side_by_side(messages, lambda m: check(m, CLAUDE)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Store(folder / "s.db") as store:
            line("`append`, flushed to disk", statistics.median(once(store.session("s").append, m) for m in messages))
        with Store(folder / "s.db") as store:
            line("the first `replay` after opening", once(store.session("s").replay, CLAUDE))
            line("`display`", statistics.median(once(store.session("s").display) for _ in range(9)))
        log = write_log(folder / "small.jsonl", messages)
        for command in (
            ["check", log, "-t", CLAUDE],
            ["repair", log, "-t", CLAUDE],
            ["show", log],
            ["doctor", log],
            ["sessions", folder / "s.db"],
            ["policy", CLAUDE],
            ["explain", "text-blank"],
        ):
            line(f"`hygiene {command[0]}`, from a cold start", process("-m", "transcript_hygiene", *command))
        big = write_log(folder / "big.jsonl", sessions.session(92_000))
        size = f"{big.stat().st_size / 1e6:.0f} MB"
        line(f"`hygiene doctor` on {size}", process("-m", "transcript_hygiene", "doctor", big, runs=1))
        line(
            "the same with `--fix`",
            process("-m", "transcript_hygiene", "doctor", big, "--fix", "--db", folder / "big.db", runs=1),
        )


SECTIONS = {section.__name__: section for section in (openclaw, images, wire, clients, imports, scaling, interfaces)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    parser.add_argument("--openclaw", metavar="DIR")
    parser.add_argument(
        "--session", metavar="FILE", type=Path, help="an OpenClaw or pi session, in place of a made one"
    )
    options = parser.parse_args()
    options.messages = list(load(options.session)) if options.session else sessions.session(1000)
    print(f"Python {sys.version.split()[0]}, {'plain' if model.__file__.endswith('.py') else 'compiled'} build.")
    for name in options.sections or SECTIONS:
        if name in ("openclaw", "images") and not options.openclaw:
            print(f"\nLeft out without --openclaw: {name}")
        else:
            SECTIONS[name](options)


if __name__ == "__main__":
    main()
