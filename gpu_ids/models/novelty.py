"""Models that can learn from benign rows alone, and flag what is unlike them."""

import warnings
from typing import Self

import numpy as np

from gpu_ids.device import Array
from gpu_ids.errors import AdjustedWarning, plural
from gpu_ids.evaluation.splits import assign_parts, row_groups
from gpu_ids.judge.threshold import threshold_for
from gpu_ids.models.base import Model
from gpu_ids.study_options import BENIGN_FPR

HELD_OUT = 0.2, 0.5
"""The least and the greatest share of the benign rows that sets the boundary."""
ALARMS = 10, 200
"""Within those shares, the held-out rows are enough to raise the first of these many false alarms.
They never raise more than the second."""
SLACK = 1e-5


class NoveltyModel(Model):
    """A subclass also writes ``_novelty``. After ``fit_benign`` a row's attack score is
    novelty ÷ (novelty + ``boundary_``), which passes one half at the boundary."""

    learns_from_benign = True
    boundary_: float | None = None
    alarm_class_ = 1
    """What a flagged row is called."""

    def fit_prepared(
        self,
        X: Array,
        y: np.ndarray,
        classes: int,
        nominal: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Self:
        if not self.ignores_attacks:
            return super().fit_prepared(X, y, classes, nominal, weights)
        benign = self.device().take(X, np.flatnonzero(y == y.min()))
        groups, self.alarm_class_ = row_groups(self.device().to_host(benign)), commonest_attack(y)
        return self.fit_benign(benign, groups, classes, nominal, BENIGN_FPR)

    def fit_benign(
        self, X: Array, groups: np.ndarray, classes: int, nominal: np.ndarray, max_fpr: float
    ) -> Self:
        """Fit to encoded benign rows, less some that set the boundary for that false-positive
        rate. Rows that share a number in ``groups`` are identical, and stay on one side."""
        distinct, benign = len(np.unique(groups)), np.zeros(len(X), np.int64)
        least, most = (alarms / max_fpr / distinct for alarms in ALARMS)
        share = min(float(np.clip(least, *HELD_OUT)), most)
        is_held = assign_parts(groups, benign, [1 - share, share], 0) == 1
        if is_held.all() or not is_held.any():
            raise ValueError("1 sample of benign flows cannot both train and set a threshold")
        fitting, held = (self.device().take(X, np.flatnonzero(m)) for m in (~is_held, is_held))
        self.present_, self.nominal_ = np.arange(classes) == 0, nominal
        self._fit_benign(fitting)
        if (distinct := len(np.unique(groups[is_held]))) * max_fpr < 1:
            message = (
                f"only {plural(distinct, 'distinct benign flow')} could be held out, too few to "
                f"hold the false-positive rate to {max_fpr * 100:g}%"
            )
            warnings.warn(message, AdjustedWarning, stacklevel=2)
        novelty = self._novelty(held)
        # A little past the row that sets it, so that rounding cannot flag that row's copies.
        self.boundary_ = threshold_for(novelty, distinct, max_fpr) * (1 + SLACK) + SLACK
        self.held_out_ = {"rows": len(novelty), "fpr": float(np.mean(novelty > self.boundary_))}
        return self

    def predict_prepared(self, X: Array) -> np.ndarray:
        if self.boundary_ is None:
            return super().predict_prepared(X)
        shares = np.zeros((len(X), len(self.present_)))
        shares[:, 0] = self.boundary_ / (self._novelty(X) + self.boundary_)
        shares[:, min(self.alarm_class_, shares.shape[1] - 1)] += 1 - shares[:, 0]
        return shares

    def _fit_benign(self, X: Array) -> None:
        self._fit(X, np.zeros(len(X), np.int64), 1)

    def _novelty(self, X: Array) -> np.ndarray:
        """(m,) float64 on the host, from 0 up: how unlike the benign rows each is."""
        raise NotImplementedError


def commonest_attack(y: np.ndarray) -> int:
    return 1 + int(np.bincount(y, minlength=2)[1:].argmax())
