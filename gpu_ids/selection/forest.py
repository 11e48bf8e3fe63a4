"""Feature selection by a random forest's impurity importances."""

from typing import Any

import numpy as np
from sklearn.base import clone

from gpu_ids.device import Array
from gpu_ids.models.forest import RandomForest
from gpu_ids.options import whole
from gpu_ids.pipeline.encoding import FLOAT32_MAX
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best


@estimator_fields
class ForestImportance(Selector):
    """The k features that remove the most Gini impurity in a random forest."""

    k: int = option(DEFAULT_K, whole())
    trees: int = option(100, whole(100_000))
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0

    needs = ("random-forest",)

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        scores = fitted_forest(self.engine, training, self.trees, self._seed()).feature_importances_
        return scores, best(scores, self.k)


def fitted_forest(
    engine: RandomForest, training: Training, trees: int, seed: int, depth: int | None = None
) -> RandomForest:
    """Fit a copy of the backend's forest, ``engine``, to the training rows."""
    forest = clone(engine).set_params(trees=trees, depth=depth, random_state=seed)
    X = as_float32(training.on(forest.device()))
    return forest.fit_prepared(X, training.y, training.classes, training.nominal)


def as_float32(X: Array) -> Array:
    """Copy to float32, clipping the values that would overflow."""
    with np.errstate(over="ignore"):
        X = X.astype(np.float32)
    return X.clip(-FLOAT32_MAX, FLOAT32_MAX, X)
