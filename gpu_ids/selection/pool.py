"""The training rows from which forward selection draws its samples: binned once, and weighted."""

import numpy as np

from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.cpu.forest import identical_rows
from gpu_ids.kernels.subsets import BinnedSample
from gpu_ids.selection.base import Training
from gpu_ids.selection.forest import as_float32

POOL_ROWS = 100_000
MIN_CLASS_ROWS = 2000
"""A class keeps at least this many of its rows in the pool."""
CLASS_POWER = 0.75
"""An attack class's total weight grows as its size to this power, which favours rare classes."""
BINARY_POWER = 0.5
"""The total weights of all attacks and of benign flows grow as their sizes to this power."""
HARD_SHARE = 2 / 3
"""The share of a sample that is drawn in proportion to the rows' errors."""
MEAN_WEIGHT = 64
"""Weights are rounded to whole numbers with this mean."""


class RowPool:
    """The distinct rows of at most about ``POOL_ROWS`` training rows."""

    def __init__(self, training: Training, rng: np.random.Generator) -> None:
        sizes = np.bincount(training.original_labels)
        training = training.sampled(
            np.maximum(sizes * POOL_ROWS // sizes.sum(), MIN_CLASS_ROWS), rng
        )
        labels = training.original_labels
        codes = bin_columns(training.device.to_host(as_float32(training.X))).codes
        first, copy_of = identical_rows(codes, labels)
        inverse_sampling_rate = sizes / np.maximum(np.bincount(labels, minlength=len(sizes)), 1)

        self._rng = rng
        self._codes = codes.take(first, axis=1)
        self._original_labels = labels[first]
        self._labels = training.verdict_labels[first].astype(np.int64)
        self._classes = training.classes if training.rule.multiclass else 2
        # A row with copies matters more, but is not that many independent observations.
        amounts = np.sqrt(np.bincount(copy_of)) * inverse_sampling_rate[self._original_labels]
        self._weights = _favouring_rare_classes(amounts, self._original_labels)
        # Rows that differ only in their label share a group, and so a fold.
        self._groups = identical_rows(self._codes, np.zeros(len(first), np.int64))[1]

    @property
    def size(self) -> int:
        return len(self._labels)

    @property
    def can_be_learned(self) -> bool:
        """Whether there are two classes to tell apart, and two different rows to split."""
        return bool(self._labels.min() < self._labels.max() and self._groups.any())

    def every_row(self) -> BinnedSample:
        """The whole pool, in two new random folds."""
        return self._in_two_folds(np.arange(self.size), self._weights)

    def sample(self, rows: int, errors: np.ndarray) -> BinnedSample:
        """Draw about that many rows, preferring those with large errors.

        Most flows are easy, and say little about which feature to add. A row drawn with chance p
        has its weight divided by √p: a full correction, by p, would let a few easy rows dominate.
        """
        if self.size <= rows:
            return self.every_row()
        by_error = self._weights * (errors + 1e-9)
        probabilities = HARD_SHARE * by_error / by_error.sum()
        probabilities += (1 - HARD_SHARE) * self._weights / self._weights.sum()
        for _ in range(5):  # what is cut off at 1 is shared among the other rows
            probabilities = np.minimum(1, probabilities * (rows / probabilities.sum()))
        drawn = np.flatnonzero(self._rng.random(self.size) < probabilities)
        return self._in_two_folds(drawn, self._weights[drawn] / np.sqrt(probabilities[drawn]))

    def _in_two_folds(self, rows: np.ndarray, weights: np.ndarray) -> BinnedSample:
        """Split the rows into two stratified random folds, keeping identical rows together."""
        groups = self._groups[rows]
        class_of_group = np.full(self.size, -1, np.int16)
        class_of_group[groups] = self._original_labels[rows]
        shuffled = self._rng.permutation(np.flatnonzero(class_of_group >= 0))
        dealt = shuffled[np.argsort(class_of_group[shuffled], kind="stable")]
        fold_of_group = np.zeros(self.size, np.int8)
        fold_of_group[dealt[1::2]] = 1
        rounded = np.maximum(1, np.rint(weights * (MEAN_WEIGHT / weights.mean()))).astype(np.int64)
        codes = self._codes if len(rows) == self.size else self._codes.take(rows, axis=1)
        return BinnedSample(
            codes, self._labels[rows], self._classes, rounded, fold_of_group[groups]
        )


def _favouring_rare_classes(amounts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Rescale the rows' amounts by ``CLASS_POWER`` and ``BINARY_POWER``. Label 0 is benign."""
    weights = amounts * np.bincount(labels, amounts)[labels] ** (CLASS_POWER - 1)
    is_attack = np.minimum(labels, 1)
    binary_weights = np.bincount(is_attack, amounts)[is_attack] ** BINARY_POWER
    return weights * binary_weights / np.bincount(is_attack, weights)[is_attack]
