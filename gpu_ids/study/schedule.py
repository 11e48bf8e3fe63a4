"""Hand a plan's jobs to the workers, and record each outcome as it arrives."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any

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
"""The phase for whatever time of the first round is not measured inside a unit."""
MOST_LOSSES = 5
"""Stop after this many workers have died on one job."""


class Schedule:
    """Runs jobs on the workers. The units of one job run in order, all on the same worker."""

    def __init__(
        self,
        plan: Plan,
        workers: Workers,
        journal: Journal | None,
        report: ProgressReporter,
        phases: Phases,
    ) -> None:
        self._plan = plan
        self._workers = workers
        self._journal = journal
        self._report = report
        self._phases = phases
        self._waiting: list[Job] = []
        self._busy: dict[Future[Outcome], tuple[str, Job, list[Step]]] = {}
        """Each running unit's worker, its job, and the job's steps from that unit on."""
        self._losses = Counter[Job]()
        self._seconds_inside_units: dict[str, float] = defaultdict(float)

    def run(self, jobs: Sequence[Job], phase: str = "") -> None:
        """Give each idle worker the first job that is ready, until none is left."""
        if not jobs:
            return
        self._phases.end("judging")
        self._waiting = list(jobs)
        self._seconds_inside_units.clear()
        self._report.expect(jobs, phase)
        while self._waiting or self._busy:
            self._fill_idle_workers()
            # Wake each second, to find workers that have joined.
            for future in wait(self._busy, 1, FIRST_COMPLETED).done:
                self._receive(future)
        phase = phase or FIRST_ROUND
        self._phases.end(phase)
        # On several workers the units overlap, so their times are not parts of the wall time.
        if len(self._workers.names()) == 1:
            for part, seconds in self._seconds_inside_units.items():
                self._phases.move(seconds, phase, part)

    def _fill_idle_workers(self) -> None:
        for worker, slots in Counter(self._workers.names()).items():
            while sum(name == worker for name, _, _ in self._busy.values()) < slots:
                job = next(filter(self._plan.is_ready, self._waiting), None)
                if job is None:
                    return
                self._begin(worker, job)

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
        """Submit the first step that needs running, and record the known outcomes before it."""
        for position, (key, work) in enumerate(steps):
            self._report(key, worker)
            if not isinstance(work, Outcome):
                self._busy[self._workers.submit(worker, work)] = worker, job, steps[position:]
                return
            self._record(key, replace(work, worker=worker, upload_s=0))

    def _receive(self, future: Future[Outcome]) -> None:
        """Record a unit's outcome and go on with its job, or requeue the job if its worker died."""
        worker, job, steps = self._busy.pop(future)
        error = future.exception()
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
        key, _ = steps[0]
        self._record(key, replace(outcome, worker=worker))
        self._advance(worker, job, steps[1:])

    def _record(self, key: Key, outcome: Outcome) -> None:
        self._plan.outcomes[key] = outcome
        if outcome.value and outcome.seconds:
            self._count_seconds(outcome.value)
        if self._journal:
            self._journal.keep(key, outcome)
            if key.kind == Kind.FIT and self._plan.is_timed(key):
                self._journal.append_cell(self._plan.cell(key))

    def _count_seconds(self, result: Any) -> None:
        """Add the times that a unit measured to their phases. An untimed unit's are NaN."""
        totals = self._seconds_inside_units
        totals["compiling"] += result.compile_s
        if isinstance(result, Fitted):
            totals["latency"] += result.latency_s
            figures = result.figures
            seconds = figures["train_s"] + figures["score_s"] * figures["tested_share"]
        else:
            seconds = result.seconds
        phase = "cleaning" if isinstance(result, Cleaned) else "timed work"
        totals[phase] += float(np.nan_to_num(seconds))
