"""Novelty detection: models that train on benign rows alone, and flag whatever is unlike them."""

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
"""The smallest and the largest share of benign rows that is held out to set the threshold."""
ALARMS = 10, 200
"""The desired range of false alarms among the held-out rows. The lower end is met only as far as
``HELD_OUT`` allows, and the upper end always."""
SLACK = 1e-5
"""The amount by which the threshold is raised, to allow for rounding."""


class NoveltyModel(Model):
    """A model that can also be trained without attacks.

    A subclass implements ``_novelty``. After ``fit_benign``, a row's attack score is novelty ÷
    (novelty + ``boundary_``), which is one half at the threshold ``boundary_``.
    """

    learns_from_benign = True
    boundary_: float | None = None
    alarm_class_ = 1
    """The class that is predicted for a flagged row."""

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
        groups = row_groups(self.device().to_host(benign))
        self.alarm_class_ = most_common_attack(y)
        return self.fit_benign(benign, groups, classes, nominal, BENIGN_FPR)

    def fit_benign(
        self, X: Array, groups: np.ndarray, classes: int, nominal: np.ndarray, max_fpr: float
    ) -> Self:
        """Fit to encoded benign rows, holding some out to set the threshold for ``max_fpr``.

        Rows that share a number in ``groups`` are identical, and are all held out or all kept.
        """
        distinct = len(np.unique(groups))
        benign = np.zeros(len(X), np.int64)
        least = ALARMS[0] / max_fpr / distinct
        most = ALARMS[1] / max_fpr / distinct
        share = min(float(np.clip(least, *HELD_OUT)), most)
        is_held = assign_parts(groups, benign, [1 - share, share], 0) == 1
        if is_held.all() or not is_held.any():
            raise ValueError("1 sample of benign flows cannot both train and set a threshold")
        fitting = self.device().take(X, np.flatnonzero(~is_held))
        held = self.device().take(X, np.flatnonzero(is_held))
        self.present_ = np.arange(classes) == 0
        self.nominal_ = nominal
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
        """How unlike the benign rows each row is: (m,) non-negative float64, on the host."""
        raise NotImplementedError


def most_common_attack(y: np.ndarray) -> int:
    """The number of the attack class with the most rows, or 1 if there is none."""
    return 1 + int(np.bincount(y, minlength=2)[1:].argmax())
