"""Naive Bayes for a mix of numeric (Gaussian) and nominal (categorical) features."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from gpu_ids.kernels.cpu import bayes
from gpu_ids.models.base import Model, SubsetScorer, recoded, seen_values
from gpu_ids.models.bayes_statistics import CachedScorer, Statistics, grouped
from gpu_ids.pipeline.estimator import estimator_fields
from gpu_ids.threads import in_parallel, spans, transposed


@estimator_fields
class NaiveBayes(Model):
    """Gaussian naive Bayes, with add-one counts for nominal features.

    A nominal value that training never saw counts for no class.
    """

    categorical_features: Any = None

    label = "scikit-learn GaussianNB and CategoricalNB"
    needs_scaling = True
    takes_float64 = True

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        self.seen_ = seen_values(X, self.nominal_)
        self._learn(recoded(X, self.seen_), y, classes)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return softmax(self._log_likelihoods(recoded(X, self.seen_)), axis=1)

    def _learn(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        numbers = X[:, ~self.nominal_].astype(np.float64, copy=False)
        self.log_prior_ = np.log(np.bincount(y) / len(y))
        self.gaussian_ = GaussianNB().fit(numbers, y) if (numbers != numbers[0]).any() else None
        self.counts_ = CategoricalNB().fit(X[:, self.nominal_], y) if self.seen_ else None

    def _log_likelihoods(self, X: np.ndarray) -> np.ndarray:
        total = np.tile(self.log_prior_, (len(X), 1))
        if self.gaussian_:
            total = self.gaussian_.predict_joint_log_proba(X[:, ~self.nominal_].astype(np.float64))
        if self.counts_:
            for j, table in zip(self.seen_, self.counts_.feature_log_prob_, strict=True):
                total += np.pad(table, ((0, 0), (0, 1))).T[X[:, j].astype(np.int64)]
        return total


class KernelNaiveBayes(NaiveBayes):
    """Naive Bayes on our kernels, which can also score feature subsets without refitting."""

    label = "Numba naive Bayes"
    stored = ("fit_", "seen_")

    def subset_scorer(
        self, X: np.ndarray, y: np.ndarray, classes: int, nominal: np.ndarray, folds: np.ndarray
    ) -> SubsetScorer:
        return CachedScorer(X, y, classes, nominal, folds)

    def _learn(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        self.fit_ = Statistics.of_runs(*grouped(X, y, classes), self.nominal_).fit()

    def _log_likelihoods(self, X: np.ndarray) -> np.ndarray:
        columns = transposed(X)
        every = np.arange(X.shape[1])
        total = np.empty((len(self.fit_.log_prior), len(X)))

        def add(part: slice) -> None:
            bayes.log_likelihoods(columns, part.start, part.stop, self.fit_, every, total)

        in_parallel(add, spans(len(X), 4096))
        return total.T
