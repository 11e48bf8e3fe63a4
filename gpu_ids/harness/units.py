"""Picklable units of work. Each is handed the table, and returns plain data."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from gpu_ids.backends import Spec
from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.curves import curves
from gpu_ids.evaluation.metrics import measure
from gpu_ids.evaluation.splits import seen_share
from gpu_ids.harness.folds import Fold
from gpu_ids.harness.serving import serving
from gpu_ids.harness.stopwatch import Stopwatch, off_the_clock
from gpu_ids.harness.study import Study
from gpu_ids.models.base import class_counts, settle
from gpu_ids.prepare.cleaning import Cleaning, Column
from gpu_ids.prepare.resident import table_on
from gpu_ids.prepare.table import Table
from gpu_ids.selection.base import Training
from gpu_ids.threads import limit_threads

REHEARSAL_ROWS = 48
REHEARSAL_COLUMNS = 4


class Unit(Protocol):
    @property
    def study(self) -> Study: ...

    @property
    def backend(self) -> str: ...

    def run(self, table: Table) -> Any: ...


@dataclass
class Cleaned:
    cleaning: Cleaning
    seconds: float
    compile_s: float


@dataclass
class Subset:
    """What one selection kept."""

    kept: list[int] = field(default_factory=list)
    seconds: float = np.nan
    seeded: bool = False
    notes: list[str] = field(default_factory=list)
    seen_shares: dict[int, float] = field(default_factory=dict)
    """By fold, the share of the test rows that, on the kept features, also occur in training."""
    scores: dict[str, float] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    compile_s: float = 0.0


@dataclass
class Fitted:
    figures: dict[str, Any]
    predicted: np.ndarray
    seeded: bool
    notes: list[str]
    details: dict[str, Any]
    compile_s: float


@dataclass(frozen=True)
class CleanUnit:
    """Learn a fold's fill values, ranges and levels from its training rows."""

    study: Study
    backend: str
    fold: Fold

    def run(self, table: Table) -> Cleaned:
        watch, rows = Stopwatch((self.backend, "clean")), self.fold.train
        stage = self.study.backend(self.backend).stage("clean")
        device = stage.device()

        def learn(rows: np.ndarray) -> Cleaning:
            X = device.place(table_on(device, table).take(rows, range(len(table.names))))
            return stage.run(X, table.nominal.tolist())

        with limit_threads(self.study.threads or 1), device.explaining_memory():
            watch.warm_up(lambda: learn(_few(table, rows)))
            cleaning, seconds = watch.time(lambda: learn(rows), device)
        if self.study.as_published:
            cleaning = Cleaning(cleaning.columns, list(range(len(table.names))))
        return Cleaned(cleaning, seconds, watch.compile_s)


@dataclass(frozen=True)
class SelectUnit:
    """Run one selection on a fold's training rows. ``serves`` are the folds that will use it."""

    study: Study
    backend: str
    fold: Fold
    selection: Spec
    cleaning: Cleaning
    serves: list[Fold]

    def run(self, table: Table) -> Subset:
        device = self.study.backend(self.backend).stage("clean").device()
        with limit_threads(self.study.threads or 1), device.explaining_memory():
            subset = self._select(table)
            if subset.kept:
                whole = subset.kept == list(range(len(table.names)))
                groups = table.groups if whole else table.groups_on(subset.kept)
                subset.seen_shares = {
                    fold.number: seen_share(groups, fold.is_train, fold.is_test)
                    for fold in self.serves
                }
        return subset

    def _select(self, table: Table) -> Subset:
        watch = Stopwatch((self.backend, self.selection.text))
        backend, rows = self.study.backend(self.backend), self.fold.train
        selector = backend.selector(self.selection, self.fold.seed)
        every = list(range(len(table.names)))
        offered = every if selector.by_name else self.cleaning.useful(every)
        if not offered:
            return Subset()

        def rehearse() -> None:
            columns = offered if selector.by_name else offered[:REHEARSAL_COLUMNS]
            brief = backend.selector(self.selection.brief(), self.fold.seed)
            brief.fit_prepared(self._training(table, _few(table, rows), columns))

        watch.warm_up(rehearse)
        training = self._training(table, rows[:1] if selector.blind else rows, offered)
        with _noting() as notes:
            _, seconds = watch.time(lambda: selector.fit_prepared(training), training.device)
        chosen, names = np.array(offered)[selector.support_].tolist(), list(training.names)
        kept = self.cleaning.useful(chosen)
        if dropped := [table.names[j] for j in chosen if j not in kept]:
            notes.append(f"left out as constant or duplicated: {', '.join(dropped)}")
        scores = {} if selector.blind else dict(zip(names, selector.scores_.tolist(), strict=True))
        details = selector.details(names)
        return Subset(kept, seconds, selector.seeded, notes, {}, scores, details, watch.compile_s)

    def _training(self, table: Table, rows: np.ndarray, columns: list[int]) -> Training:
        study, device = self.study, self.study.backend(self.backend).stage("clean").device()
        X = table_on(device, table).filled(
            rows, columns, [self.cleaning.columns[j] for j in columns]
        )
        y, classes = table.targets(study.multiclass)
        return Training(
            device.place(X),
            y[rows],
            classes,
            table.nominal[columns],
            [table.names[j] for j in columns],
            device,
            study.scaling,
            table.labels[rows],
            (study.margin, study.fpr_margin),
        )


