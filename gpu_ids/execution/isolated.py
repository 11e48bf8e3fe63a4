"""Run units in a child process, so that a crash or a time limit costs only the unit at fault."""

import math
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
from gpu_ids.execution.workers import Outcome, Unit, Workers, done, run_unit
from gpu_ids.pipeline.table import Table

GRACE = 180.0
"""Seconds that a unit may spend on work that its time limit does not count, such as compiling."""


class _SharedTable(NamedTuple):
    """A pickled table whose large arrays lie in a nameless file that both processes map."""

    pickled: bytes
    """The pickle, without the large arrays."""
    spans: list[slice]
    """The bytes of the file that hold each large array."""

    def table(self, descriptor: int) -> Table:
        """Rebuild the table, with read-only arrays that are views of the file."""
        mapped = memoryview(
            mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) if self.spans else b""
        )
        return pickle.loads(self.pickled, buffers=[mapped[span] for span in self.spans])


def _share(table: Table, file: IO[bytes]) -> _SharedTable:
    """Write the table's large arrays to the file, each aligned to 64 bytes, and pickle the rest."""
    spans = []

    def keep_in_pickle(array: pickle.PickleBuffer) -> bool:
        if array.raw().nbytes < 1 << 20:
            return True
        start = file.seek(-file.tell() % 64, os.SEEK_CUR)
        spans.append(slice(start, start + file.write(array.raw())))
        return False

    try:
        pickled = pickle.dumps(table, 5, buffer_callback=keep_in_pickle)
        file.flush()
    except OSError as error:
        raise InputError(
            f"the flows cannot be shared with a worker: {error.strerror}. Use --sample."
        ) from error
    return _SharedTable(pickled, spans)


class Isolated(Workers):
    """One worker in a child process, which is started again whenever it dies."""

    def __init__(self) -> None:
        super().__init__()
        self._process = new_process()  # it imports its libraries while the flows are read
        self._file = self._process.file
        self._child_has_table = False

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
        """Run a unit in the child, and wait until it ends, crashes or passes its time limit."""
        if self._process.child.poll() is not None:
            self._process = Process(self._file)
            self._child_has_table = False
        child = self._process.child
        connection = self._process.connection
        limit = unit.study.time_limit
        # The child says whenever its clock starts or stops, and each state has its own allowance.
        seconds_left = {"running": limit or math.inf, "paused": GRACE if limit else math.inf}
        clock = "paused"
        peak_bytes = 0
        started = time.monotonic()
        try:
            connection.send((None if self._child_has_table else self._shared, unit))
            self._child_has_table = True
            while seconds_left[clock] > 0:
                before = time.monotonic()
                has_message = connection.poll(min(seconds_left[clock], 0.1))
                seconds_left[clock] -= time.monotonic() - before
                if not has_message:
                    with suppress(psutil.Error):
                        peak_bytes = max(peak_bytes, psutil.Process(child.pid).memory_info().rss)
                elif isinstance(message := connection.recv(), Outcome):
                    if "MemoryError" in message.reason or "CUDA" in message.reason:
                        self.stop()  # its heap or its CUDA context can no longer be trusted
                    return message
                else:
                    clock = message
            status = "timeout"
            reason = f"it passed the time limit of {limit:g} s"
        except (EOFError, OSError):
            status = "failed"
            reason = _cause_of_death(child.wait())
        self.stop()
        return Outcome(
            status,
            reason=reason,
            hardware=machine(),
            peak_host_mib=round(peak_bytes / 2**20, 1) or math.nan,
            seconds=time.monotonic() - started,
        )


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its process was killed, most likely for want of memory; try --sample"
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"its process crashed ({cause})"


def serve() -> None:
    """The child's main loop. It reports when each unit's clock runs, and then the outcome."""
    connection = Connection(int(sys.argv[1]))
    descriptor = int(sys.argv[2])
    with suppress(OSError):  # if memory runs out, the system should end this process
        Path("/proc/self/oom_score_adj").write_text("1000")
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(connection.recv())
        finally:
            os._exit(1)  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    stopwatch.report_pauses(lambda paused: connection.send("paused" if paused else "running"))
    while True:
        shared, unit = inbox.get()
        if shared:
            table = shared.table(descriptor)
        get_backend(unit.backend)  # the first probe of a GPU is slow, and is not the unit's time
        connection.send("running")
        connection.send(run_unit(unit, table))
