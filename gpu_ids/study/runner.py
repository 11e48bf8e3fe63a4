"""Run a study from start to end: read the flows, plan, carry out the plan and store the run."""

import os
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_ids.candidates import Lineup
from gpu_ids.data.dataset import Dataset
from gpu_ids.errors import InputError
from gpu_ids.execution import memory
from gpu_ids.execution.cluster import Cluster
from gpu_ids.execution.isolated import Isolated
from gpu_ids.execution.phases import Phases, seconds_before
from gpu_ids.execution.workers import Outcome, Workers
from gpu_ids.inputs import Inputs
from gpu_ids.judge.roc import Scores
from gpu_ids.pipeline.cleaning import Cleaning, Column, Profile
from gpu_ids.pipeline.table import build_table
from gpu_ids.results.facts import Facts
from gpu_ids.results.run import RunRecord
from gpu_ids.store import folder
from gpu_ids.store.journal import PROGRESS, Journal
from gpu_ids.study.deployment import DeployedRates
from gpu_ids.study.estimate import Estimate, Shape
from gpu_ids.study.keys import Key
from gpu_ids.study.loading import check_estimators_load
from gpu_ids.study.method import carry_out
from gpu_ids.study.plan import Plan
from gpu_ids.study.prepare import check_classes, make_plan
from gpu_ids.study.progress import Progress, ProgressReporter
from gpu_ids.study.resume import check_same_data, earlier_facts, resumed_facts
from gpu_ids.study.schedule import Schedule
from gpu_ids.study.units import Cleaned, Fitted, Subset
from gpu_ids.study.workbench import Workbench
from gpu_ids.study_options import Study
from gpu_ids.threads import limit_threads

_JOURNALLED = (
    Key,
    Outcome,
    Cleaned,
    Cleaning,
    Column,
    Profile,
    Subset,
    Fitted,
    Scores,
    DeployedRates,
)
"""The classes that a stored outcome may be built from when a run is resumed."""


class Interrupted(KeyboardInterrupt):
    """Raised after Ctrl-C. ``run`` holds the cells that had finished."""

    def __init__(self, run: RunRecord) -> None:
        self.run = run


@dataclass(frozen=True)
class Settings:
    """Where and how a study runs. None of it changes a result."""

    out: Path | None = None
    resume: bool = False
    progress: Progress | None = None
    scheduler: str | None = None
    isolate: bool = False
    executor: Executor | None = None


