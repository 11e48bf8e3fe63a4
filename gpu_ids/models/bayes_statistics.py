"""The sufficient statistics of naive Bayes, from which any feature subset's model follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_ids.kernels.cpu import bayes
from gpu_ids.models.base import class_counts
from gpu_ids.threads import in_parallel, transposed

SMOOTHING = 1e-9
"""The share of the largest column variance that is added to every variance, as in scikit-learn."""


def grouped(X: np.ndarray, runs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows by their run number. Returns the (d, n) columns, and where each run starts."""
    order = np.argsort(runs.astype(np.min_scalar_type(count)), kind="stable")
    source = transposed(X)
    columns = np.empty(X.shape[::-1], X.dtype)
    in_parallel(
        lambda j: np.take(source[j], order, out=columns[j], mode="clip"), range(len(source))
    )
    return columns, np.append(0, np.bincount(runs, minlength=count).cumsum())


@dataclass(frozen=True)
class Statistics:
    """Counts, means and spreads for each column and each run of rows.

    A *run* is the rows of one class, or of one class within one fold.
    """

    nominal: np.ndarray
    rows: np.ndarray
    """(runs,) the number of rows in each run."""
    mean: np.ndarray
    spread: np.ndarray
    """(d, runs) the sums of squared deviations from the mean."""
    counts: np.ndarray
    """(nominal columns, runs, codes + 1) category counts. The last code stands for unseen
    values."""

    @classmethod
    def of_runs(cls, columns: np.ndarray, starts: np.ndarray, nominal: np.ndarray) -> Self:
        rows = np.diff(starts)
        mean, spread = np.zeros((2, len(columns), len(rows)))
        in_parallel(
            lambda j: bayes.moments(columns[j], starts, mean[j], spread[j]),
            np.flatnonzero(~nominal),
        )
        run = np.arange(len(rows)).repeat(rows)
        width = int(columns[nominal].max(initial=0)) + 2
        counts = [class_counts(codes, run, width, len(rows)).T for codes in columns[nominal]]
        return cls(nominal, rows, mean, spread, np.reshape(counts, (-1, len(rows), width)))

    def pooled(self, runs: np.ndarray) -> Self:
        """Merge runs. Each column of the matrix ``runs`` lists the runs that become one."""
        rows, means = self.rows[runs], self.mean[:, runs]
        # Means are taken about the largest run's, so that a constant's spread stays exactly 0.
        origin = np.take_along_axis(means, rows.argmax(axis=0)[None, None], axis=1)
        sizes = np.maximum(rows.sum(axis=0), 1)
        shift = (rows * (means - origin)).sum(axis=1, keepdims=True) / sizes
        spread = (self.spread[:, runs] + rows * (means - origin - shift) ** 2).sum(axis=1)
        counts = self.counts[:, runs].sum(axis=1)
        return type(self)(self.nominal, rows.sum(axis=0), (origin + shift)[:, 0], spread, counts)

    def fit(self) -> bayes.BayesFit:
        """The naive Bayes model that treats each run as a class."""
        everything = self.pooled(np.arange(len(self.rows))[:, None])
        seen = self.counts.any(axis=1, keepdims=True)
        totals = self.rows[:, None] + seen.sum(axis=2, keepdims=True)
        with np.errstate(divide="ignore"):
            log_prior = np.log(self.rows / self.rows.sum())
        parts = (
            log_prior,
            self.mean,
            self.spread / np.maximum(self.rows, 1),
            SMOOTHING * everything.spread[:, 0] / everything.rows,
            np.where(self.nominal, self.nominal.cumsum() - 1, -1),
            seen * np.log((self.counts + 1) / totals),
        )
        return bayes.BayesFit(*map(np.ascontiguousarray, parts))


class CachedScorer:
    """The cross-validated accuracy of a subset plus one column, without refitting.

    Log-likelihoods add up over columns, so the subset's sum is kept and each candidate adds only
    its own term. The exception is a candidate with a larger variance than any column of the subset.
    It changes the smoothing of every column, so the sum is recomputed.
    """

    def __init__(
        self, X: np.ndarray, y: np.ndarray, classes: int, nominal: np.ndarray, folds: np.ndarray
    ) -> None:
        count = int(folds.max()) + 1
        self._columns, starts = grouped(X, folds * classes + y, count * classes)
        statistics = Statistics.of_runs(self._columns, starts, nominal)
        runs = np.arange(count * classes).reshape(count, classes)
        self._folds = [
            (
                statistics.pooled(np.delete(runs, fold, axis=0)).fit(),
                starts[fold * classes :][: classes + 1],
            )
            for fold in range(count)
        ]
        self._sums = np.empty((classes, len(y)))

    def __call__(self, subset: Sequence[int], candidates: Sequence[int]) -> list[float]:
        def keep_sums(fold: tuple[bayes.BayesFit, np.ndarray]) -> None:
            fit, starts = fold
            kept = np.array(subset, np.int64)
            bayes.log_likelihoods(self._columns, starts[0], starts[-1], fit, kept, self._sums)

        def accuracy(candidate: int) -> float:
            longer = np.array([*subset, candidate])
            scratch = np.zeros((3, bayes.BLOCK))
            correct = sum(
                bayes.count_correct(self._columns, starts, fit, longer, self._sums, scratch)
                for fit, starts in self._folds
            )
            return correct / self._sums.shape[1]

        in_parallel(keep_sums, self._folds)
        return in_parallel(accuracy, candidates)