@dataclass(frozen=True)
class CellUnit:
    """Encode the kept columns, fit one model and score every test row."""

    study: Study
    backend: str
    fold: Fold
    model: Spec
    kept: list[int]
    columns: list[Column]
    serves: bool = False
    """Whether to measure its latency and size too."""

    def run(self, table: Table) -> Fitted:
        watch = Stopwatch((self.backend, self.model.text))
        backend = self.study.backend(self.backend)
        model = backend.model(self.model, self.fold.seed)
        device, encode = model.device(), backend.encoder(model).run
        encoding = model.encoding(self.columns, self.study.scaling)
        y, classes = table.targets(self.study.multiclass)
        nominal, train, test = table.nominal[self.kept], self.fold.train, self.fold.test

        def rehearse() -> None:
            few, brief = _few(table, train), backend.model(self.model.brief(), self.fold.seed)
            X = encode(table_on(device, table).to_encode(few, self.kept), encoding)
            brief.fit_prepared(X, y[few], classes, nominal).predict_prepared(X)

        def prepared(rows: np.ndarray) -> tuple[Any, float]:
            raw = table_on(device, table).to_encode(rows, self.kept)
            return watch.time(lambda: encode(raw, encoding), device)

        with limit_threads(self.study.threads or 1), device.explaining_memory(), _noting() as notes:
            watch.warm_up(rehearse)
            (X, train_s), y_train = prepared(train), y[train]
            _, fit_s = watch.time(lambda: model.fit_prepared(X, y_train, classes, nominal), device)
            X = None  # so that the training and test rows are never encoded at once
            X, test_s = prepared(test)
            shares, predict_s = watch.time(lambda: model.predict_prepared(X), device)

        truth, unclassified = y[test], settle(shares)
        predicted, scores = shares.argmax(axis=1), 1 - shares[:, 0]
        figures: dict[str, Any] = measure(truth, predicted, scores, self.study.multiclass) | {
            "unclassified_attacks": np.count_nonzero(truth[unclassified]),
            "unclassified_benign": np.count_nonzero(truth[unclassified] == 0),
            "prepare_s": train_s + test_s,
            "fit_s": fit_s,
            "predict_s": predict_s,
        }
        figures["device"] = model.ran_on()
        details = model.details() | curves(truth > 0, scores)
        if self.serves and not device.simulated:
            X, seconds = None, (test_s + predict_s) / len(test)
            with limit_threads(self.study.threads or 1), off_the_clock():
                some = test[:: max(1, len(test) // (1 << 16))]
                details |= serving(
                    model,
                    lambda rows: model.predict_prepared(encode(rows, encoding)),
                    table.take(some, self.kept),
                    nominal,
                    seconds,
                )
        details["confusion"] = class_counts(truth, predicted, classes, classes)
        small = predicted.astype(np.min_scalar_type(classes))
        return Fitted(figures, small, model.seeded, notes, details, watch.compile_s)


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:500]


def _few(table: Table, rows: np.ndarray) -> np.ndarray:
    """The first few rows, and one of each class."""
    firsts = np.unique(table.labels[rows], return_index=True)[1]
    return rows[np.union1d(np.arange(min(len(rows), REHEARSAL_ROWS)), firsts)]


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect warnings, so that each is told once and stored with its cell."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", AdjustedWarning)
        warnings.filterwarnings("always", category=UserWarning, module="sklearn|cuml")
        yield notes
    # A library's first paragraph says what happened; the rest is advice on its own options.
    said = (str(warning.message).split("\n\n")[0] for warning in caught)
    notes += dict.fromkeys(" ".join(text.split()).rstrip(".") for text in said)
