"""Picklable units of work. Each is handed the table, and returns plain data."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpu_ids.backends import Spec, get_backend
from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.metrics import measure
from gpu_ids.evaluation.splits import row_groups
from gpu_ids.harness.folds import Fold
from gpu_ids.harness.stopwatch import Stopwatch
from gpu_ids.harness.study import Study
from gpu_ids.prepare.cleaning import Cleaning, Column, clean
from gpu_ids.prepare.table import Table
from gpu_ids.selection.base import Training
from gpu_ids.threads import limit_threads

REHEARSAL_ROWS = 48


@dataclass
class Subset:
    """What one selection kept in one fold, or the error that stopped it."""

    kept: list[int] = field(default_factory=list)
    seconds: float = np.nan
    seeded: bool = False
    notes: list[str] = field(default_factory=list)
    error: str = ""
    seen_share: float = np.nan
    """The share of the test rows that, on the kept features, also occur in training."""


@dataclass
class Selected:
    cleaning: Cleaning
    clean_s: float
    subsets: dict[str, Subset]
    compile_s: float


@dataclass
class Fitted:
    figures: dict[str, Any]
    predicted: np.ndarray
    seeded: bool
    notes: list[str]
    compile_s: float


@dataclass(frozen=True)
class SelectUnit:
    """Clean a fold's training rows, then run every selection on them."""

    study: Study
    backend: str
    fold: Fold

    def run(self, table: Table) -> Selected:
        watch, rows = Stopwatch(), self.fold.train
        device = get_backend(self.backend).stage("clean").device()
        with limit_threads(self.study.threads or 1), device.explaining_memory():
            watch.warm_up((self.backend, "clean"), lambda: self._clean(table, _few(table, rows)))
            (cleaning, training), clean_s = watch.time(lambda: self._clean(table, rows), device)
            subsets = {}
            for spec in self.study.selection_specs():
                try:
                    with device.explaining_memory():
                        subsets[spec.text] = self._select(spec, cleaning, training, watch)
                except Exception as error:
                    subsets[spec.text] = Subset(error=describe(error))
            for subset in (subset for subset in subsets.values() if subset.kept):
                whole = len(subset.kept) == len(table.names)
                groups = table.groups if whole else row_groups(table.values, subset.kept)
                subset.seen_share = np.isin(groups[self.fold.is_test], groups[rows]).mean()
        return Selected(cleaning, clean_s, subsets, watch.compile_s)

    def _clean(self, table: Table, rows: np.ndarray) -> tuple[Cleaning, Training]:
        stage = get_backend(self.backend).stage("clean")
        device = stage.device()
        X = device.place(table.take(rows, range(len(table.names))))
        cleaning = clean(X, table.nominal.tolist(), stage.run, device)
        y, classes = table.targets(self.study.multiclass)
        scaling = self.study.scaling
        return cleaning, Training(X, y[rows], classes, table.nominal, table.names, device, scaling)

    def _select(
        self, spec: Spec, cleaning: Cleaning, training: Training, watch: Stopwatch
    ) -> Subset:
        selector = get_backend(self.backend).selector(spec, self.fold.seed)
        every = list(range(len(training.names)))
        offered = every if selector.by_name else cleaning.useful(every)
        if not offered:
            return Subset()
        training = training.only(offered)
        few = _spread(training.y)
        watch.warm_up((self.backend, spec.text), lambda: selector.fit_prepared(training.rows(few)))
        with _noting() as notes:
            _, seconds = watch.time(lambda: selector.fit_prepared(training), training.device)
        chosen = np.array(offered)[selector.support_].tolist()
        kept = cleaning.useful(chosen)
        if dropped := [training.names[offered.index(j)] for j in chosen if j not in kept]:
            notes.append(f"left out as constant or duplicated: {', '.join(dropped)}")
        return Subset(kept, seconds, selector.seeded, notes)


@dataclass(frozen=True)
class CellUnit:
    """Encode the kept columns, fit one model and score every test row."""

    study: Study
    backend: str
    fold: Fold
    model: Spec
    kept: list[int]
    columns: list[Column]

    def run(self, table: Table) -> Fitted:
        watch, backend = Stopwatch(), get_backend(self.backend)
        model = backend.model(self.model, self.fold.seed)
        device, encode = model.device(), backend.encoder(model).run
        encoding = model.encoding(self.columns, self.study.scaling)
        y, classes = table.targets(self.study.multiclass)
        nominal, train, test = table.nominal[self.kept], self.fold.train, self.fold.test

        def rehearse() -> None:
            few = _few(table, train)
            X = encode(table.take(few, self.kept), encoding, device)
            model.fit_prepared(X, y[few], classes, nominal).predict_prepared(X)

        with limit_threads(self.study.threads or 1), device.explaining_memory(), _noting() as notes:
            watch.warm_up((self.backend, self.model.text), rehearse)
            raw, y_train = [table.take(rows, self.kept) for rows in (train, test)], y[train]
            (X, new), prepare_s = watch.time(
                lambda: [encode(r, encoding, device) for r in raw], device
            )
            raw.clear()
            _, fit_s = watch.time(lambda: model.fit_prepared(X, y_train, classes, nominal), device)
            shares, predict_s = watch.time(lambda: model.predict_prepared(new), device)

        predicted = shares.argmax(axis=1)
        figures = measure(y[test], predicted, 1 - shares[:, 0], self.study.multiclass)
        figures |= {"prepare_s": prepare_s, "fit_s": fit_s, "predict_s": predict_s}
        small = predicted.astype(np.min_scalar_type(classes))
        return Fitted(figures, small, model.seeded, notes, watch.compile_s)


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


def _spread(y: np.ndarray) -> np.ndarray:
    """A few positions, among them one of each class."""
    return np.union1d(np.arange(min(len(y), REHEARSAL_ROWS)), np.unique(y, return_index=True)[1])


def _few(table: Table, rows: np.ndarray) -> np.ndarray:
    return rows[_spread(table.labels[rows])]


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect warnings, so that each is told once and stored with its cell."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", AdjustedWarning)
        warnings.filterwarnings("always", category=UserWarning, module="sklearn|cuml")
        yield notes
    notes += dict.fromkeys(" ".join(str(warning.message).split()).rstrip(".") for warning in caught)
