"""Detect that other work on this machine has slowed a timed call down."""

import os
import time
from contextlib import suppress
from typing import NamedTuple

from gpu_ids.threads import usable_cores

MOST_WAITING_SHARE = 0.2
"""A call is disturbed if its threads wait for a core for over this share of their active time."""
LEAST = 0.002
"""The shortest wait that counts, in seconds. A shorter one is a single turn of the OS scheduler."""


class Usage(NamedTuple):
    """The seconds that this process's threads have spent running and waiting so far."""

    running: float
    waiting: dict[str, float]
    """Each thread's time spent ready to run but with no core. Only Linux reports it."""


def usage() -> Usage:
    """Read this process's usage so far."""
    waiting = {}
    with suppress(OSError):
        for thread in os.listdir("/proc/self/task"):  # noqa: PTH208  (pathlib would double its cost)
            with suppress(OSError), open(f"/proc/self/task/{thread}/schedstat", "rb", 0) as file:  # noqa: PTH123
                waiting[thread] = int(file.read().split()[1]) / 1e9
    return Usage(time.process_time(), waiting)


def is_disturbed(before: Usage, after: Usage, seconds: float, is_on_host: bool) -> bool:
    """Whether a call that took ``seconds`` lost much of that time to other processes.

    Without Linux's waiting times, wall time is compared with CPU time. That works only for a call
    on the host, since one on a GPU leaves the CPU idle anyway.
    """
    running = after.running - before.running
    if after.waiting:
        waited = sum(wait - before.waiting.get(thread, 0) for thread, wait in after.waiting.items())
        # If our own threads kept every core busy, they were waiting only for each other.
        lost = min(waited, usable_cores() * seconds - running)
    else:
        lost = seconds - running if is_on_host else 0
    return lost > max(LEAST, MOST_WAITING_SHARE * (running + lost))
