"""A worker in a process of its own, so that a unit can crash or be ended and cost only itself."""

import mmap
import os
import pickle
import queue
import signal
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from gpu_ids.backends import get_backend
from gpu_ids.errors import InputError
from gpu_ids.execution import stopwatch
from gpu_ids.execution.machine import machine
from gpu_ids.execution.process import Process, nameless_file, new_process
from gpu_ids.execution.workers import Outcome, Unit, Workers, attempt, done
from gpu_ids.pipeline.table import Table

GRACE = 180.0
"""Seconds that a unit with a time limit may spend off the clock, as in compiling."""


class _Shared(NamedTuple):
    """A pickled table whose large arrays lie in a nameless file that both processes map."""

    rest: bytes
    spans: list[slice]

    def table(self, descriptor: int) -> Table:
        mapped = memoryview(
            mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) if self.spans else b""
        )
        return pickle.loads(self.rest, buffers=[mapped[span] for span in self.spans])


def _share(table: Table, file: IO[bytes]) -> _Shared:
    spans = []

    def is_small(array: pickle.PickleBuffer) -> bool:
        if array.raw().nbytes < 1 << 20:
            return True
        start = file.seek(-file.tell() % 64, os.SEEK_CUR)
        spans.append(slice(start, start + file.write(array.raw())))
        return False

    try:
        rest = pickle.dumps(table, 5, buffer_callback=is_small)
        file.flush()
    except OSError as error:
        raise InputError(
            f"the flows cannot be shared with a worker: {error.strerror}. Use --sample."
        ) from error
    return _Shared(rest, spans)


class Isolated(Workers):
    def __init__(self) -> None:
        self._process = new_process()  # it imports its libraries while the flows are read
        self._file, self._loaded = self._process.file, False

    def load(self, table: Table) -> Table:
        self._shared = _share(table, self._file)
        return self._shared.table(self._file.fileno())

    def submit(self, name: str, unit: Unit) -> Future[Outcome]:
        return done(self.run(unit))

    def unload(self) -> None:
        self.stop()
        self._file.close()
        self._file = nameless_file()

    def close(self) -> None:
        self.stop()
        self._file.close()

    def stop(self) -> None:
        self._process.stop()

    def run(self, unit: Unit) -> Outcome:
        if self._process.child.poll() is not None:
            self._process, self._loaded = Process(self._file), False
        child, line, limit, peak = self._process.child, self._process.line, unit.study.time_limit, 0
        left = {True: limit or float("inf"), False: GRACE if limit else float("inf")}
        started, ticking = time.monotonic(), False
        try:
            line.send((None if self._loaded else self._shared, unit))
            self._loaded = True
            while left[ticking] > 0:
                before = time.monotonic()
                heard = line.poll(min(left[ticking], 0.1))
                left[ticking] -= time.monotonic() - before
                if not heard:
                    with suppress(psutil.Error):
                        peak = max(peak, psutil.Process(child.pid).memory_info().rss)
                elif isinstance(message := line.recv(), Outcome):
                    if "MemoryError" in message.reason or "CUDA" in message.reason:
                        self.stop()  # what is left of its heap, or of its context, is suspect
                    return message
                else:
                    ticking = message
            status, reason = "timeout", f"it passed the time limit of {limit:g} s"
        except (EOFError, OSError):
            status, reason = "failed", _cause_of_death(child.wait())
        self.stop()
        peak_mib, seconds = round(peak / 2**20, 1) or float("nan"), time.monotonic() - started
        return Outcome(status, None, reason, "", machine(), peak_mib, seconds=seconds)


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its process was killed, most likely for want of memory; try --sample"
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"its process crashed ({cause})"


def serve() -> None:
    """The worker's side. It tells the parent when a unit's clock runs, and then its outcome."""
    line, descriptor = Connection(int(sys.argv[1])), int(sys.argv[2])
    with suppress(OSError):  # if memory runs out, the system should end this process
        Path("/proc/self/oom_score_adj").write_text("1000")
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(line.recv())
        finally:
            os._exit(1)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    stopwatch.report_pauses(lambda paused: line.send(not paused))
    while True:
        shared, unit = inbox.get()
        if shared:
            table = shared.table(descriptor)
        get_backend(unit.backend)  # the first look at a card is slow, and not the unit's doing
        line.send(True)
        line.send(attempt(unit, table))
