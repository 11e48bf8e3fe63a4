"""Run a study of your own, or a paper's."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_ids.api.flows import DEMO_ROWS, Flows, Names, as_choices, open_flows
from gpu_ids.api.runs import Run, as_run, write_report
from gpu_ids.data.dataset import Choices, Dataset
from gpu_ids.data.load import check_named_columns, read_all, read_frame
from gpu_ids.data.sheet import Reader
from gpu_ids.data.sources import PathLike
from gpu_ids.data.synthetic import synthetic_flows
from gpu_ids.errors import InputError
from gpu_ids.harness import memory
from gpu_ids.harness.cluster import Cluster
from gpu_ids.harness.folder import AS_PUBLISHED, Results, check_unused, write_run
from gpu_ids.harness.isolated import Isolated
from gpu_ids.harness.journal import earlier_info
from gpu_ids.harness.progress import Progress
from gpu_ids.harness.runner import Prepared, prepare, run_study
from gpu_ids.harness.study import DEFAULT_MODELS, DEFAULT_SELECT, Study
from gpu_ids.harness.workers import Workers
from gpu_ids.prepare.table import Table
from gpu_ids.recipes import get_recipe
from gpu_ids.recipes.base import Setup
from gpu_ids.recipes.rerun import rerun
from gpu_ids.threads import limit_threads


def bench(
    data: Dataset | Flows | None = None,
    *,
    select: Names = DEFAULT_SELECT,
    models: Names = DEFAULT_MODELS,
    backends: Names = ("auto",),
    folds: int | None = None,
    holdout: float | None = None,
    test: Dataset | Flows | None = None,
    split: str | None = None,
    repeats: int | None = None,
    draws: int = 0,
    multiclass: bool = False,
    balance: bool = False,
    sample: int | None = None,
    scaling: str = "log",
    margin: float = 0.01,
    fpr_margin: float = 0.005,
    seed: int = 0,
    threads: int | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    out: PathLike | None = None,
    resume: bool = False,
    isolate: bool = False,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Run:
    """Compare each selection with all features, under each model, on each backend.

    The options are those of ``gpu-ids bench``. Without ``data``, synthetic flows are used.
    With ``out``, each cell is written to that folder as it finishes. ``isolate`` runs the cells
    in a second process, as the command does, so that a crash costs one cell. ``progress`` is
    called with the cells done, the cells in all and a description. ``executor`` runs the units.
    """
    study = Study(
        select=select,
        models=models,
        backends=backends,
        folds=folds,
        holdout=holdout,
        has_test=test is not None,
        split=split,
        repeats=repeats,
        draws=draws,
        multiclass=multiclass,
        balance=balance,
        sample=sample,
        scaling=scaling,
        margin=margin,
        fpr_margin=fpr_margin,
        seed=seed,
        threads=threads,
        time_limit=time_limit,
    )
    folder, choices = _folder(out, resume), as_choices(label, benign, keep, drop)
    with _machine(study, scheduler, isolate, executor) as machine:
        study = machine.workers.settle(study)
        if folder and resume:
            earlier_info(folder, study)  # refuse before the long read
        prepared = machine.prepare(study, *machine.read(study, data, test, choices))
        return _reported(run_study(prepared, machine.workers, folder, resume, progress))


def reproduce(
    recipe: str,
    data: Dataset | Flows | None = None,
    *,
    test: Dataset | Flows | None = None,
    backend: str = "auto",
    sample: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    time_limit: float | None = None,
    scheduler: str | None = None,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    out: PathLike | None = None,
    resume: bool = False,
    isolate: bool = False,
    progress: Progress | None = None,
) -> Run:
    """Rerun a paper. The result is the leak-free run, with ``as_published`` beside it, and
    ``tables["comparison"]`` and ``tables["claims"]``."""
    paper, folder = get_recipe(recipe), _folder(out, resume)
    if test is not None and not paper.needs_test:
        raise InputError(f"{recipe} splits the data itself. Leave out --test.")
    if data is not None and test is None and paper.needs_test:
        raise InputError(f"{recipe} trains on one file and tests on another. Give --test FILE.")
    if folder and not resume:
        check_unused(folder / AS_PUBLISHED)
    common = Study(
        backends=backend, sample=sample, seed=seed, threads=threads, time_limit=time_limit
    )

    with _machine(common, scheduler, isolate, None) as machine:
        # A recipe may use few of the rows, so only its own studies are weighed in full.
        reading = replace(machine.workers.settle(common), select=(), models="majority", folds=2)
        dataset, tested = machine.read(reading, data, test, as_choices(label, benign, keep, drop))
        if paper.needs_test and not tested:
            more = synthetic_flows(DEMO_ROWS // 4, seed=1)
            tested = read_frame("more synthetic flows", more, dataset.choices)

        def run(side: str, setup: Setup) -> Results:
            def tell(done: int, total: int, doing: str) -> None:
                if progress:
                    progress(done, total, f"{side.replace('_', ' ')}: {doing}")

            study = replace(common, has_test=setup.test is not None, **setup.options)
            prepared = machine.prepare(machine.workers.settle(study), setup.data, setup.test)
            where = folder / AS_PUBLISHED if folder and side == "as_published" else folder
            return run_study(prepared, machine.workers, where, resume, tell)

        done = rerun(paper, dataset, tested, int(seed), run)
    if folder:
        write_run(done, folder)
    return _reported(done)


@dataclass
class _Machine:
    workers: Workers
    room: int
    """Bytes of memory."""
    named_backends: Sequence[str]
    """As the user gave them, before ``auto`` was decided."""

    def read(
        self,
        study: Study,
        data: Dataset | Flows | None,
        test: Dataset | Flows | None,
        choices: Choices,
    ) -> tuple[Dataset, Dataset | None]:
        if isinstance(data, Dataset) and choices != Choices():
            raise InputError(
                "the data is already loaded. Give label, benign, keep and drop to load()."
            )
        if data is None and test is not None:
            raise InputError("--test was given without training data. Name the training file too.")
        choices = data.choices if isinstance(data, Dataset) else choices
        train = [] if isinstance(data, Dataset) else open_flows(data, choices)
        tests = [] if test is None or isinstance(test, Dataset) else open_flows(test, choices)
        if train:
            self._check_files(study, train, tests)
        with limit_threads(study.threads or 1):
            if not isinstance(data, Dataset):
                data = read_all(train, study.sample, study.seed)
            elif study.sample:
                data = data.sample(study.sample, study.seed)
            check_named_columns(data, choices if train else Choices())
            return data, read_all(tests) if tests else test if isinstance(test, Dataset) else None

    def prepare(self, study: Study, data: Dataset, test: Dataset | None) -> Prepared:
        def check(table: Table) -> None:
            memory.check_fits(
                study, memory.Shape.of(table), self.workers.here, self.room, data.name
            )

        return prepare(study, data, test, check, self.named_backends)

    def _check_files(self, study: Study, train: list[Reader], tests: list[Reader]) -> None:
        rows, test_rows = (sum(r.stream.likely_rows() for r in own) for own in (train, tests))
        rows, features = min(rows, study.sample or rows), len(train[0].features)
        roughly = memory.Shape(rows, test_rows, features, features, 8 * features)
        if memory.needed(study, roughly, self.workers.here) < self.room / 4:
            return  # not worth parsing a batch twice; the table is weighed once it is read
        shape = memory.Shape.like(train[0].glimpse(), rows, test_rows)
        where = train[0].stream.where + f" and {len(train) - 1} more" * bool(train[1:])
        memory.check_fits(study, shape, self.workers.here, self.room, where)


@contextmanager
def _machine(
    study: Study, scheduler: str | None, isolate: bool, executor: Executor | None
) -> Iterator[_Machine]:
    if executor and (scheduler or isolate or study.time_limit):
        raise InputError("an executor of your own cannot have scheduler, isolate or time_limit.")
    if study.time_limit and os.name != "posix" and not scheduler:
        raise InputError("--time-limit needs Linux or macOS. On Windows, use WSL.")
    room = memory.available()
    if scheduler:
        workers: Workers = Cluster(scheduler, study)
    else:
        isolated = (isolate or study.time_limit) and os.name == "posix"
        workers = Isolated() if isolated else Workers(executor)
    with closing(workers):
        yield _Machine(workers, room, study.backends)


def _folder(out: PathLike | None, resume: bool) -> Path | None:
    folder = None if out is None else Path(out).expanduser()
    if resume and not folder:
        raise InputError("--resume needs the run's folder. Give it with --out.")
    if folder and not resume:
        check_unused(folder)
    return folder


def _reported(results: Results) -> Run:
    if results.folder:
        write_report(results)
    return as_run(results)
