"""The units of work of a study: cleaning, selecting features, and fitting and testing a model.

A unit can be pickled and sent to a worker. It is given the table there, and returns plain data.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gpu_ids.backends import backend_for
from gpu_ids.candidates import Candidate
from gpu_ids.errors import describe
from gpu_ids.evaluation.curves import curves
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.metrics import confusion_matrix, measure
from gpu_ids.evaluation.splits import sample_keeping_rare, seen_share
from gpu_ids.execution.notes import noting
from gpu_ids.execution.stopwatch import Stopwatch, off_the_clock, time_call
from gpu_ids.judge.roc import Scores
from gpu_ids.judge.rule import Rule
from gpu_ids.pipeline.cleaning import Cleaning, Column
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.resident import table_on
from gpu_ids.pipeline.shares import default_to_benign
from gpu_ids.pipeline.table import Table
from gpu_ids.results.cells import MAKES_COLUMNS
from gpu_ids.results.files import join_list
from gpu_ids.selection.base import Training
from gpu_ids.study.fitting import Fitting
from gpu_ids.study.latency import latency_and_size
from gpu_ids.study_options import Study

NEEDS_ATTACKS = (
    "it needs attacks to choose by, and the training rows have none; uncorrelated, pca, random "
    "and list need no labels"
)
WARM_UP_ROWS = 48
WARM_UP_COLUMNS = 4


@dataclass
class Cleaned:
    """The result of a ``CleanUnit``."""

    cleaning: Cleaning
    seconds: float
    compile_s: float


@dataclass
class Subset:
    """The result of a ``SelectUnit``: the columns that one selection kept in one fold."""

    kept: list[int] = field(default_factory=list)
    seconds: float = np.nan
    seeded: bool = False
    notes: list[str] = field(default_factory=list)
    seen_shares: dict[int, float] = field(default_factory=dict)
    """The share of each fold's test rows that, on the kept features, also occur in training."""
    scores: dict[str, float] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    compile_s: float = 0.0
    transforms: bool = False
    """Whether the selection ends by making new columns from those that it kept, as PCA does."""


@dataclass
class Fitted:
    """The result of a ``CellUnit``: the test rows' predictions, and the figures from them."""

    figures: dict[str, Any]
    predicted: np.ndarray
    scores: Scores
    seeded: bool
    notes: list[str]
    details: dict[str, Any]
    compile_s: float
    latency_s: float = 0.0


@dataclass(frozen=True)
class CleanUnit:
    """Learn a fold's fill values, ranges and levels from its training rows."""

    study: Study
    backend: str
    fold: Fold
    is_timed: bool = False

    def run(self, table: Table) -> Cleaned:
        watch = _stopwatch(self.study, (self.backend, "clean"), self.is_timed)
        rows = self.fold.train
        stage = backend_for(self.study, self.backend).stage("clean")
        device = stage.device()

        def learn(rows: np.ndarray) -> Cleaning:
            X = device.place(table_on(device, table).take(rows, range(len(table.names))))
            return stage.run(X, table.nominal.tolist())

        watch.warm_up(lambda: learn(_warm_up_rows(table, rows)))
        cleaning, seconds = watch.time(lambda: learn(rows), device)
        # A paper's own procedure keeps duplicated columns. With no attack to learn from, constant
        # columns stay as well, since an attack may differ just there.
        has_no_attack = self.study.benign_only and not table.labels[rows].any()
        if self.study.as_published or has_no_attack:
            cleaning = Cleaning(cleaning.columns, list(range(len(table.names))), has_no_attack)
        return Cleaned(cleaning, seconds, watch.compile_s)


@dataclass(frozen=True)
class SelectUnit:
    """Run one selection on a fold's training rows."""

    study: Study
    backend: str
    fold: Fold
    selection: Candidate
    cleaning: Cleaning
    timed_folds: list[Fold]
    """The timed folds that use this selection. If there are none, it is not timed either."""

    def run(self, table: Table) -> Subset:
        subset = self._select(table)
        if subset.kept and self.timed_folds:
            whole = subset.kept == list(range(len(table.names)))
            groups = table.groups if whole else table.groups_on(subset.kept)
            subset.seen_shares = {
                fold.number: seen_share(groups, fold.is_train, fold.is_test)
                for fold in self.timed_folds
            }
        return subset

    def _select(self, table: Table) -> Subset:
        watch = _stopwatch(self.study, (self.backend, self.selection.label), bool(self.timed_folds))
        backend = backend_for(self.study, self.backend)
        rows = self.fold.train
        selector = self.selection.build(backend, self.fold.seed)
        every = list(range(len(table.names)))
        offered = every if selector.by_name else self.cleaning.useful(every)
        if not offered:
            return Subset()
        if selector.needs_attacks and self.cleaning.keeps_constant:
            return Subset(notes=[NEEDS_ATTACKS])

        def warm_up() -> None:
            columns = offered if selector.by_name else offered[:WARM_UP_COLUMNS]
            short = self.selection.for_warm_up().build(backend, self.fold.seed)
            short.fit_prepared(self._training(table, _warm_up_rows(table, rows), columns))

        watch.warm_up(warm_up)
        if selector.ignores_data:
            rows = rows[:1]
        elif (most := self.study.selection_rows) and not selector.samples_rows:
            sample = sample_keeping_rare(table.labels, self.fold.is_train, most, self.fold.seed)
            rows = np.flatnonzero(sample)
        training = self._training(table, rows, offered)
        with noting() as notes:
            _, seconds = watch.time(lambda: selector.fit_prepared(training), training.device)
        chosen = np.array(offered)[selector.support_].tolist()
        kept = self.cleaning.useful(chosen)
        if dropped := [table.names[j] for j in chosen if j not in kept]:
            notes.append(f"left out as constant or duplicated: {', '.join(dropped)}")
        names = list(training.names)
        scores = {}
        if not selector.ignores_data:
            scores = dict(zip(names, selector.scores_.tolist(), strict=True))
        transforms = selector.transformer_ is not None
        if transforms:
            needed = (
                "every input column" if kept == offered else f"the {len(kept)} columns before it"
            )
            notes.append(f"{MAKES_COLUMNS}, so it still needs {needed}")
        return Subset(
            kept=kept,
            seconds=seconds,
            seeded=selector.seeded,
            notes=notes,
            scores=scores,
            details=selector.details(names),
            compile_s=watch.compile_s,
            transforms=transforms,
        )

    def _training(self, table: Table, rows: np.ndarray, columns: list[int]) -> Training:
        """A selector's input: the given rows and columns, with missing values filled."""
        study = self.study
        device = backend_for(study, self.backend).device()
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
            Rule.of(study),
            table.costs.only(columns) if table.costs else None,
        )


