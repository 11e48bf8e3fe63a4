"""A fold: the training rows, the test rows and the seed of one fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Fold:
    """The rows and seed that every configuration uses for one fit.

    It is a fold of a cross-validation, or one repeat of a single split.
    """

    number: int
    seed: int
    name: str
    """What the fold tests, if the split is by time, file or attack; otherwise empty."""
    is_train: np.ndarray
    is_test: np.ndarray
    is_offered: np.ndarray
    """The mask of rows that the split gives to training, before balancing drops any."""
    class_weights: np.ndarray | None = None
    """If ``is_test`` is a sample, the number of test rows that each row of a class stands for."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle each mask as one bit per row, since a fold is sent with every unit of work."""
        masks = np.packbits([self.is_train, self.is_test, self.is_offered], axis=1)
        return _unpacked, (
            self.number,
            self.seed,
            self.name,
            masks,
            len(self.is_train),
            self.class_weights,
        )

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.is_train)

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.is_test)

    def test_weights(self, labels: np.ndarray) -> np.ndarray | None:
        """The weight of each test row, given every row's class; or None if they are no sample."""
        return None if self.class_weights is None else self.class_weights[labels[self.is_test]]


def _unpacked(
    number: int, seed: int, name: str, masks: np.ndarray, rows: int, weights: np.ndarray | None
) -> Fold:
    is_train, is_test, is_offered = np.unpackbits(masks, axis=1, count=rows).view(bool)
    return Fold(number, seed, name, is_train, is_test, is_offered, weights)
