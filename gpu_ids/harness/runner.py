"""Hand a study's units to an executor, and keep each result as it arrives."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from gpu_ids.audit import run_audit
from gpu_ids.audit.base import Subject
from gpu_ids.backends import Spec, get_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, some
from gpu_ids.harness import record
from gpu_ids.harness.folder import Run, RunFolder, results_frame
from gpu_ids.harness.folds import Fold, make_folds
from gpu_ids.harness.study import Study
from gpu_ids.harness.summary import Cell, skill, summarise
from gpu_ids.harness.units import CellUnit, Fitted, Selected, SelectUnit, Subset, describe
from gpu_ids.prepare.table import Table, build_table

Progress = Callable[[int, int, str], None]
"""Told the cells done, the cells in all, and what is starting."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. ``run`` holds the cells that had finished."""

    def __init__(self, run: Run) -> None:
        self.run = run


class InlineExecutor(Executor):
    """Runs each unit at once, in this process, so that nothing competes with it for the cores."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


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
    table, notes = build_table(data, test), list[str]()
    _check_classes(data, test)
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
    runner = _Runner(study, table, info, executor or InlineExecutor(), folder)

    total = len(folds) * len(study.backends) * len(study.models) * len(study.select)
    tell = progress or (lambda *_: None)
    try:
        for fold, backend in product(folds, study.backends):
            runner.run_fold(fold, backend, lambda doing: tell(len(runner.cells), total, doing))
    except KeyboardInterrupt:
        raise Interrupted(runner.finish("interrupted", folds)) from None
    return runner.finish("finished", folds)


def _check_classes(data: Dataset, test: Dataset | None) -> None:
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


@dataclass
class _Runner:
    study: Study
    table: Table
    info: dict[str, Any]
    executor: Executor
    folder: RunFolder | None
    cells: list[Cell] = field(default_factory=list)

    def run_fold(self, fold: Fold, backend: str, tell: Callable[[str], None]) -> None:
        where = f"{backend}, {'repeat' if self.study.single_split else 'fold'} {fold.number + 1}"
        tell(f"{where}: selecting")
        selecting = self.executor.submit(SelectUnit(self.study, backend, fold).run, self.table)
        error = selecting.exception()
        selected = None if error else selecting.result()
        if selected:
            self.info["cleaning"].append(record.cleaning(self.table, fold, backend, selected))
            self.info["compile_s"] += selected.compile_s
        # Selections vary fastest, so that a model's full and reduced cells run back to back.
        for model, selection in product(self.study.model_specs(), self.study.selection_specs()):
            tell(f"{where}: {model.text} on {selection.text}")
            subset = (
                Subset(error=describe(error))
                if error
                else selecting.result().subsets[selection.text]
            )
            cell = self._run_cell(fold, backend, model, selection, subset, selected)
            self.cells.append(cell)
            if self.folder:
                self.folder.append(cell.row)
            if selected and selection.text == self.study.select[-1]:
                self._add_draws(
                    fold, backend, model, self.cells[-len(self.study.select) :], selected
                )

    def finish(self, state: str, folds: list[Fold]) -> Run:
        self.info |= {"state": state, "ended": record.now()}
        synthetic = self.info["synthetic"]
        results = results_frame([cell.row for cell in self.cells], synthetic)
        tables = summarise(self.cells, self.study, self.table, folds)
        summary, per_class = (frame.assign(synthetic=synthetic) for frame in tables)
        run = Run(results, summary, per_class, self.info, self.folder.path if self.folder else None)
        if self.folder:
            self.folder.write(run)
        return run

    def _run_cell(
        self,
        fold: Fold,
        backend: str,
        model: Spec,
        selection: Spec,
        subset: Subset,
        selected: Selected | None,
    ) -> Cell:
        stage = get_backend(backend).stage(model.steps[0].name)
        selecting = get_backend(backend).selection_stages(selection)
        row = {
            "backend": backend,
            "selection": selection.text,
            "model": model.text,
            "fold": fold.number,
            "implementation": stage.label,
            "device": stage.device().name,
            "select_implementation": " + ".join(step.label for step in selecting),
            "n_train": int(fold.is_train.sum()),
            "n_test": int(fold.is_test.sum()),
            "n_features": len(subset.kept),
            "features": ";".join(self.table.names[j] for j in subset.kept),
            "select_s": subset.seconds,
            "test_seen_share": subset.seen_share,
        }
        if subset.error or not selected:
            return Cell(row | {"status": "failed", "reason": f"in selection: {subset.error}"})
        if not subset.kept:
            return Cell(
                row | {"status": "skipped", "reason": "the selection kept no usable feature"}
            )

        fitting = self._fit(fold, backend, model, subset.kept, selected)
        if error := fitting.exception():
            return Cell(row | {"status": "failed", "reason": describe(error)})
        fitted = fitting.result()
        self.info["compile_s"] += fitted.compile_s
        notes = [f"{selection.text}: {note}" for note in subset.notes]
        notes += [f"{model.text}: {note}" for note in fitted.notes]
        self.info["notes"] = list(dict.fromkeys(self.info["notes"] + notes))
        remarks = dict.fromkeys([*(step.fallback for step in (stage, *selecting)), *notes])
        row |= fitted.figures | {"status": "ok", "reason": "; ".join(filter(None, remarks))}
        offered = len(selected.cleaning.useful(range(len(self.table.names))))
        return Cell(row, fitted.predicted, fitted.seeded or subset.seeded, subset.kept, offered)

    def _fit(
        self, fold: Fold, backend: str, model: Spec, kept: list[int], selected: Selected
    ) -> Future[Fitted]:
        columns = [selected.cleaning.columns[j] for j in kept]
        return self.executor.submit(
            CellUnit(self.study, backend, fold, model, kept, columns).run, self.table
        )

    def _add_draws(
        self, fold: Fold, backend: str, model: Spec, cells: list[Cell], selected: Selected
    ) -> None:
        """Fit ``--draws`` random subsets of each size that this model's cells have."""
        useful = selected.cleaning.useful(range(len(self.table.names)))
        for size in {len(cell.kept) for cell in cells} - {0, len(useful)}:
            rng = np.random.default_rng([fold.seed, size])
            subsets = (
                sorted(rng.choice(useful, size, replace=False).tolist())
                for _ in range(self.study.draws)
            )
            fits = [self._fit(fold, backend, model, kept, selected) for kept in subsets]
            skills = [skill(fit.result().figures) for fit in fits if not fit.exception()]
            for cell in cells:
                cell.drawn.extend(skills if len(cell.kept) == size else ())
