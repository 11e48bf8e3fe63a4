"""Recursive feature elimination."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import RFE

from gpu_ids.device import HOST
from gpu_ids.errors import clamp
from gpu_ids.options import whole
from gpu_ids.selection.base import DEFAULT_K, Selector, Training
from gpu_ids.selection.forest import as_float32


class RecursiveElimination(Selector):
    """Refits a forest and drops its ``step`` least important features, until k are left.

    A score counts the rounds that a feature lasted, plus its importance in the last forest.
    """

    needs = ("random-forest",)
    bytes_a_value = 16
    options = {"k": whole(), "step": whole(), "trees": whole(100_000)}

    def __init__(
        self,
        k: int = DEFAULT_K,
        step: int = 1,
        trees: int = 30,
        engine: Any = None,
        categorical_features: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.step = step
        self.trees = trees
        self.engine = engine
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X = as_float32(training.on(HOST))
        if (k := clamp("k", self.k, X.shape[1], "feature")) == X.shape[1]:
            return np.ones(k), np.ones(k, bool)
        forest = clone(self.engine).set_params(trees=self.trees, random_state=self.random_state)
        fitted = RFE(forest, n_features_to_select=k, step=self.step).fit(X, training.y)
        scores = fitted.ranking_.max() - fitted.ranking_.astype(float)
        scores[fitted.support_] += fitted.estimator_.feature_importances_
        return scores, fitted.support_
