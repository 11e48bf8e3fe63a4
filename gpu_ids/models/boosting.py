"""Boosted decision stumps (one-split trees), following WEKA's AdaBoostM1 and LogitBoost."""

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
"""The limit on LogitBoost's working response z, to which each stump is fitted."""
_Stump = tuple[int, float, np.ndarray]


class _Stumps:
    """A search for the best stump: ``value <= midpoint``, or one category against the rest."""

    def __init__(self, X: np.ndarray, nominal: np.ndarray) -> None:
        self._nominal = nominal
        self._distinct = in_parallel(_distinct, transposed(X))

    def best(
        self, amounts: np.ndarray, cost: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[int, float, np.ndarray]:
        """Find the cheapest split: its column, its value, and the (2, m) sums in its two branches.

        ``amounts`` holds m numbers for each of the n rows. ``cost`` maps a branch's sums, on the
        last axis, to its cost. Ties go to the first split.
        """
        totals = amounts.sum(axis=1)
        by_row = np.ascontiguousarray(amounts.T)

        def best_in_column(j: int) -> tuple[float, int, float, np.ndarray]:
            values, codes = self._distinct[j]
            if len(values) == 1:
                return np.inf, j, float(values[0]), np.array([totals, totals])
            sums = np.zeros((len(values), len(totals)))
            add_by_code(codes, by_row, sums)
            if self._nominal[j]:
                passed = sums
                failed = sums.sum(axis=0) - sums
            else:
                passed, failed = sums.cumsum(axis=0)[:-1], sums[::-1].cumsum(axis=0)[-2::-1]
                values = values[:-1].astype(float) / 2 + values[1:].astype(float) / 2
            costs = cost(passed) + cost(failed)
            cheapest = costs.argmin()
            return (
                costs[cheapest],
                j,
                float(values[cheapest]),
                np.array([passed[cheapest], failed[cheapest]]),
            )

        splits = in_parallel(best_in_column, range(len(self._distinct)))
        return min(splits, key=lambda split: split[0])[1:]


def _distinct(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column's sorted distinct values, and each row's position among them.

    Hashing is faster than sorting here, as most flow columns have few distinct values.
    """
    codes, values = pd.factorize(column + 0, sort=True)  # + 0 turns -0.0 into 0.0
    return values, codes.astype(np.uint32)


@estimator_fields
class _Boosted(Model):
    """An additive model of stumps.

    Once fitted, stump i tests column ``columns_[i]`` against ``values_[i]``. It adds ``outputs_[i,
    0]`` to the class scores of a row that passes, and ``outputs_[i, 1]`` otherwise.
    """

    rounds: int = option(10, whole(10_000))
    categorical_features: Any = None

    stored = ("columns_", "values_", "outputs_")

    def _keep(self, stumps: list[_Stump]) -> None:
        self.columns_, self.values_, self.outputs_ = map(np.array, zip(*stumps, strict=True))

    def _branch_taken(self, X: np.ndarray, column: int, value: float) -> np.ndarray:
        values = X[:, column].astype(np.float64)
        return (values != value if self.nominal_[column] else values > value).astype(np.intp)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        stumps = zip(self.columns_, self.values_, self.outputs_, strict=True)
        return softmax(
            sum(out[self._branch_taken(X, j, value)] for j, value, out in stumps), axis=1
        )


class AdaBoost(_Boosted):
    """AdaBoost.M1 on stumps that minimise weighted entropy."""

    label = "Numba AdaBoost.M1"

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        finder = _Stumps(X, self.nominal_)
        weights = np.ones(len(y))
        stumps: list[_Stump] = []
        in_class = y == np.arange(classes)[:, None]
        for _ in range(self.rounds):
            column, value, sums = finder.best(in_class * weights, total_entropy)
            predicted = sums.argmax(axis=1)
            wrong = predicted[self._branch_taken(X, column, value)] != y
            error = weights[wrong].sum() / weights.sum()
            if not stumps:
                single_stump = (column, value, np.log(np.maximum(sums, 1e-300)))
            if not 0 < error < 0.5:
                break
            stumps.append((column, value, np.log(1 / error - 1) * np.eye(classes)[predicted]))
            weights[wrong] *= 1 / error - 1
            weights /= weights.mean()
        # A single stump predicts the class frequencies in its branches, and not a weighted vote.
        self._keep(stumps if len(stumps) > 1 else [single_stump])


class LogitBoost(_Boosted):
    """Additive logistic regression on stumps that minimise weighted squared error."""

    label = "Numba LogitBoost"

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        finder = _Stumps(X, self.nominal_)
        scores = np.zeros((classes, len(y)))
        stumps = []
        for _ in range(self.rounds):
            shares = softmax(scores, axis=0)
            # With two classes, one's stump is the other's mirror image.
            for c in range(1 if classes == 2 else 0, classes):
                in_class = y == c
                share = shares[c]
                chance = np.maximum(np.where(in_class, share, 1 - share), 1 / LARGEST_TARGET)
                residual = in_class - share
                amounts = np.array([np.abs(residual) * chance, residual])  # w and w × z
                column, value, sums = finder.best(amounts, lambda s: -s[:, 1] * _mean(s))
                step = np.eye(classes)[c] - 1 / classes
                outputs = np.outer(_mean(sums), step if classes == 2 else step * (1 - 1 / classes))
                stumps.append((column, value, outputs))
                scores += outputs.T.take(self._branch_taken(X, column, value), axis=1)
        self._keep(stumps)


def _mean(sums: np.ndarray) -> np.ndarray:
    """The weighted mean Σwz ÷ Σw from rows of (Σw, Σwz), or 0 where there is no weight."""
    return np.divide(sums[:, 1], sums[:, 0], out=np.zeros(len(sums)), where=sums[:, 0] > 0)
