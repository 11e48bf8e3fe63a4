"""Fit a detector and set its threshold, using training rows alone.

``export`` ships the result. A study tests the same procedure, so that it promises only what the
export delivers.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_ids.candidates import Candidate
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.metrics import confusion_matrix, ratio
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
"""Rows are scored in batches of about this many, to bound the memory."""


def sets_its_own_threshold(study: Study, model: Candidate) -> bool:
    """Whether the model sets its threshold as it is fitted, as those of benign rows alone do."""
    return study.benign_only or model.example().ignores_attacks


def held_out(table: Table, rows: np.ndarray, scores: np.ndarray, flagged: np.ndarray) -> HeldOut:
    """Bundle the held-out scores of those rows with their labels and distinct counts."""
    labels = table.labels[rows]
    attacks = table.distinct(rows[labels > 0])
    benign = table.distinct(rows[labels == 0])
    return HeldOut(rows, labels, scores, flagged, attacks, benign)


class FittedDetector(NamedTuple):
    """A fitted detector, with the columns and rows that it was fitted on."""

    detector: Detector
    kept: list[int]
    """The numbers of its columns in the table."""
    is_train: np.ndarray
    """The mask of the rows that it learned from, after any balancing."""


@dataclass(frozen=True, eq=False)
class Deployment:
    """One model on fixed features. ``study.max_fpr`` is the budget for its threshold, if any."""

    study: Study
    backend: str
    table: Table
    model: Candidate
    kept: list[int] | None
    """The table's columns to use. None stands for every feature that cleaning keeps."""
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
        """Set the threshold from ``unseen``, the held-out scores of the rows in the mask ``among``.

        It is set for the budget or, if there is none, against the same model on all features.
        """
        baseline = None
        if not self.study.max_fpr:
            full = Deployment(self.study, self.backend, self.table, self.model, None)
            shipped = full.fit(among) if self.model.example().sensitive_to_init else None
            baseline = full.unseen(among, shipped)
        return set_threshold(Rule.of(self.study), unseen, baseline)

    def unseen(
        self, among: np.ndarray, shipped: FittedDetector | None, most_parts: int = PARTS
    ) -> HeldOut:
        """Score rows of the mask ``among`` with models that were not fitted on them.

        Cross-validated models stand in for the ``shipped`` one, with the folds and seeds of a
        default study's first round. It stops once enough benign rows are scored. A model that is
        sensitive to its random start can have no stand-in, so the shipped one is used itself.
        """
        table = self.table
        rows = np.flatnonzero(among)
        if shipped and shipped.detector.model.sensitive_to_init:
            return self._as_held_out(rows, self._left_out_of_their_clusters(shipped, rows))
        seed = split_seed(self.study, 0)
        parts = assign_parts(table.groups[rows], table.labels[rows], [1 / PARTS] * PARTS, seed)
        if parts.min() == parts.max():  # copies of one row cannot be split
            return self._as_held_out(rows[:0], np.empty((0, 2)))
        # A small budget needs enough benign rows to raise 100 false alarms.
        enough = max(ENOUGH_BENIGN, 100 / (self.study.max_fpr or self.study.fpr_margin))
        tested, shares = [], []
        distinct_benign = 0
        for part in np.unique(parts)[:most_parts].tolist():
            part_rows = rows[parts == part]
            is_train = among.copy()
            is_train[part_rows] = False
            tested.append(part_rows)
            shares.append(self.shares(self.fit(is_train, part), part_rows))
            distinct_benign += table.distinct(part_rows[table.labels[part_rows] == 0])
            if distinct_benign >= enough:
                break
        return self._as_held_out(np.concatenate(tested), np.concatenate(shares))

    def shares(self, fitted: FittedDetector, rows: np.ndarray) -> np.ndarray:
        """The predicted class probabilities of those rows, as (rows, classes)."""
        shares = np.concatenate(
            [fitted.detector.score(self.table.take(part, fitted.kept)) for part in _batches(rows)]
        )
        default_to_benign(shares)
        return shares

    def _as_held_out(self, rows: np.ndarray, shares: np.ndarray) -> HeldOut:
        return held_out(self.table, rows, 1 - shares[:, 0], shares.argmax(axis=1) > 0)

    def _left_out_of_their_clusters(self, fitted: FittedDetector, rows: np.ndarray) -> np.ndarray:
        """Leave-one-out class probabilities for a model that clusters rows and then votes.

        The clusters are found without labels. So a row is as good as unseen once it and its copies
        are taken out of its cluster's class counts.
        """
        table = self.table
        detector = fitted.detector
        model = detector.model
        if not isinstance(model, Clustering) or self.study.benign_only:
            return self.shares(fitted, rows)
        clusters = np.concatenate(
            [
                model.clusters_of(detector.encode(table.take(part, fitted.kept)))
                for part in _batches(rows)
            ]
        )
        # The model numbers only the classes that were present in its training rows.
        targets, _ = table.targets(self.study.multiclass)
        y = (np.cumsum(model.present_) - 1)[targets[rows]]
        _, copy_set = np.unique(table.groups[rows] * (y.max() + 1) + y, return_inverse=True)
        trained_copies = np.bincount(copy_set, fitted.is_train[rows])[copy_set]
        counts = model.cluster_counts_[clusters].astype(np.float64)
        counts[np.arange(len(rows)), y] -= trained_copies
        counts = counts.clip(0) * (1 if model.class_weights_ is None else model.class_weights_)
        # A row that is alone in its cluster gets no votes, and counts as predicted wrongly.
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
    """``compile_s`` and ``seconds`` are there because every unit's result has them."""

    @classmethod
    def of(cls, table: Table, fold: Fold, flagged: np.ndarray) -> "DeployedRates":
        """The rates of a detector that flagged these of the fold's test rows."""
        is_attack = table.labels[fold.is_test] > 0
        counts = confusion_matrix(is_attack, flagged, 2, fold.test_weights(table.labels))
        fpr, recall = (ratio(row[1], row.sum()) for row in counts)
        return cls(recall, fpr)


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
        with noting():  # drop the warnings: the fold's cell has already noted them
            shipped = deployment.fit(among)
            threshold = deployment.threshold(among, deployment.unseen(among, shipped)).value
            shares = deployment.shares(shipped, self.fold.test)
        flagged = shares.argmax(axis=1) > 0 if threshold is None else 1 - shares[:, 0] > threshold
        return DeployedRates.of(table, self.fold, flagged)
