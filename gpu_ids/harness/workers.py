"""Who runs the units, and how jobs are dealt out to them."""

from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol

from gpu_ids.harness.units import Unit, describe
from gpu_ids.prepare.table import Table


@dataclass
class Outcome:
    """How a unit ended."""

    status: str
    value: Any = None
    reason: str = ""


def attempt(unit: Unit, table: Table) -> Outcome:
    try:
        return Outcome("ok", unit.run(table))
    except Exception as error:
        return Outcome("failed", reason=describe(error))


class Workers(Protocol):
    """Each holds the table, and is given one unit at a time."""

    def names(self) -> list[str]: ...

    def submit(self, name: str, unit: Unit) -> Future[Outcome]: ...


class InlineExecutor(Executor):
    """Runs each unit at once, in this process, so that nothing competes with it for the cores."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


@dataclass
class OneWorker:
    executor: Executor
    table: Table

    def names(self) -> list[str]:
        return ["local"]

    def submit(self, name: str, unit: Unit) -> Future[Outcome]:
        return self.executor.submit(attempt, unit, self.table)


Steps = Generator[Unit, Outcome, None]


@dataclass(eq=False)
class Job:
    """Units that must run on one worker, back to back."""

    ready: Callable[[], bool]
    steps: Callable[[str], Steps]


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
        for future in wait(busy, return_when=FIRST_COMPLETED).done:
            error = future.exception()
            outcome = Outcome("failed", reason=describe(error)) if error else future.result()
            advance(*busy.pop(future), outcome)
