"""Selection by a forest's importances."""

from typing import Any

import numpy as np
from sklearn.base import clone

from gpu_ids.options import whole
from gpu_ids.prepare.encoding import FLOAT32_MAX
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best


class ForestImportance(Selector):
    """The k features that remove the most Gini impurity in a random forest."""

    stage = "random-forest"
    options = {"k": whole(), "trees": whole(100_000)}

    def __init__(
        self,
        k: int = DEFAULT_K,
        trees: int = 100,
        engine: Any = None,
        categorical_features: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.trees = trees
        self.engine = engine
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        forest = clone(self.engine).set_params(trees=self.trees, random_state=self._seed())
        X = training.on(forest.device()).clip(-FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)
        forest.fit_prepared(X, training.y, training.classes, training.nominal)
        scores = forest.feature_importances_
        return scores, best(scores, self.k)
