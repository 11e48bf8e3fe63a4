"""A detector's way from a fold's training rows to a fitted model, however the study trains."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.backends import Backend
from gpu_ids.execution.stopwatch import Stopwatch
from gpu_ids.models.novelty import NoveltyModel, commonest_attack
from gpu_ids.pipeline.balancing import class_weights, oversampled
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.resident import table_on
from gpu_ids.pipeline.table import Table
from gpu_ids.study_options import BENIGN_FPR, Study


class Trained(NamedTuple):
    detector: Detector
    prepare_s: float
    fit_s: float


@dataclass(frozen=True)
class Fitting:
    study: Study
    backend: Backend
    table: Table
    kept: list[int]
    detector: Detector
    seed: int

    def fit_detector(self, rows: np.ndarray, watch: Stopwatch | None = None) -> Trained:
        model, watch = self.detector.model, watch or Stopwatch(fits=0)
        model.breaks_ties = bool(self.study.max_fpr)
        if isinstance(model, NoveltyModel) and (self.study.benign_only or model.ignores_attacks):
            return self._to_benign(model, rows, watch)
        detector, (y, classes) = self.detector, self.table.targets(self.study.multiclass)
        y, raw, evening_s = y[rows], self._raw(detector, rows), 0.0
        if self.study.balancing == "smote":
            given = self.table.take(rows, self.kept), y, detector.columns, detector.scaling
            (raw, y), evening_s = watch.time(lambda: oversampled(*given, self.seed), model.device())
        weights = class_weights(y, classes) if self.study.balancing == "weights" else None
        X, encode_s = watch.time(lambda: detector.encode(raw), model.device())
        fit_s = watch.time(lambda: detector.fit(X, y, classes, weights), model.device())[1]
        return Trained(detector, evening_s + encode_s, fit_s)

    def _to_benign(self, model: NoveltyModel, rows: np.ndarray, watch: Stopwatch) -> Trained:
        """Not even the fill values or the ranges are learned from an attack."""
        table, (y, classes) = self.table, self.table.targets(self.study.multiclass)
        benign, stage = rows[y[rows] == 0], self.backend.stage("clean")
        values = stage.device().place(table_on(stage.device(), table).take(benign, self.kept))
        columns = stage.run(values, table.nominal[self.kept].tolist()).columns
        del values
        detector, max_fpr = (
            replace(self.detector, columns=columns),
            self.study.max_fpr or BENIGN_FPR,
        )
        raw, groups = self._raw(detector, benign), table.groups[benign]
        X, encode_s = watch.time(lambda: detector.encode(raw), model.device())
        model.alarm_class_, nominal = commonest_attack(y[rows]), detector.nominal_in(X)
        _, fit_s = watch.time(
            lambda: model.fit_benign(X, groups, classes, nominal, max_fpr), model.device()
        )
        return Trained(detector, encode_s, fit_s)

    def _raw(self, detector: Detector, rows: np.ndarray) -> Any:
        """Ready to encode, with any transformer fitted to them."""
        if detector.transformer:
            y = self.table.targets(self.study.multiclass)[0]
            detector.fit_transformer(self.table.to_encode(rows, self.kept), y[rows])
        return table_on(detector.device, self.table).to_encode(rows, self.kept)
