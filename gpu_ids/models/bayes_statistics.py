"""All that naive Bayes learns, in a form from which any subset's model can be read off."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_ids.kernels.cpu import bayes
from gpu_ids.models.base import class_counts
from gpu_ids.threads import in_parallel, transposed

SMOOTHING = 1e-9
"""As in scikit-learn, this share of the largest variance among the columns is added to each."""


def grouped(X: np.ndarray, runs: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(d, n) columns with the rows in order of ``runs``, and where each of those starts."""
    order = np.argsort(runs.astype(np.min_scalar_type(count)), kind="stable")
    source, columns = transposed(X), np.empty(X.shape[::-1], X.dtype)
    in_parallel(
        lambda j: np.take(source[j], order, out=columns[j], mode="clip"), range(len(source))
    )
    return columns, np.append(0, np.bincount(runs, minlength=count).cumsum())


@dataclass(frozen=True)
class Statistics:
    """By column and by run of rows; a run is a class, or a class within a fold."""

    nominal: np.ndarray
    rows: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    """Sums of squared deviations."""
    counts: np.ndarray
    """(nominal columns, runs, codes + 1); the last code is never seen."""

    @classmethod
    def of_runs(cls, columns: np.ndarray, starts: np.ndarray, nominal: np.ndarray) -> Self:
        rows = np.diff(starts)
        mean, spread = np.zeros((2, len(columns), len(rows)))
        in_parallel(
            lambda j: bayes.moments(columns[j], starts, mean[j], spread[j]),
            np.flatnonzero(~nominal),
        )
        run, width = np.arange(len(rows)).repeat(rows), int(columns[nominal].max(initial=0)) + 2
        counts = [class_counts(codes, run, width, len(rows)).T for codes in columns[nominal]]
        return cls(nominal, rows, mean, spread, np.reshape(counts, (-1, len(rows), width)))

    def pooled(self, runs: np.ndarray) -> Self:
        """One run for each column of ``runs``, which lists the runs to merge down its rows."""
        rows, means = self.rows[runs], self.mean[:, runs]
        # Means are taken about the largest run's, so that a constant's spread stays exactly 0.
        origin = np.take_along_axis(means, rows.argmax(axis=0)[None, None], axis=1)
        shift = (rows * (means - origin)).sum(axis=1, keepdims=True) / np.maximum(
            rows.sum(axis=0), 1
        )
        spread = (self.spread[:, runs] + rows * (means - origin - shift) ** 2).sum(axis=1)
        counts = self.counts[:, runs].sum(axis=1)
        return type(self)(self.nominal, rows.sum(axis=0), (origin + shift)[:, 0], spread, counts)

    def fit(self) -> bayes.BayesFit:
        """The model whose classes are these runs."""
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
    """Cross-validated accuracy of a subset plus one column, without refitting.

    Log-likelihoods add up over columns, so a subset's sum is kept and each candidate adds only its
    own. The exception is a candidate wider than the whole subset, which changes the smoothing of
    every column: that sum is made again, from the statistics.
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
            longer, scratch = np.array([*subset, candidate]), np.zeros((3, bayes.BLOCK))
            return (
                sum(
                    bayes.count_correct(self._columns, starts, fit, longer, self._sums, scratch)
                    for fit, starts in self._folds
                )
                / self._sums.shape[1]
            )

        in_parallel(keep_sums, self._folds)
        return in_parallel(accuracy, candidates)
