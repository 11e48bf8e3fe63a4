"""The rows of one fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit of every cell: a fold, or a repeat of a single split."""

    number: int
    seed: int
    name: str
    """What is tested, where a split goes by time, file or attack."""
    is_train: np.ndarray
    is_test: np.ndarray
    is_offered: np.ndarray
    """The rows that the split gives to training, before any balancing."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A bit a row, since a fold travels with every unit."""
        masks = np.packbits([self.is_train, self.is_test, self.is_offered], axis=1)
        return _unpacked, (self.number, self.seed, self.name, masks, len(self.is_train))

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.is_train)

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.is_test)


def _unpacked(number: int, seed: int, name: str, masks: np.ndarray, rows: int) -> Fold:
    return Fold(number, seed, name, *np.unpackbits(masks, axis=1, count=rows).view(bool))