@dataclass(frozen=True)
class CellUnit:
    """Encode the kept columns, fit one model and score every test row."""

    study: Study
    backend: str
    fold: Fold
    model: Candidate
    kept: list[int]
    columns: list[Column]
    transformer: Candidate | None = None
    is_timed: bool = True
    measure_latency: bool = False

    def run(self, table: Table) -> Fitted:
        watch = _stopwatch(self.study, (self.backend, self.model.label), self.is_timed)
        train, test = self.fold.train, self.fold.test
        y, classes = table.targets(self.study.multiclass)
        truth = y[test]
        weights = self.fold.test_weights(table.labels)

        watch.warm_up(lambda: self._warm_up(table))
        with noting() as notes:
            trained = self._fitting(table, self.model).fit_detector(train, watch)
            detector = trained.detector
            model = detector.model
            device = model.device()
            raw = table_on(detector.device, table).to_encode(test, self.kept)
            X, encode_test_s = watch.time(lambda: detector.encode(raw), device)
            shares, predict_s = watch.time(lambda: model.predict_prepared(X), device)
            unclassified = default_to_benign(shares)
            predicted = model.classify_prepared(X, shares)
            scores = 1 - shares[:, 0]
            X = None  # free the encoded rows before latency is measured

        # The figures of a sample, its times too, are scaled up to all the fold's test rows.
        tested_share = 1.0 if weights is None else len(test) / weights.sum()
        measured_score_s = encode_test_s + predict_s
        encode_test_s /= tested_share
        predict_s /= tested_share
        multiclass = self.study.multiclass
        figures: dict[str, Any] = measure(truth, predicted, scores, multiclass, weights) | {
            "tested_share": tested_share,
            "unclassified_attacks": np.count_nonzero(truth[unclassified]),
            "unclassified_benign": np.count_nonzero(truth[unclassified] == 0),
            "prepare_s": trained.prepare_s + encode_test_s,
            "fit_s": trained.fit_s,
            "predict_s": predict_s,
            "train_s": trained.prepare_s + trained.fit_s,
            "score_s": encode_test_s + predict_s,
        }
        figures["device"] = model.ran_on()
        if tuned := model.tuned():
            figures["tuned"] = join_list(f"{name}={value}" for name, value in tuned.items())
        figures["disturbed"] = int(watch.is_disturbed) if self.is_timed else np.nan
        if self.study.benign_only or model.ignores_attacks:
            figures["n_train"] = np.count_nonzero(y[train] == 0)

        details = {}
        if self.is_timed:
            details = model.details() | curves(truth > 0, scores, weights)
            details["confusion"] = confusion_matrix(truth, predicted, classes, weights)
        latency_s = 0.0
        if self.measure_latency and not device.simulated:
            probe = partial(latency_and_size, detector, table, test, self.kept, measured_score_s)
            try:
                with off_the_clock(), noting():
                    latency, latency_s = time_call(probe, device)
                details |= latency
            except Exception as error:
                notes.append(f"its latency and size were not measured ({describe(error)})")
        return Fitted(
            figures=figures,
            predicted=predicted.astype(np.min_scalar_type(classes)),
            scores=Scores.of(scores),
            seeded=model.seeded,
            notes=notes,
            details=details,
            compile_s=watch.compile_s,
            latency_s=latency_s,
        )

    def fitted(self, table: Table) -> Detector:
        """The detector, fitted as ``run`` fits it, but with nothing timed or tested."""
        return self._fitting(table, self.model).fit_detector(self.fold.train).detector

    def _warm_up(self, table: Table) -> None:
        rows = _warm_up_rows(table, self.fold.train)
        trained = self._fitting(table, self.model.for_warm_up()).fit_detector(rows)
        trained.detector.score(table.take(rows, self.kept))

    def _fitting(self, table: Table, model: Candidate) -> Fitting:
        backend = backend_for(self.study, self.backend)
        seed = self.fold.seed
        # A transformer is fitted again here, so that it need not be sent between workers. That is
        # not timed, since the selection's time already counts it.
        transformer = self.transformer.build(backend, seed) if self.transformer else None
        detector = Detector(
            model.build(backend, seed), self.columns, self.study.scaling, transformer
        )
        return Fitting(self.study, backend, table, self.kept, detector, seed)


def _stopwatch(study: Study, work: tuple[str, str], is_timed: bool) -> Stopwatch:
    return Stopwatch(work, study.timed_fits if is_timed else 0)


def _warm_up_rows(table: Table, rows: np.ndarray) -> np.ndarray:
    """The first few rows, and one of each class."""
    firsts = np.unique(table.labels[rows], return_index=True)[1]
    return rows[np.union1d(np.arange(min(len(rows), WARM_UP_ROWS)), firsts)]
