"""Appends and warm replays a second, from 1, 8 and 32 worker processes, each with a session of its own.

python benchmarks/store.py [postgresql://... ...]

A new SQLite file is always measured. Sessions that it writes to a URL are deleted afterwards.
"""

import multiprocessing
import sys
import tempfile
import time
import uuid
from pathlib import Path
from statistics import quantiles

from sessions import session as make_messages

from transcript_hygiene import Store

TARGET = "anthropic/claude-sonnet-4-5"
HISTORY, CALLS = 100, 200


def work(location, key, barrier, results):
    messages = make_messages(HISTORY + CALLS + 1)
    with Store(location) as store:
        session = store.session(key)
        session.append(messages[:HISTORY])
        for name, call in (
            ("append", lambda n: session.append(messages[HISTORY + 1 + n])),
            ("replay", lambda n: session.replay(TARGET)),
        ):
            session.replay(TARGET)
            barrier.wait()
            times = [time.monotonic()]
            for n in range(CALLS):
                call(n)
                times.append(time.monotonic())
            results.put((name, times))
            barrier.wait()


def measure(label, location, workers):
    keys = [f"benchmark:{uuid.uuid4()}" for _ in range(workers)]
    barrier, results = multiprocessing.Barrier(workers), multiprocessing.Queue()
    processes = [multiprocessing.Process(target=work, args=(location, key, barrier, results)) for key in keys]
    for process in processes:
        process.start()
    found = [results.get(timeout=600) for _ in range(2 * workers)]
    for process in processes:
        process.join()
    for name in ("append", "replay"):
        runs = [times for each, times in found if each == name]
        rate = workers * CALLS / (max(times[-1] for times in runs) - min(times[0] for times in runs))
        cuts = quantiles([1000 * (times[n + 1] - times[n]) for times in runs for n in range(CALLS)], n=100)
        print(f"| {label} | {workers} | {name} | {rate:.0f} | {cuts[49]:.2f} | {cuts[98]:.2f} |", flush=True)
    with Store(location) as store:
        store.delete(*keys)


if __name__ == "__main__":
    print("| database | workers | call | a second | median ms | 99th percentile ms |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, location in [("SQLite", Path(folder, "s.db")), *[("PostgreSQL", url) for url in sys.argv[1:]]]:
            for workers in (1, 8, 32):
                measure(label, location, workers)
