"""Feature selection by the order in which features enter the lasso's regularisation path."""

from typing import Any

import numpy as np

from gpu_ids.options import whole
from gpu_ids.pipeline.encoding import for_distances
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best

PENALTIES = np.geomspace(1, 1e-3, 61)[1:]
"""The penalties to try, as fractions of the smallest that leaves every coefficient at 0."""


@estimator_fields
class Lasso(Selector):
    """The k features that enter the lasso first as its penalty falls.

    The columns are standardised. Each class is a 0/1 target of its own, or with two classes the
    second. A score is about the greatest penalty at which a feature has a weight.
    """

    k: int = option(DEFAULT_K, whole())
    engine: Any = None
    categorical_features: Any = None

    needs = ("lasso-path",)
    bytes_per_value = 30

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        encoded, encoding = training.encoded(for_distances)
        X = np.array(encoded, np.float64, order="F")
        X -= X.mean(axis=0)
        X /= np.where((spread := X.std(axis=0)) > 0, spread, 1)
        present = np.unique(training.y)
        scores = np.zeros(X.shape[1])
        target_classes = present if len(present) > 2 else present[1:]
        for c in target_classes:
            target = (training.y == c) - np.mean(training.y == c)
            penalties = (np.abs(target @ X).max() / len(X) or 1) * PENALTIES
            weights = np.abs(self.engine(X, target, penalties))
            entry_step = (weights > 1e-9).argmax(axis=1)
            # Of the features that enter at one step, the one with the larger weight came sooner.
            tie_break = 1 + 0.1 * np.tanh(weights[np.arange(len(weights)), entry_step])
            scores = np.maximum(
                scores, (weights > 1e-9).any(axis=1) * penalties[entry_step] * tie_break
            )
        scores = np.maximum.reduceat(scores, encoding.places[:-1])
        return scores, best(scores, self.k)
