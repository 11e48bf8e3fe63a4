"""Fit a detector to a fold's training rows: plainly, with balancing, or on benign rows alone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.backends import Backend
from gpu_ids.execution.stopwatch import Stopwatch
from gpu_ids.models.novelty import NoveltyModel, most_common_attack
from gpu_ids.pipeline.balancing import class_weights, oversampled
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.resident import table_on
from gpu_ids.pipeline.table import Table
from gpu_ids.study_options import BENIGN_FPR, Study


class Trained(NamedTuple):
    """A fitted detector, with the seconds spent on preparing its rows and on fitting."""

    detector: Detector
    prepare_s: float
    fit_s: float


@dataclass(frozen=True)
class Fitting:
    """An unfitted detector, with the study, table and columns that it is to be fitted on."""

    study: Study
    backend: Backend
    table: Table
    kept: list[int]
    detector: Detector
    seed: int

    def fit_detector(self, rows: np.ndarray, watch: Stopwatch | None = None) -> Trained:
        """Fit to those rows of the table. Without a stopwatch, the times are NaN."""
        watch = watch or Stopwatch(fits=0)
        detector = self.detector
        model = detector.model
        model.breaks_ties = bool(self.study.max_fpr)
        if isinstance(model, NoveltyModel) and (self.study.benign_only or model.ignores_attacks):
            return self._fit_to_benign(model, rows, watch)
        targets, classes = self.table.targets(self.study.multiclass)
        y = targets[rows]
        raw = self._rows_to_encode(detector, rows)
        smote_s = 0.0
        if self.study.balancing == "smote":
            real = self.table.take(rows, self.kept)
            smote = partial(oversampled, real, y, detector.columns, detector.scaling, self.seed)
            (raw, y), smote_s = watch.time(smote, model.device())
        weights = class_weights(y, classes) if self.study.balancing == "weights" else None
        X, encode_s = watch.time(lambda: detector.encode(raw), model.device())
        _, fit_s = watch.time(lambda: detector.fit(X, y, classes, weights), model.device())
        return Trained(detector, smote_s + encode_s, fit_s)

    def _fit_to_benign(self, model: NoveltyModel, rows: np.ndarray, watch: Stopwatch) -> Trained:
        """Fit to the benign rows alone. Even the fill values and ranges are learned from those."""
        table = self.table
        y, classes = table.targets(self.study.multiclass)
        benign = rows[y[rows] == 0]
        stage = self.backend.stage("clean")
        values = stage.device().place(table_on(stage.device(), table).take(benign, self.kept))
        columns = stage.run(values, table.nominal[self.kept].tolist()).columns
        del values
        detector = replace(self.detector, columns=columns)
        raw = self._rows_to_encode(detector, benign)
        X, encode_s = watch.time(lambda: detector.encode(raw), model.device())
        model.alarm_class_ = most_common_attack(y[rows])
        groups = table.groups[benign]
        nominal = detector.nominal_in(X)
        max_fpr = self.study.max_fpr or BENIGN_FPR
        _, fit_s = watch.time(
            lambda: model.fit_benign(X, groups, classes, nominal, max_fpr), model.device()
        )
        return Trained(detector, encode_s, fit_s)

    def _rows_to_encode(self, detector: Detector, rows: np.ndarray) -> Any:
        """The raw values of those rows. Any transformer, such as PCA, is first fitted to them."""
        if detector.transformer:
            y = self.table.targets(self.study.multiclass)[0]
            detector.fit_transformer(self.table.to_encode(rows, self.kept), y[rows])
        return table_on(detector.device, self.table).to_encode(rows, self.kept)
