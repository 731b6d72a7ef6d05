"""Runs take turns: between processes, threads and tasks."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from histories import CLAUDE, assistant, build, call, result

from transcript_hygiene import AsyncStore, SessionBusyError, Store
from transcript_hygiene.rules.stand_ins import STAND_IN

CALL, RESULT = build("openclaw", [assistant(call("c")), result("c")])
WORKER = f"""
import sys, time, transcript_hygiene as t
session = t.Store(sys.argv[1]).session("s")
print(flush=True), input()
for n in range(8):
    session.append("question")
    seen = [session.replay({CLAUDE!r}).request]
    with session.run() as run:
        run.record({CALL!r})
        time.sleep(0.03)
        run.record({RESULT!r})
        seen.append(session.replay({CLAUDE!r}).request)
        run.record("answer")
    print(sum({STAND_IN!r} in str(request) for request in seen))
"""
HOLDER = """
import os, sys, transcript_hygiene as t
with t.Store(sys.argv[1]).session("s").run():
    if hasattr(os, "fork") and os.fork() == 0:  # a child that outlives it must not keep the turn
        sys.stdin.read(), os._exit(0)
    print(flush=True), sys.stdin.read()
"""


def python(program, location):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", program, location], text=True, **pipes)
    process.stdout.readline()
    return process


def test_no_worker_is_told_that_a_running_tool_had_no_result(any_store, location):
    workers = [python(WORKER, location) for _ in range(3)]
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert [worker.communicate()[0].split() for worker in workers] == [["0"] * 8] * 3
    roles = "".join(message["role"][0] for message in any_store.session("s").messages())
    assert roles.count("ata") == roles.count("u") == 24


def test_a_holder_keeps_others_waiting_until_it_dies(location):
    with python(HOLDER, location) as holder, Store(location, timeout=0.05) as store:
        with pytest.raises(SessionBusyError, match="did not end"), store.session("s").run():
            pass
        with pytest.raises(SessionBusyError):
            store.session("s").append("waits")
        with store.session("other").run():
            store.session("other").send("s", "does not")
        holder.kill()
        with store.session("s").run(timeout=30):
            assert len(store.session("s").messages()) == 1


def test_a_nested_run_is_refused_and_threads_of_a_run_can_record(any_store, location):
    session = any_store.session("s")
    with session.run() as run, Store(location, timeout=0) as second, ThreadPoolExecutor(1) as tools:
        with pytest.raises(SessionBusyError, match="inside another run"), second.session("s").run():
            pass
        tools.submit(run.record, CALL).result()
        with pytest.raises(SessionBusyError):
            tools.submit(second.session("s").replay, CLAUDE).result()
        tools.submit(second.session("s").append, RESULT).result()
    assert len(session.messages()) == 2


def test_many_tasks_take_turns_and_cancelled_ones_leak_nothing(location):
    async def handle(session):
        await session.append(iter([{"role": "user", "content": "question"}]))
        async with session.run() as run:
            assert STAND_IN not in str((await session.replay(CLAUDE)).request) or cancelling
            await run.record(CALL)
            await asyncio.sleep(0.001)
            await asyncio.create_task(run.record(RESULT))
            await run.record("answer")

    async def main():
        nonlocal cancelling
        async with AsyncStore(location) as store:
            session = store.session("s")
            await asyncio.gather(*[handle(session) for _ in range(40)])
            roles = "".join(message["role"][0] for message in await session.messages())
            assert roles.count("ata") == roles.count("u") == 40
            cancelling = True
            for n in range(40):
                task = asyncio.create_task(handle(session))
                await asyncio.sleep(n / 2000)
                while task.cancel():
                    await asyncio.sleep(0)
                async with session.run(timeout=30):
                    pass

    cancelling = False
    asyncio.run(main())


def test_an_asynchronous_stream_is_recorded_whole_or_as_a_failure(location):
    async def stream(text, error=None):
        for delta, stop in (({"role": "assistant", "content": text}, None), ({}, "stop")):
            choices = [{"index": 0, "delta": delta, "finish_reason": stop}]
            yield {"object": "chat.completion.chunk", "id": text, "model": "gpt-4.1", "choices": choices}
            if error:
                raise error

    async def main():
        async with AsyncStore(location) as store:
            async with store.session("s").run() as run:
                assert (await run.record(stream("whole"))).text == "whole"
                with pytest.raises(TimeoutError):
                    await run.record(stream("half", TimeoutError()))
            return await store.session("s").messages()

    found = [(each["content"][0]["text"], each["stopReason"]) for each in asyncio.run(main())]
    assert found == [("whole", "stop"), ("half", "error")]
