"""Who runs the units."""

import math
import time
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any, Protocol

from gpu_ids.backends import get_backend
from gpu_ids.candidates import Lineup
from gpu_ids.errors import describe
from gpu_ids.execution.machine import hardware, machine
from gpu_ids.execution.memory import Peak
from gpu_ids.execution.stopwatch import off_the_clock, once
from gpu_ids.pipeline.resident import is_uploaded, table_on
from gpu_ids.pipeline.table import Table
from gpu_ids.results.facts import Hardware
from gpu_ids.study_options import Study
from gpu_ids.threads import limit_threads, thread_count

LOCAL = "local"


class Unit(Protocol):
    """Picklable work. It is handed the table, and returns plain data."""

    @property
    def study(self) -> Study: ...

    @property
    def backend(self) -> str: ...

    def run(self, table: Table) -> Any: ...


@dataclass
class Outcome:
    """How a unit ended, and where it ran."""

    status: str
    value: Any = None
    reason: str = ""
    worker: str = ""
    hardware: str = ""
    peak_host_mib: float = math.nan
    peak_device_mib: float = math.nan
    seconds: float = 0.0
    upload_s: float = 0.0
    """Spent first on putting the table on the card, which each worker does once."""


def attempt(unit: Unit, table: Table) -> Outcome:
    started, device = time.monotonic(), get_backend(unit.backend).device()
    upload_s = 0.0
    with Peak(device) as peak:
        try:
            with limit_threads(unit.study.threads or 1), device.explaining_memory():
                if not is_uploaded(device, table):
                    with off_the_clock():
                        upload_s = once(lambda: table_on(device, table), device)[1]
                outcome = Outcome("ok", unit.run(table))
        except Exception as error:
            outcome = Outcome("failed", reason=describe(error))
    outcome.upload_s = upload_s
    outcome.hardware, outcome.seconds = machine(device.name), time.monotonic() - started
    outcome.peak_host_mib, outcome.peak_device_mib = peak.host_mib, peak.device_mib
    return outcome


class WorkerLost(Exception):
    """Through no fault of the unit that it was running."""


class Workers:
    """Each holds the table, and is given one unit at a time. These are in the calling process, or
    are those of the caller's executor."""

    here = 1
    """How many share this machine's memory."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor
        self.here = getattr(executor, "_max_workers", thread_count()) if executor else 1

    def resolve(self, study: Study, lineup: Lineup) -> Study:
        """The study with the backends and threads that these workers have."""
        lineup.check_libraries()
        backends = [get_backend(name).name for name in study.backends]
        return study.spelt_out(backends, max(1, thread_count() // self.here))

    def hardware(self, study: Study) -> Hardware:
        return hardware(study.backends)

    def load(self, table: Table) -> Table:
        """Returns the table to keep, which may share its memory with the workers."""
        self._table = table
        return table

    def names(self) -> list[str]:
        """A name for each unit that can run at once."""
        return [LOCAL] * self.here

    def submit(self, name: str, unit: Unit) -> Future[Outcome]:
        if self._executor:
            return self._executor.submit(attempt, unit, self._table)
        return done(attempt(unit, self._table))

    def unload(self) -> None:
        """End what is running, and free the table."""

    def close(self) -> None:
        self.unload()


def done(outcome: Outcome) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    future.set_result(outcome)
    return future
