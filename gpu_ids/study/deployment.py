"""Fit a detector and set its threshold on training rows alone. ``export`` ships the result, and a
study tests it, so that the study promises only what the export delivers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_ids.candidates import Candidate
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.metrics import ratio
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.execution.notes import noting
from gpu_ids.judge.rule import Rule
from gpu_ids.judge.threshold import HeldOut, Threshold, set_threshold
from gpu_ids.models.clustering import Clustering
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.shares import default_to_benign
from gpu_ids.pipeline.table import Table
from gpu_ids.study.folds import make_fold, split_seed
from gpu_ids.study.units import CellUnit, CleanUnit
from gpu_ids.study_options import Study

PARTS = 5
"""The training rows are cross-validated in this many folds to set a threshold."""
ENOUGH_BENIGN = 100_000
"""No further fold is held out once this many benign rows have been."""
BATCH_ROWS = 250_000


def sets_its_own_threshold(study: Study, model: Candidate) -> bool:
    """A model that learns from benign rows alone holds some of them out as it is fitted."""
    return study.benign_only or model.example().ignores_attacks


def held_out(table: Table, rows: np.ndarray, scores: np.ndarray, flagged: np.ndarray) -> HeldOut:
    labels = table.labels[rows]
    distinct = (table.distinct(rows[side]) for side in (labels > 0, labels == 0))
    return HeldOut(rows, labels, scores, flagged, *distinct)


class FittedDetector(NamedTuple):
    detector: Detector
    kept: list[int]
    """Its columns in the table."""
    is_train: np.ndarray
    """The rows that it learned from, after any balancing."""


@dataclass(frozen=True, eq=False)
class Deployment:
    """One model on fixed features. ``study.max_fpr`` is the budget for its threshold, if any."""

    study: Study
    backend: str
    table: Table
    model: Candidate
    kept: list[int] | None
    """None stands for every feature that cleaning keeps."""
    transformer: Candidate | None = None

    def fit(self, is_train: np.ndarray, number: int = 0) -> FittedDetector:
        """Fit to the masked rows, seeded and balanced as the study's fit of that number."""
        study, table = self.study, self.table
        fold = make_fold(table, study, number, "", is_train, ~is_train)
        cleaning = CleanUnit(study, self.backend, fold).run(table).cleaning
        kept = self.kept or cleaning.useful(range(len(table.names)))
        columns = [cleaning.columns[j] for j in kept]
        cell = CellUnit(study, self.backend, fold, self.model, kept, columns, self.transformer)
        return FittedDetector(cell.fitted(table), kept, fold.is_train)

    def threshold(self, among: np.ndarray, unseen: HeldOut) -> Threshold:
        """The threshold for the budget or, with none, against the same model on all features."""
        baseline = None
        if not self.study.max_fpr:
            full = Deployment(self.study, self.backend, self.table, self.model, None)
            shipped = full.fit(among) if self.model.example().sensitive_to_init else None
            baseline = full.unseen(among, shipped)
        return set_threshold(Rule.of(self.study), unseen, baseline)

    def unseen(
        self, among: np.ndarray, shipped: FittedDetector | None, most_parts: int = PARTS
    ) -> HeldOut:
        """Scores for the masked rows, or plenty of them, from models that have not seen them.

        Models fitted in the same way stand in for the shipped one, unless another random start
        would give other scores. The folds and seeds are those of a default study's first round.
        """
        table, rows = self.table, np.flatnonzero(among)
        if shipped and shipped.detector.model.sensitive_to_init:
            return self._as_held_out(rows, self._left_out_of_their_clusters(shipped, rows))
        shares = [1 / PARTS] * PARTS
        parts = assign_parts(
            table.groups[rows], table.labels[rows], shares, split_seed(self.study, 0)
        )
        if parts.min() == parts.max():  # copies of one row cannot be split
            return self._as_held_out(rows[:0], np.empty((0, 2)))
        enough = max(ENOUGH_BENIGN, 100 / (self.study.max_fpr or self.study.fpr_margin))
        tested, found, distinct_benign = [], [], 0
        for part in np.unique(parts)[:most_parts].tolist():
            tested.append(part_rows := rows[parts == part])
            is_train = among.copy()
            is_train[part_rows] = False
            found.append(self.shares(self.fit(is_train, part), part_rows))
            distinct_benign += table.distinct(part_rows[table.labels[part_rows] == 0])
            if distinct_benign >= enough:
                break
        return self._as_held_out(np.concatenate(tested), np.concatenate(found))

    def shares(self, fitted: FittedDetector, rows: np.ndarray) -> np.ndarray:
        """The class shares of those rows: (rows, classes)."""
        shares = np.concatenate(
            [fitted.detector.score(self.table.take(part, fitted.kept)) for part in _batches(rows)]
        )
        default_to_benign(shares)
        return shares

    def _as_held_out(self, rows: np.ndarray, shares: np.ndarray) -> HeldOut:
        return held_out(self.table, rows, 1 - shares[:, 0], shares.argmax(axis=1) > 0)

    def _left_out_of_their_clusters(self, fitted: FittedDetector, rows: np.ndarray) -> np.ndarray:
        """Clusters are found without labels, so a row is unseen once its copies are not counted."""
        detector, table = fitted.detector, self.table
        model = detector.model
        if not isinstance(model, Clustering) or self.study.benign_only:
            return self.shares(fitted, rows)
        clusters = np.concatenate(
            [
                model.clusters_of(detector.encode(table.take(part, fitted.kept)))
                for part in _batches(rows)
            ]
        )
        y = (np.cumsum(model.present_) - 1)[table.targets(self.study.multiclass)[0][rows]]
        pairs = np.unique(table.groups[rows] * (y.max() + 1) + y, return_inverse=True)[1]
        counts = model.cluster_counts_[clusters].astype(np.float64)
        counts[np.arange(len(rows)), y] -= np.bincount(pairs, fitted.is_train[rows])[pairs]
        counts = counts.clip(0) * (1 if model.class_weights_ is None else model.class_weights_)
        # A row alone in its cluster has no other to speak for it, and counts as predicted wrongly.
        alone = np.flatnonzero(~counts.any(axis=1))
        counts[alone, np.where(y[alone] > 0, 0, -1)] = 1
        shares = np.zeros((len(rows), len(model.present_)))
        shares[:, model.present_] = counts / counts.sum(axis=1, keepdims=True)
        return shares


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) // BATCH_ROWS)


