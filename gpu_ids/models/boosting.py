"""Boosted decision stumps, as WEKA's AdaBoostM1 and LogitBoost."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from gpu_ids.kernels.cpu.stumps import add_by_code
from gpu_ids.kernels.reference import total_entropy
from gpu_ids.models.base import Model
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import in_parallel, transposed

LARGEST_TARGET = 3.0
"""LogitBoost clips what its stumps are fitted to."""
_Stump = tuple[int, float, np.ndarray]


class _Stumps:
    """Finds the best test: ``value <= midpoint``, or one nominal value against the rest."""

    def __init__(self, X: np.ndarray, nominal: np.ndarray) -> None:
        self._nominal = nominal
        self._distinct = in_parallel(_distinct, transposed(X))

    def best(
        self, amounts: np.ndarray, cost: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[int, float, np.ndarray]:
        """The column and value whose two sides cost least, and (2, m) the sums on those sides.

        ``amounts`` is (m, n). ``cost`` takes their sums, on the last axis. The first best wins.
        """
        whole, by_row = amounts.sum(axis=1), np.ascontiguousarray(amounts.T)

        def of_column(j: int) -> tuple[float, int, float, np.ndarray]:
            values, codes = self._distinct[j]
            if len(values) == 1:
                return np.inf, j, float(values[0]), np.array([whole, whole])
            add_by_code(codes, by_row, sums := np.zeros((len(values), len(whole))))
            if self._nominal[j]:
                passed, failed = sums, sums.sum(axis=0) - sums
            else:
                passed, failed = sums.cumsum(axis=0)[:-1], sums[::-1].cumsum(axis=0)[-2::-1]
                values = values[:-1].astype(float) / 2 + values[1:].astype(float) / 2
            costs = cost(passed) + cost(failed)
            at = costs.argmin()
            return costs[at], j, float(values[at]), np.array([passed[at], failed[at]])

        offers = in_parallel(of_column, range(len(self._distinct)))
        return min(offers, key=lambda offer: offer[0])[1:]


def _distinct(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its values, and each row's place among them. Most columns of flows have few to hash."""
    codes, values = pd.factorize(column + 0, sort=True)
    return values, codes.astype(np.uint32)


@estimator_fields
class _Boosted(Model):
    """Fitted, stump i tests ``columns_[i]`` against ``values_[i]``, and adds to the classes'
    scores ``outputs_[i, 0]`` if a row passes, else ``outputs_[i, 1]``."""

    rounds: int = option(10, whole(10_000))
    categorical_features: Any = None

    stored = ("columns_", "values_", "outputs_")

    def _keep(self, stumps: list[_Stump]) -> None:
        self.columns_, self.values_, self.outputs_ = map(np.array, zip(*stumps, strict=True))

    def _sides(self, X: np.ndarray, column: int, value: float) -> np.ndarray:
        values = X[:, column].astype(np.float64)
        return (values != value if self.nominal_[column] else values > value).astype(np.intp)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        stumps = zip(self.columns_, self.values_, self.outputs_, strict=True)
        return softmax(sum(out[self._sides(X, j, value)] for j, value, out in stumps), axis=1)


class AdaBoost(_Boosted):
    """AdaBoost.M1 on stumps that minimise weighted entropy."""

    label = "Numba AdaBoost.M1"

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        finder, weights = _Stumps(X, self.nominal_), np.ones(len(y))
        stumps: list[_Stump] = []
        in_class = y == np.arange(classes)[:, None]
        for _ in range(self.rounds):
            column, value, sums = finder.best(in_class * weights, total_entropy)
            called = sums.argmax(axis=1)
            wrong = called[self._sides(X, column, value)] != y
            error = weights[wrong].sum() / weights.sum()
            if not stumps:
                alone = (column, value, np.log(np.maximum(sums, 1e-300)))
            if not 0 < error < 0.5:
                break
            stumps.append((column, value, np.log(1 / error - 1) * np.eye(classes)[called]))
            weights[wrong] *= 1 / error - 1
            weights /= weights.mean()
        self._keep(stumps if stumps[1:] else [alone])  # a lone stump gives its own frequencies


class LogitBoost(_Boosted):
    """Additive logistic regression on stumps that minimise weighted squared error."""

    label = "Numba LogitBoost"

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        finder, scores, stumps = _Stumps(X, self.nominal_), np.zeros((classes, len(y))), []
        for _ in range(self.rounds):
            shares = softmax(scores, axis=0)
            # With two classes, one's stump is the other's mirror image.
            for c in range(classes == 2, classes):
                in_class, share = y == c, shares[c]
                chance = np.maximum(np.where(in_class, share, 1 - share), 1 / LARGEST_TARGET)
                residual = in_class - share
                amounts = np.array([np.abs(residual) * chance, residual])  # weight, × target
                column, value, sums = finder.best(amounts, lambda s: -s[:, 1] * _mean(s))
                step = np.eye(classes)[c] - 1 / classes
                outputs = np.outer(_mean(sums), step if classes == 2 else step * (1 - 1 / classes))
                stumps.append((column, value, outputs))
                scores += outputs.T.take(self._sides(X, column, value), axis=1)
        self._keep(stumps)


def _mean(sums: np.ndarray) -> np.ndarray:
    return np.divide(sums[:, 1], sums[:, 0], out=np.zeros(len(sums)), where=sums[:, 0] > 0)
