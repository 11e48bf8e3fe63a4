"""Cross-validate a small random forest on each of many feature subsets, in one call.

This module holds what the backends share. Votes and losses are whole numbers, so that their sums
do not depend on the order of addition, and the CPU and the GPU agree to the last bit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_ids.device import HOST, Array, Device
from gpu_ids.kernels.arithmetic import ONE_VOTE

MAX_VOTES = 1 << 22
"""The limit on the number of entries in one batch of votes on the host."""
Subsets = Sequence[Sequence[int]]


class BinnedSample(NamedTuple):
    """The rows on which subsets are cross-validated."""

    codes: np.ndarray
    """(d, n) uint8: the bin of each value."""
    labels: np.ndarray
    """(n,) int64: each row's class."""
    classes: int
    weights: np.ndarray
    """(n,) int64: how many times each row counts, in training and in the loss."""
    folds: np.ndarray
    """(n,) the fold in which each row is held out. Folds are numbered from 0, and none is empty."""

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1


@dataclass(frozen=True)
class SubsetForests:
    """Forests for many subsets of one sample's columns. A backend implements ``_votes``.

    Every subset gets the same bootstrap samples and random keys, so the difference between two
    losses comes from the features rather than from chance.
    """

    sample: BinnedSample
    trees: int
    """The number of trees for each subset in each fold."""
    seed: int
    depth: int | None = None
    device: Device = HOST

    def shares(self, subsets: Subsets) -> np.ndarray:
        """Each row's class shares from the forest that did not see it: (subsets, classes, n)."""
        votes = np.concatenate([self.device.to_host(batch) for batch in self._batches(subsets)])
        return votes / (self.trees * ONE_VOTE)

    def losses(self, subsets: Subsets) -> np.ndarray:
        """Each subset's weighted Brier score: Σ w Σ_c (share_c − [label = c])² ÷ Σ w."""
        sample = self.sample
        device = self.device
        all_votes = self.trees * ONE_VOTE
        is_own_class = sample.labels == np.arange(sample.classes)[:, None]
        targets = device.to_device(is_own_class * all_votes)
        weights = device.to_device(sample.weights)
        sums = []
        for votes in self._batches(subsets):
            votes -= targets
            votes *= votes
            votes *= weights
            sums.append(votes.reshape(len(votes), -1).sum(axis=1))
        return device.to_host(device.xp.concatenate(sums)) / (all_votes**2 * sample.weights.sum())

    def _batches(self, subsets: Subsets) -> Iterator[Array]:
        step = max(1, self._batch_size(len(subsets)))
        return (
            self._votes(subsets[first : first + step]) for first in range(0, len(subsets), step)
        )

    def _batch_size(self, wanted: int) -> int:
        """How many subsets to work on at once."""
        return MAX_VOTES // (self.sample.classes * len(self.sample.labels))

    def _votes(self, subsets: Subsets) -> Array:
        """The held-out votes for each class: (subsets, classes, n) int64, on the device."""
        raise NotImplementedError
