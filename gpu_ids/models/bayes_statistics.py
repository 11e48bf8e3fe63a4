"""All that naive Bayes learns, in a form from which any subset's model can be read off."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gpu_ids.kernels.cpu import bayes
from gpu_ids.kernels.cpu.binning import transposed
from gpu_ids.models.base import class_counts
from gpu_ids.threads import in_parallel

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

    @cached_property
    def smoothing(self) -> np.ndarray:
        """(d,) the variance that each column would add to all, were it the widest."""
        everything = self.pooled(np.arange(len(self.rows))[:, None])
        return SMOOTHING * everything.spread[:, 0] / everything.rows

    @cached_property
    def _log_shares(self) -> np.ndarray:
        seen = self.counts.any(axis=1, keepdims=True)
        totals = self.rows[:, None] + seen.sum(axis=2, keepdims=True)
        return seen * np.log((self.counts + 1) / totals)

    def terms(self, columns: np.ndarray, smoothing: float) -> bayes.Terms:
        """What these columns add, without the prior."""
        nominal = columns[self.nominal[columns]]
        numeric = columns[~self.nominal[columns] & (smoothing > 0)]  # else all are constant
        variance = self.spread[numeric] / np.maximum(self.rows, 1) + smoothing
        tables = self._log_shares[self.nominal.cumsum()[nominal] - 1]
        constant = -0.5 * np.log(2 * np.pi * variance).sum(axis=0)
        mean, weight = (np.ascontiguousarray(a) for a in (self.mean[numeric], -0.5 / variance))
        return bayes.Terms(numeric, mean, weight, nominal, np.ascontiguousarray(tables), constant)

    def whole_model(self, columns: np.ndarray) -> bayes.Terms:
        terms = self.terms(columns, self.smoothing[columns].max(initial=0))
        with np.errstate(divide="ignore"):
            return terms._replace(constant=terms.constant + np.log(self.rows / self.rows.sum()))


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
        self._models = [statistics.pooled(np.delete(runs, fold, axis=0)) for fold in range(count)]
        self._starts = [starts[fold * classes :][: classes + 1] for fold in range(count)]
        self._sums, self._nothing = np.zeros((2, classes, len(y)))

    def __call__(self, subset: Sequence[int], candidates: Sequence[int]) -> list[float]:
        kept = np.array(subset, np.int64)
        folds = list(zip(self._models, self._starts, strict=True))
        for model, starts in folds:
            bayes.log_likelihoods(
                self._columns, starts[0], starts[-1], model.whole_model(kept), self._sums
            )

        def accuracy(candidate: int) -> float:
            correct, scratch = 0, np.empty((3, bayes.BLOCK))
            for model, starts in folds:
                smoothing = model.smoothing[kept].max(initial=0)
                if model.smoothing[candidate] <= smoothing:
                    base, terms = self._sums, model.terms(np.array([candidate]), smoothing)
                else:
                    base, terms = self._nothing, model.whole_model(np.append(kept, candidate))
                correct += bayes.count_correct(self._columns, starts, base, terms, scratch)
            return correct / self._sums.shape[1]

        return in_parallel(accuracy, candidates)
