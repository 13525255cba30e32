"""The watchdog reads the stack of a thread that keeps running."""

import subprocess
import sys

COLLECTS_DURING_EVERY_TICK = """
import gc, threading, time
from checks.runtime import deadline

def let_the_other_thread_run(phase, info):
    # Freeing a tensor in a collection releases the GIL too.
    if threading.current_thread() is not threading.main_thread():
        time.sleep(0.0002)

def descend(depth):
    return descend(depth - 1) if depth else time.sleep(0)

def overwrite(depth, a=1, b=2, c=3):
    return overwrite(depth - 1) if depth else time.sleep(0)

def work():
    end = time.monotonic() + 1
    while time.monotonic() < end:
        descend(30)
        overwrite(20)

deadline.WATCHDOG_TICK_SECONDS = 0.0001
gc.callbacks.append(let_the_other_thread_run)
gc.set_threshold(1)
deadline.run_with_time_limit(1000, work)
"""


def test_a_garbage_collection_in_the_watchdog_does_not_crash_python():
    command = [sys.executable, "-c", COLLECTS_DURING_EVERY_TICK]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stderr) == (0, "")
