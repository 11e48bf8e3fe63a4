"""Deal a plan's jobs out to the workers, and keep each outcome as it arrives."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

import numpy as np

from gpu_ids.errors import InputError, describe
from gpu_ids.execution.phases import Phases
from gpu_ids.execution.workers import Outcome, WorkerLost, Workers
from gpu_ids.store.journal import Journal
from gpu_ids.study.keys import Job, Key, Kind
from gpu_ids.study.plan import Plan, Step
from gpu_ids.study.progress import ProgressReporter
from gpu_ids.study.units import Cleaned, Fitted

FIRST_ROUND = "around the cells"
MOST_LOSSES = 5
"""Stop after this many workers have died on one job."""


class Schedule:
    def __init__(
        self,
        plan: Plan,
        workers: Workers,
        journal: Journal | None,
        report: ProgressReporter,
        phases: Phases,
    ) -> None:
        self._plan, self._workers, self._journal, self._report = plan, workers, journal, report
        self._phases = phases
        self._waiting: list[Job] = []
        self._busy: dict[Future[Outcome], tuple[str, Job, list[Step]]] = {}
        self._losses = Counter[Job]()

    def run(self, jobs: Sequence[Job], phase: str = "") -> None:
        """Give each idle worker the first job that is ready, until none is left."""
        if not jobs:
            return
        self._phases.end("judging")
        self._waiting, self._parts = list(jobs), defaultdict[str, float](float)
        self._report.expect(jobs, phase)
        while self._waiting or self._busy:
            for worker, slots in Counter(self._workers.names()).items():
                while sum(name == worker for name, _, _ in self._busy.values()) < slots:
                    if not (job := next(filter(self._plan.is_ready, self._waiting), None)):
                        break
                    self._begin(worker, job)
            # It wakes each second, to find new workers.
            for future in wait(self._busy, 1, FIRST_COMPLETED).done:
                self._receive(future)
        self._phases.end(name := phase or FIRST_ROUND)
        # On several workers the parts overlap, and cannot be set against the clock.
        for part, seconds in self._parts.items() if len(self._workers.names()) == 1 else ():
            self._phases.move(seconds, name, part)

    def _begin(self, worker: str, job: Job) -> None:
        self._waiting.remove(job)
        stale = self._plan.begun_elsewhere(job, worker)
        for key in stale:
            del self._plan.outcomes[key]
            if self._journal:
                self._journal.forget(key)
        if stale and self._journal:
            self._journal.list_cells(self._plan.cells(self._plan.first_keys))
        self._advance(worker, job, self._plan.steps_left(job))

    def _advance(self, worker: str, job: Job, steps: list[Step]) -> None:
        for at, (key, work) in enumerate(steps):
            self._report(key, worker)
            if not isinstance(work, Outcome):
                self._busy[self._workers.submit(worker, work)] = worker, job, steps[at:]
                return
            self._keep(key, replace(work, worker=worker, upload_s=0))

    def _receive(self, future: Future[Outcome]) -> None:
        (worker, job, steps), error = self._busy.pop(future), future.exception()
        if isinstance(error, WorkerLost):
            self._losses[job] += 1
            if self._losses[job] == MOST_LOSSES:
                raise InputError(
                    f"{MOST_LOSSES} workers were lost under one cell ({error}). Check their logs, "
                    "then run again with --resume."
                )
            self._waiting.insert(0, job)
            return
        outcome = Outcome("failed", reason=describe(error)) if error else future.result()
        self._keep(steps[0][0], replace(outcome, worker=worker))
        self._advance(worker, job, steps[1:])

    def _keep(self, key: Key, outcome: Outcome) -> None:
        self._plan.outcomes[key] = outcome
        if (value := outcome.value) and outcome.seconds:
            self._parts["compiling"] += value.compile_s
            self._parts["latency"] += getattr(value, "latency_s", 0)
            if isinstance(value, Fitted):
                part, seconds = "timed work", value.figures["train_s"] + value.figures["score_s"]
            else:
                part = "cleaning" if isinstance(value, Cleaned) else "timed work"
                seconds = value.seconds
            self._parts[part] += float(np.nan_to_num(seconds))
        if self._journal:
            self._journal.keep(key, outcome)
            if key.kind == Kind.FIT and self._plan.is_timed(key):
                self._journal.append_cell(self._plan.cell(key))
