"""Support vector machines."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.svm import SVC

from gpu_ids.device import Array
from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.splits import row_groups, stratified_sample
from gpu_ids.models.base import Model
from gpu_ids.options import POSITIVE, ROWS, one_of
from gpu_ids.pipeline.estimator import estimator_fields, option

MAX_ITERATIONS = 200_000
"""The limit on the solver's iterations. On unscaled values it might never converge."""


@estimator_fields
class SVM(Model):
    """A kernel SVM, one-vs-one. It trains on at most ``sample`` distinct rows.

    The shares are a logistic function of the margin: they rank flows, and are not calibrated.
    """

    kernel: str = option("rbf", one_of("rbf", "linear"))
    c: float = option(1.0, POSITIVE)
    gamma: float | None = option(None, POSITIVE)
    sample: int = option(10_000, ROWS)
    categorical_features: Any = None
    random_state: Any = 0

    label = "scikit-learn SVC"
    uses_distances = True
    takes_float64 = True
    takes_weights = True
    stored = ("vectors_", "weights_", "intercepts_", "gamma_")

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        rows, y, copies = self._distinct(self.device().to_host(X), y)
        mean = np.average(rows.mean(axis=1), weights=copies)
        variance = np.average(((rows - mean) ** 2).mean(axis=1), weights=copies)
        self.gamma_ = float(self.gamma or 1 / (rows.shape[1] * variance or 1))
        if (row_weights := self._row_weights(y)) is not None:
            copies = copies * row_weights
        pairs = list(combinations(range(classes), 2))
        weights = np.zeros((len(rows), len(pairs)))
        self.intercepts_ = np.zeros(len(pairs))
        for i, pair in enumerate(pairs):
            pair_rows = np.flatnonzero(np.isin(y, pair))
            support, dual, bias = self._solve(
                rows[pair_rows], y[pair_rows] == pair[1], copies[pair_rows]
            )
            weights[pair_rows[support], i], self.intercepts_[i] = dual, bias
        used = weights.any(axis=1)
        self.vectors_ = rows[used]
        self.weights_ = weights[used]
        if self.kernel == "linear":
            self.vectors_ = weights.T @ rows
            self.weights_ = np.eye(len(pairs))

    def _distinct(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Merge identical rows into one with a weight, which leaves the solution unchanged.

        Returns the rows, their classes and their weights, sampled if there are too many.
        """
        keys = row_groups(X) * (y.max() + 1) + y
        _, first, copies = np.unique(keys, return_index=True, return_counts=True)
        if len(first) > self.sample:
            drawn = stratified_sample(y, self.sample, self._seed())
            message = f"trained on a stratified sample of {len(drawn):,} of the {len(y):,} rows"
            warnings.warn(message, AdjustedWarning, stacklevel=2)
            _, first, copies = np.unique(keys[drawn], return_index=True, return_counts=True)
            first = drawn[first]
        return X[first].astype(np.float64), y[first], copies.astype(np.float64)

    def _solve(
        self, rows: np.ndarray, second: np.ndarray, copies: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Solve one two-class problem, in which the mask ``second`` marks the positive class.

        Returns the positions of the support vectors, their dual coefficients, and the intercept.
        """
        # libsvm keeps products in float32. Smaller rows with a larger C are the same problem.
        size = max(1.0, np.abs(rows).max() / 1e9) if self.kernel == "linear" else 1.0
        fitted = SVC(
            C=self.c * size**2,
            kernel=self.kernel,
            gamma=self.gamma_,
            cache_size=400,
            max_iter=MAX_ITERATIONS,
        ).fit(rows / size, second, copies)
        return fitted.support_, fitted.dual_coef_[0] / size**2, fitted.intercept_[0]

    def _margins(self, X: Array) -> np.ndarray:
        """The (m, class pairs) decision values: Σᵢ wᵢ K(x, vᵢ) + b over the support vectors v."""
        device = self.device()
        vectors, weights = map(device.to_device, (self.vectors_, self.weights_))
        norms = (vectors**2).sum(axis=1)

        def batch_margins(rows: Array) -> Array:
            rows = rows.astype(np.float64)
            similarity = rows @ vectors.T
            if self.kernel == "rbf":
                minus_squared_distance = 2 * similarity - norms - (rows**2).sum(axis=1)[:, None]
                similarity = device.xp.exp(
                    self.gamma_ * device.xp.minimum(minus_squared_distance, 0)
                )
            return similarity @ weights

        return device.by_rows(batch_margins, X, len(vectors) + X.shape[1]) + self.intercepts_

    def _predict_proba(self, X: Array) -> np.ndarray:
        margins = self._margins(X)
        classes = int(self.present_.sum())
        if classes == 2:
            return softmax(margins * [0, 1], axis=1)
        # As in scikit-learn, the pairs vote, and the summed margins only break ties.
        votes, confidence = np.zeros((2, len(X), classes))
        for margin, (first, second) in zip(margins.T, combinations(range(classes), 2), strict=True):
            votes[:, [first, second]] += np.column_stack([margin <= 0, margin > 0])
            confidence[:, [first, second]] += np.outer(margin, [-1, 1])
        return softmax(votes + confidence / (3 * (np.abs(confidence) + 1)), axis=1)
