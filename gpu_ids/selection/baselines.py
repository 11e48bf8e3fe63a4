"""Selectors that do not look at the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best


@estimator_fields
class All(Selector):
    """Every feature: the baseline that each subset is measured against."""

    categorical_features: Any = None

    ignores_data = True
    needs_attacks = False
    bytes_per_value = 0

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(len(training.names)), np.ones(len(training.names), bool)


@estimator_fields
class RandomSubset(Selector):
    """k features at random: what a real selector has to beat."""

    k: int = option(DEFAULT_K, whole())
    categorical_features: Any = None
    random_state: Any = 0

    ignores_data = True
    needs_attacks = False
    bytes_per_value = 0

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        scores = np.random.default_rng(self._seed()).random(len(training.names))
        return scores, best(scores, self.k)


@estimator_fields
class Listed(Selector):
    """The features that you name, as in list:src_bytes,flag."""

    names: Sequence[str] = ()
    categorical_features: Any = None

    ignores_data = True
    needs_attacks = False
    bytes_per_value = 0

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
