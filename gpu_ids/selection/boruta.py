"""Boruta: keep the features that are more important to a forest than shuffled *shadow* copies."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import bdtr

from gpu_ids.device import HOST
from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.splits import stratified_sample
from gpu_ids.options import ROWS, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import Selector, Training, best
from gpu_ids.selection.forest import as_float32, fitted_forest

ALPHA = 0.05
"""The significance level of the binomial tests, before Bonferroni's correction."""
DEPTH = 7
"""The trees' depth. Deeper trees split on noise, which favours shadows with many values."""
MIN_SHADOWS = 5


@estimator_fields
class Boruta(Selector):
    """The features that beat shuffled copies of all the features, in forest after forest.

    Without ``k`` it keeps those that a binomial test confirms. With it, it keeps the best k by
    ``scores_``: the rounds won, plus the mean importance.
    """

    k: int | None = option(None, whole())
    rounds: int = option(30, whole(1000))
    trees: int = option(100, whole(100_000))
    sample: int = option(20_000, ROWS)
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0

    needs = ("random-forest",)
    bytes_per_value = 0

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self._seed())
        rows = len(training.y)
        if rows > self.sample:
            training = training.rows(
                stratified_sample(training.original_labels, self.sample, self._seed())
            )
            message = f"ran on {len(training.y):,} of the {rows:,} rows"
            warnings.warn(message, AdjustedWarning, stacklevel=2)
        columns = np.ascontiguousarray(as_float32(training.on(HOST)).T)
        d = len(training.names)
        wins, importances = np.zeros(d, np.int64), np.zeros(d)
        confirmed, rejected = np.zeros((2, d), bool)
        for played in range(1, self.rounds + 1):
            remaining = np.flatnonzero(~rejected)
            shadows = rng.permuted(
                columns[np.resize(remaining, max(len(remaining), MIN_SHADOWS))], axis=1
            )
            X = np.concatenate([columns[remaining], shadows]).T
            with_shadows = replace(training, X=X, nominal=np.zeros(X.shape[1], bool), device=HOST)
            forest = fitted_forest(
                self.engine, with_shadows, self.trees, int(rng.integers(2**31)), DEPTH
            )
            real, shuffled = np.split(forest.feature_importances_, [len(remaining)])
            wins[remaining] += real > shuffled.max()
            importances[remaining] += real / self.rounds
            # Bonferroni's correction, for the number of features.
            confirmed |= ~rejected & (bdtr(played - wins, played, 0.5) < ALPHA / d)
            rejected |= ~confirmed & (bdtr(wins, played, 0.5) < ALPHA / d)
            if (confirmed | rejected).all():
                break
        scores = wins + importances
        return scores, best(scores, self.k) if self.k else confirmed
