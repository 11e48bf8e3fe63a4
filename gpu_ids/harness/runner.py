"""Hand a study's units to an executor, and keep each result as it arrives."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from gpu_ids.backends import Spec, get_backend
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, some
from gpu_ids.harness import record
from gpu_ids.harness.folder import Run, RunFolder, results_frame
from gpu_ids.harness.folds import Fold, make_folds, small_classes
from gpu_ids.harness.study import Study
from gpu_ids.harness.summary import Cell, summarise
from gpu_ids.harness.table import Table, build_table
from gpu_ids.harness.units import CellUnit, Selected, SelectUnit, Subset, describe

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
    table = build_table(data, test)
    _check_listed(study, table, data)
    folds = make_folds(table, study, data.name)
    info = record.start(study, data, test, table, folds)
    info["notes"] += small_classes(table, study)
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
        where = f"{backend}, {'fold' if self.study.folds else 'repeat'} {fold.number + 1}"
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

    def finish(self, state: str, folds: list[Fold]) -> Run:
        self.info |= {"state": state, "ended": record.now()}
        synthetic = self.info["synthetic"]
        results = results_frame([cell.row for cell in self.cells], synthetic)
        summary = summarise(self.cells, self.study, self.table, folds).assign(synthetic=synthetic)
        run = Run(results, summary, self.info, self.folder.path if self.folder else None)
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
        n_test = int(fold.is_test.sum())
        row = {
            "backend": backend,
            "selection": selection.text,
            "model": model.text,
            "fold": fold.number,
            "implementation": stage.label,
            "device": stage.device().name,
            "select_implementation": " + ".join(step.label for step in selecting),
            "n_train": len(fold.is_test) - n_test,
            "n_test": n_test,
            "n_features": len(subset.kept),
            "features": ";".join(self.table.names[j] for j in subset.kept),
            "select_s": subset.seconds,
        }
        if subset.error or not selected:
            return Cell(row | {"status": "failed", "reason": f"in selection: {subset.error}"})
        if not subset.kept:
            return Cell(
                row | {"status": "skipped", "reason": "the selection kept no usable feature"}
            )

        columns = [selected.cleaning.columns[j] for j in subset.kept]
        unit = CellUnit(self.study, backend, fold, model, subset.kept, columns)
        fitting = self.executor.submit(unit.run, self.table)
        if error := fitting.exception():
            return Cell(row | {"status": "failed", "reason": describe(error)})
        fitted = fitting.result()
        self.info["compile_s"] += fitted.compile_s
        notes = [f"{selection.text}: {note}" for note in subset.notes]
        notes += [f"{model.text}: {note}" for note in fitted.notes]
        self.info["notes"] = list(dict.fromkeys(self.info["notes"] + notes))
        remarks = dict.fromkeys([*(step.fallback for step in (stage, *selecting)), *notes])
        row |= fitted.figures | {"status": "ok", "reason": "; ".join(filter(None, remarks))}
        return Cell(row, fitted.predicted, fitted.seeded or subset.seeded)
