"""Did other work on this machine slow a call down?"""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from gpu_ids.threads import usable_cores

SHARE = 0.2
"""Of the time that a call's threads wanted a core, what they may spend waiting for one."""
LEAST = 0.002
"""Seconds. A shorter wait is one turn of the scheduler."""


class Usage(NamedTuple):
    """Of all this process's threads so far, in seconds."""

    running: float
    waiting: dict[str, float]
    """By thread: ready to run, but with no core. Only Linux tells."""


def usage() -> Usage:
    waiting = {}
    with suppress(OSError):
        for thread in os.listdir("/proc/self/task"):  # noqa: PTH208  (pathlib would double its cost)
            with suppress(OSError), open(f"/proc/self/task/{thread}/schedstat", "rb", 0) as file:  # noqa: PTH123
                waiting[thread] = int(file.read().split()[1]) / 1e9
    return Usage(time.process_time(), waiting)


def is_disturbed(before: Usage, after: Usage, seconds: float, is_on_host: bool) -> bool:
    running = after.running - before.running
    if after.waiting:
        waited = sum(wait - before.waiting.get(thread, 0) for thread, wait in after.waiting.items())
        # Threads that only wait for each other keep every core at work.
        lost = min(waited, usable_cores() * seconds - running)
    else:
        lost = seconds - running if is_on_host else 0
    return lost > max(LEAST, SHARE * (running + lost))