class Runner:
    """Holds the workers for one study, or for the two of a recipe. Close it to free them."""

    def __init__(self, study: Study, settings: Settings) -> None:
        is_isolated = settings.isolate or study.time_limit
        if settings.executor and (settings.scheduler or is_isolated):
            raise InputError(
                "an executor of your own cannot have scheduler, isolate or time_limit."
            )
        if study.time_limit and os.name != "posix" and not settings.scheduler:
            raise InputError("--time-limit needs Linux or macOS. On Windows, use WSL.")
        if settings.resume and not settings.out:
            raise InputError("--resume needs the run's folder. Give it with --out.")
        if settings.out and not settings.resume:
            folder.check_unused(settings.out)
        self._phases = Phases(seconds_before())
        self._room = memory.available()
        self._named_backends = study.backends
        if settings.scheduler:
            self._workers: Workers = Cluster(settings.scheduler, study)
        elif is_isolated and os.name == "posix":
            self._workers = Isolated()
        else:
            self._workers = Workers(settings.executor)

    def close(self) -> None:
        self._workers.close()

    def run(self, study: Study, lineup: Lineup, inputs: Inputs, settings: Settings) -> RunRecord:
        """Run the study on those inputs. Ctrl-C raises ``Interrupted``, after storing the run."""
        study = self.resolve(study, lineup, inputs)
        if settings.out and settings.resume:
            earlier_facts(settings.out, study, lineup)  # refuse before the long read
        # The data sets are freed once the plan has its table.
        plan = self._plan(study, lineup, *self.read(study, lineup, inputs))
        self._phases.end("preparing")
        with folder.claimed(settings.out) if settings.out else nullcontext():
            return self._carry_out(plan, settings)

    def resolve(self, study: Study, lineup: Lineup, inputs: Inputs) -> Study:
        """The study with its labels, backends and threads filled in, and no default left open."""
        study = replace(
            study,
            select=tuple(lineup.selections),
            models=tuple(lineup.models),
            has_test=inputs.test is not None,
        )
        return self._workers.resolve(study, lineup)

    def read(self, study: Study, lineup: Lineup, inputs: Inputs) -> tuple[Dataset, Dataset | None]:
        """Read the data and any test file. Files too large for memory are refused unread."""
        self._phases.end("start-up")
        data, test = inputs.opened()
        if isinstance(data, list):
            self._estimate(study, lineup).check_files(data, test if isinstance(test, list) else [])
        with limit_threads(study.threads or 1):
            flows = inputs.read(data, test, study.draw)
        self._phases.end("reading")
        return flows

    def _estimate(self, study: Study, lineup: Lineup) -> Estimate:
        return Estimate(study, lineup, self._workers.local_count, self._room)

    def _plan(self, study: Study, lineup: Lineup, data: Dataset, test: Dataset | None) -> Plan:
        with limit_threads(study.threads or 1):
            table = build_table(data, test)
            check_classes(study, data, test)
            study = study.for_size(int(table.groups.max()) + 1)
            self._estimate(study, lineup).check(Shape.of(table, study), data.name)
            hardware = self._workers.hardware(study)
            return make_plan(study, lineup, data, test, table, hardware, self._named_backends)

    def _carry_out(self, plan: Plan, settings: Settings) -> RunRecord:
        out = settings.out
        earlier = earlier_facts(out, plan.study, plan.lineup) if out and settings.resume else None
        if out and earlier:
            check_same_data(out, earlier, plan.facts)
            if earlier.state == "finished" and not (out / PROGRESS).exists():
                return folder.read_run(out)
        elif out:
            folder.check_unused(out)

        # Replace every reference to the first table, or a second copy of the flows stays in memory.
        plan.table = plan.folds.table = self._workers.load(plan.table)
        try:
            check_estimators_load(self._workers, plan.study, plan.lineup)
            journal = _open_journal(plan, out, earlier) if out else None
            report = ProgressReporter(plan, settings.progress)
            work = Workbench(plan, Schedule(plan, self._workers, journal, report, self._phases))
            # Units on several threads each set this same limit, so none can undo another's.
            with limit_threads(plan.study.threads or 1):
                run = carry_out(work, out)
        finally:
            self._workers.unload()
        self._phases.end("judging")
        run = with_phases(run, self._phases)
        self._phases = Phases()
        if out:
            folder.write_run(run, out)
        if run.facts.state == "interrupted":
            raise Interrupted(run)
        if journal and all(outcome.status != "failed" for outcome in plan.outcomes.values()):
            journal.clear()
        return run


def with_phases(run: RunRecord, phases: Phases) -> RunRecord:
    """The run with the times of those phases added to its facts."""
    seconds = run.facts.phases | {name: s for name, s in phases.seconds.items() if s}
    return replace(run, facts=replace(run.facts, phases=seconds, wall_s=sum(seconds.values())))


def _open_journal(plan: Plan, out: Path, earlier: Facts | None) -> Journal:
    """Start writing the folder. If it holds an ``earlier`` run, adopt that run's outcomes."""
    journal = Journal(out, plan.facts.synthetic)
    if earlier:
        plan.restore(journal.entries(_JOURNALLED))
        plan.facts = resumed_facts(earlier, plan.facts, keeps_times=bool(plan.outcomes))
    else:
        journal.clear()
    folder.write_facts(plan.facts, out)
    journal.list_cells(plan.cells(plan.first_keys))
    return journal
