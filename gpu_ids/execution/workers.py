"""The interface to whatever runs units of work, and the workers of the calling process."""

import math
import time
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, Protocol

from gpu_ids.backends import get_backend
from gpu_ids.candidates import Lineup
from gpu_ids.errors import describe
from gpu_ids.execution.machine import hardware, machine
from gpu_ids.execution.memory import PeakMemory
from gpu_ids.execution.stopwatch import off_the_clock, time_call
from gpu_ids.pipeline.resident import is_uploaded, table_on
from gpu_ids.pipeline.table import Table
from gpu_ids.results.facts import Hardware
from gpu_ids.study_options import Study
from gpu_ids.threads import limit_threads, thread_count

LOCAL = "local"


class Unit(Protocol):
    """A picklable piece of work, such as one fit. It is given the table, and returns plain data."""

    @property
    def study(self) -> Study: ...

    @property
    def backend(self) -> str: ...

    def run(self, table: Table) -> Any: ...


@dataclass
class Outcome:
    """How a unit ended, and where it ran."""

    status: str
    """``ok``, ``skipped``, ``failed`` or ``timeout``."""
    value: Any = None
    """What the unit returned, if it is ``ok``."""
    reason: str = ""
    worker: str = ""
    hardware: str = ""
    peak_host_mib: float = math.nan
    peak_device_mib: float = math.nan
    seconds: float = 0.0
    upload_s: float = 0.0
    """Seconds spent first on copying the table to the GPU, which each worker does once."""


def run_unit(unit: Unit, table: Table) -> Outcome:
    """Run a unit in this process, and measure it. An exception becomes a ``failed`` outcome."""
    started = time.monotonic()
    device = get_backend(unit.backend).device()
    upload_s = 0.0
    with PeakMemory(device) as peak:
        try:
            with limit_threads(unit.study.threads or 1), device.explaining_memory():
                if not is_uploaded(device, table):
                    with off_the_clock():
                        upload_s = time_call(lambda: table_on(device, table), device)[1]
                outcome = Outcome("ok", unit.run(table))
        except Exception as error:
            outcome = Outcome("failed", reason=describe(error))
    outcome.upload_s = upload_s
    outcome.hardware = machine(device.name)
    outcome.seconds = time.monotonic() - started
    outcome.peak_host_mib = peak.host_mib
    outcome.peak_device_mib = peak.device_mib
    return outcome


class WorkerLost(Exception):
    """A worker died or left the cluster, through no fault of the unit that it was running."""


class Workers:
    """Runs units in the calling process, or in the caller's executor.

    ``Isolated`` and ``Cluster`` override it to run them elsewhere. A study calls ``resolve``, then
    ``load``, then ``submit`` for each unit, and last ``unload``.
    """

    local_count = 1
    """The number of workers that share this machine's memory."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor

    def resolve(self, study: Study, lineup: Lineup) -> Study:
        """The study with the backends and threads that these workers have."""
        lineup.check_libraries()
        backends = [get_backend(name).name for name in study.backends]
        if self._executor is None:
            return study.spelt_out(backends, thread_count())
        # An executor has no public way to tell its size. So it is given as many units at once as
        # the cores can run, and it queues any for which it has no worker.
        threads = study.threads or 1
        self.local_count = max(1, thread_count() // threads)
        return study.spelt_out(backends, threads)

    def hardware(self, study: Study) -> Hardware:
        """Describe the machines that the study will run on."""
        return hardware(study.backends)

    def load(self, table: Table) -> Table:
        """Give the workers the table. Return the one to keep, which may share their memory."""
        self._table = table
        return table

    def names(self) -> list[str]:
        """The workers' names. A name is repeated for each unit that it can run at once."""
        return [LOCAL] * self.local_count

    def submit(self, name: str, unit: Unit) -> Future[Outcome]:
        """Start a unit on the named worker."""
        if self._executor:
            return self._executor.submit(run_unit, unit, self._table)
        return done(run_unit(unit, self._table))

    def unload(self) -> None:
        """End what is running, and free the table."""

    def close(self) -> None:
        self.unload()


def done(outcome: Outcome) -> Future[Outcome]:
    """A future that already holds the outcome."""
    future: Future[Outcome] = Future()
    future.set_result(outcome)
    return future
