"""Selectors that do not look at the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.options import whole
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best


class All(Selector):
    """Every feature: the baseline that each subset is measured against."""

    ignores_data = True
    needs_attacks = False
    bytes_a_value = 0

    def __init__(self, categorical_features: Any = None) -> None:
        self.categorical_features = categorical_features

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(len(training.names)), np.ones(len(training.names), bool)


class RandomSubset(Selector):
    """k features at random: what a real selector has to beat."""

    ignores_data = True
    needs_attacks = False
    bytes_a_value = 0
    options = {"k": whole()}

    def __init__(
        self, k: int = DEFAULT_K, categorical_features: Any = None, random_state: Any = 0
    ) -> None:
        self.k = k
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        scores = np.random.default_rng(self._seed()).random(len(training.names))
        return scores, best(scores, self.k)


class Listed(Selector):
    """The features that you name, as in list:src_bytes,flag."""

    ignores_data = True
    needs_attacks = False
    bytes_a_value = 0

    def __init__(self, names: Sequence[str] = (), categorical_features: Any = None) -> None:
        self.names = names
        self.categorical_features = categorical_features

    @property
    def by_name(self) -> bool:
        return True

    def check_names(self, known: Sequence[str]) -> None:
        for name in self.names:
            if column_key(name) not in map(column_key, known):
                raise InputError(
                    f"list: no feature is called '{name}'. {nearest_name(name, known)}"
                )

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        wanted = set(map(column_key, self.names))
        mask = np.array([column_key(name) in wanted for name in training.names])
        return mask.astype(float), mask
