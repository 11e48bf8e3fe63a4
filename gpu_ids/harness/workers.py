"""Who runs the units, and how jobs are dealt out to them."""

import math
import time
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any

from gpu_ids.backends import get_backend
from gpu_ids.errors import InputError
from gpu_ids.harness import record
from gpu_ids.harness.memory import Peak
from gpu_ids.harness.stopwatch import off_the_clock, once
from gpu_ids.harness.study import Study
from gpu_ids.harness.units import Unit, describe
from gpu_ids.prepare.resident import is_uploaded, table_on
from gpu_ids.prepare.table import Table
from gpu_ids.threads import limit_threads

LOCAL = "local"
MOST_LOSSES = 5
"""Of workers, under one job."""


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
    started, device = time.monotonic(), get_backend(unit.backend).stage("clean").device()
    upload_s = 0.0
    with Peak(device) as peak:
        try:
            if not is_uploaded(device, table):
                threads = limit_threads(unit.study.threads or 1)
                with threads, device.explaining_memory(), off_the_clock():
                    upload_s = once(lambda: table_on(device, table), device)[1]
            outcome = Outcome("ok", unit.run(table))
        except Exception as error:
            outcome = Outcome("failed", reason=describe(error))
    outcome.upload_s = upload_s
    outcome.hardware, outcome.seconds = record.machine(device.name), time.monotonic() - started
    outcome.peak_host_mib, outcome.peak_device_mib = peak.host_mib, peak.device_mib
    return outcome


class WorkerLost(Exception):
    """Through no fault of the unit that it was running."""


class Workers:
    """Each holds the table, and is given one unit at a time. This one is the calling process."""

    here = 1
    """How many share this machine's memory."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor

    def settle(self, study: Study) -> Study:
        """The study with the backends and threads that these workers have."""
        return study.settled()

    def hardware(self, study: Study) -> dict[str, Any]:
        return record.hardware(study.backends)

    def load(self, table: Table) -> Table:
        """Returns the table to keep, which may share its memory with the workers."""
        self._table = table
        return table

    def names(self) -> list[str]:
        return [LOCAL]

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


Steps = Generator[Unit, Outcome, None]


@dataclass(eq=False)
class Job:
    """Units that must run on one worker, back to back."""

    ready: Callable[[], bool]
    steps: Callable[[str], Steps]
    losses: int = 0


def run_jobs(jobs: list[Job], workers: Workers) -> None:
    """Give each idle worker the first job that is ready, until none is left."""
    waiting, busy = list(jobs), dict[Future[Outcome], tuple[str, Job, Steps]]()

    def advance(name: str, job: Job, steps: Steps, outcome: Any) -> None:
        try:
            unit = steps.send(outcome)
        except StopIteration:
            return
        busy[workers.submit(name, unit)] = name, job, steps

    while waiting or busy:
        for name in workers.names():
            while name not in (task[0] for task in busy.values()) and (
                job := next((job for job in waiting if job.ready()), None)
            ):
                waiting.remove(job)
                advance(name, job, job.steps(name), None)
        for future in wait(busy, 1, FIRST_COMPLETED).done:  # each second, to find new workers
            (name, job, steps), error = busy.pop(future), future.exception()
            if isinstance(error, WorkerLost):
                job.losses += 1
                if job.losses == MOST_LOSSES:
                    raise InputError(
                        f"{job.losses} workers were lost under one cell ({error}). Check their "
                        "logs, then run again with --resume."
                    )
                waiting.insert(0, job)
            else:
                outcome = Outcome("failed", reason=describe(error)) if error else future.result()
                advance(name, job, steps, outcome)
