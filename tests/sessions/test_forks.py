"""Workers that are started by fork, as gunicorn, Celery and multiprocessing start them."""

import os
import subprocess
import sys

import pytest

from transcript_hygiene import Store

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")

# Each program is a process of its own, so that pytest is not forked.
PRELUDE = """
import ctypes, os, signal, sys, threading, warnings
from histories import CLAUDE, picture
from transcript_hygiene import Store, repair
warnings.simplefilter("ignore", DeprecationWarning)
path = sys.argv[1]

def in_child(work, fork=os.fork):
    if (child := fork()) == 0:
        signal.alarm(60)
        work()
        os._exit(0)
    return lambda: os.waitpid(child, 0)[1] == 0 or sys.exit("the child failed")
"""
OUTLIVES_ITS_PARENT = """
store = Store(path if "://" in path else os.path.relpath(path))
session = store.session("s")
session.append("parent")
opened, closed = os.pipe(), os.pipe()

def work():
    os.chdir("/")
    own = Store(path).session("s") if sys.argv[2] == "own" else session
    own.append("child")
    os.write(opened[1], b".")
    os.read(closed[0], 1)
    for _ in range(20):
        own.append("child")

finish = in_child(work, os.fork if sys.argv[3] == "python" else ctypes.PyDLL(None).fork)
os.read(opened[0], 1)
session.append("parent")
store.close()
os.write(closed[1], b".")
finish()
"""
BESIDE_BUSY_THREADS = """
session = Store(path).session("s")
done = threading.Event()

def busy():
    while not done.is_set():
        session.append("thread")
        session.replay(CLAUDE)
        Store(path).close()

threads = [threading.Thread(target=busy) for _ in range(2)]
[thread.start() for thread in threads]
try:
    for _ in range(15):
        in_child(lambda: (session.append("child"), session.replay(CLAUDE)))()
finally:
    done.set()
"""
AFTER_AN_IMAGE = """
def scale(side):
    image = {"type": "image", "mimeType": "image/png", "data": picture((side, side))}
    assert repair([{"role": "user", "content": [image]}], CLAUDE).changes[0].rule == "image-too-big"

scale(1300)
in_child(lambda: scale(1301))()
"""


def run(program, path, *arguments):
    """What the store holds afterwards."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", PRELUDE + program, str(path), *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    with Store(path) as store:
        return [message["content"] for message in store.session("s").messages()]


@pytest.mark.parametrize("forked_by", ["python", "c"])
@pytest.mark.parametrize("whose", ["own", "inherited"])
def test_a_child_loses_nothing_when_its_parent_closes(location, whose, forked_by):
    stored = run(OUTLIVES_ITS_PARENT, location, whose, forked_by)
    assert stored == ["parent", "child", "parent", *["child"] * 20]


def test_a_fork_while_other_threads_use_the_store(location):
    assert run(BESIDE_BUSY_THREADS, location).count("child") == 15


def test_a_child_scales_images_after_its_parent_has(tmp_path):
    assert run(AFTER_AN_IMAGE, tmp_path / "s.db") == []
