"""Hand a study's units to an executor, and keep each result as it arrives."""

from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from gpu_ids.audit import run_audit
from gpu_ids.audit.base import Subject
from gpu_ids.backends import get_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, some
from gpu_ids.harness import record
from gpu_ids.harness.details import gather
from gpu_ids.harness.folder import Run, RunFolder, results_frame, write_run
from gpu_ids.harness.folds import make_folds
from gpu_ids.harness.plan import Key, Plan
from gpu_ids.harness.study import Study
from gpu_ids.harness.summary import summarise
from gpu_ids.harness.workers import InlineExecutor, OneWorker, run_jobs
from gpu_ids.prepare.table import Table, build_table
from gpu_ids.threads import limit_threads

Progress = Callable[[int, int, str], None]
"""Told the cells done, the cells in all, and what is starting."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. ``run`` holds the cells that had finished."""

    def __init__(self, run: Run) -> None:
        self.run = run


def run_study(
    study: Study,
    data: Dataset,
    test: Dataset | None = None,
    *,
    out: Path | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Run:
    study = study.settled()
    with limit_threads(study.threads or 1):
        table, notes = build_table(data, test), list[str]()
    check_classes(data, test)
    _check_listed(study, table, data)
    folds = make_folds(table, study, data, notes)
    info = record.start(study, data, test, table, folds)
    fixed = (folds[0].train, folds[0].test) if study.split == "time" else None
    audit = run_audit(Subject(data, test, table, fixed, thorough=False)).to_dict()
    info |= {"notes": notes, "audit": {key: audit[key] for key in ("findings", "checks")}}
    if test is not None and (extra := _only_in_test(data, test)):
        notes.append(f"left out, because only the test file has them: {some(extra, 40)}")
    if lacking := [name for name in map(str, data.X.columns) if name not in table.names]:
        info["notes"].append(f"left out, because the test file lacks them: {some(lacking, 40)}")
    folder = RunFolder(out, info) if out else None
    plan = Plan(study, table, folds)
    cells = set(plan.cell_keys())

    def starting(key: Key) -> None:
        if progress:
            progress(len(cells & plan.outcomes.keys()), len(cells), _doing(key, study))

    def ended(key: Key) -> None:
        if folder and key in cells:
            folder.append(plan.cell(key).row)

    plan.starting, plan.ended = starting, ended
    try:
        run_jobs(list(plan.jobs()), OneWorker(executor or InlineExecutor(), table))
    except KeyboardInterrupt:
        raise Interrupted(_finish(plan, info, "interrupted", folder)) from None
    return _finish(plan, info, "finished", folder)


def _doing(key: Key, study: Study) -> str:
    where = f"{key.backend}, {'repeat' if study.single_split else 'fold'} {key.fold + 1}"
    if key.model:
        return f"{where}: {key.model} on {key.selection}"
    return f"{where}: selecting by {key.selection}" if key.selection else f"{where}: cleaning"


def _finish(plan: Plan, info: dict[str, Any], state: str, folder: RunFolder | None) -> Run:
    cells, synthetic = plan.cells(), info["synthetic"]
    done = {key: outcome.value for key, outcome in plan.outcomes.items() if outcome.value}
    cleanings = (Key(fold.number, b) for fold in plan.folds for b in plan.study.backends)
    info |= {
        "state": state,
        "ended": record.now(),
        "cleaning": [
            record.cleaning(plan.table, plan.folds[key.fold], key.backend, done[key])
            for key in cleanings
            if key in done
        ],
        "notes": list(dict.fromkeys([*info["notes"], *(n for cell in cells for n in cell.notes)])),
        "compile_s": sum(value.compile_s for value in done.values()),
    }
    results = results_frame([cell.row for cell in cells], synthetic)
    tables = summarise(cells, plan.study, plan.table, plan.folds)
    summary, per_class = (frame.assign(synthetic=synthetic) for frame in tables)
    run = Run(
        results, summary, per_class, info, folder.path if folder else None, gather(plan, cells)
    )
    if folder:
        write_run(run, folder.path)
    return run


def check_classes(data: Dataset, test: Dataset | None) -> None:
    for part in filter(None, (data, test)):
        if part.y.min() == part.y.max():
            lacking = "benign flows" if part.y[0] else "attacks"
            raise InputError(
                f"{part.name}: every flow is of one class ({some(map(str, part.labels.unique()))})"
                f". Add a file that has {lacking}."
            )


def _only_in_test(data: Dataset, test: Dataset) -> list[str]:
    known = {column_key(str(name)) for name in data.X.columns}
    return [name for name in map(str, test.X.columns) if column_key(name) not in known]


def _check_listed(study: Study, table: Table, data: Dataset) -> None:
    excluded = {column_key(name): why for name, why in data.excluded.items()}
    for spec in study.selection_specs():
        for name in (name for step in spec.steps for name in step.options.get("names", ())):
            if why := excluded.get(column_key(name)):
                raise InputError(
                    f"{data.name}: list names '{name}', which is not a feature ({why}). "
                    "Bring it back with --keep, or leave it out."
                )
        get_backend(study.backends[0]).selector(spec, 0).check_names(table.names)