@dataclass
class DeployedRates:
    """A deployed detector's rates on one fold's test rows."""

    recall: float
    fpr: float
    compile_s: float = 0.0
    seconds: float = math.nan
    """As other outcomes have it. Nothing here is timed."""

    @classmethod
    def of(cls, labels: np.ndarray, flagged: np.ndarray) -> "DeployedRates":
        sides = labels > 0, labels == 0
        return cls(*(ratio((flagged & side).sum(), side.sum()) for side in sides))


@dataclass(frozen=True)
class DeployUnit:
    """Do what ``export`` does on a fold's training rows, and score the fold's test rows."""

    study: Study
    backend: str
    fold: Fold
    model: Candidate
    kept: list[int]
    transformer: Candidate | None

    def run(self, table: Table) -> DeployedRates:
        among = self.fold.is_offered
        deployment = Deployment(
            self.study, self.backend, table, self.model, self.kept, self.transformer
        )
        with noting():  # the fold's cell has made the same remarks
            shipped = deployment.fit(among)
            threshold = deployment.threshold(among, deployment.unseen(among, shipped)).value
            shares = deployment.shares(shipped, self.fold.test)
        flagged = shares.argmax(axis=1) > 0 if threshold is None else 1 - shares[:, 0] > threshold
        return DeployedRates.of(table.labels[self.fold.test], flagged)
