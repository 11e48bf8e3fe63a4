"""Recursive feature elimination (RFE), around the backend's random forest."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import RFE

from gpu_ids.device import HOST
from gpu_ids.errors import clamp
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training
from gpu_ids.selection.forest import as_float32


@estimator_fields
class RecursiveElimination(Selector):
    """Refits a forest and drops its ``step`` least important features, until k are left.

    A score counts the rounds that a feature lasted, plus its importance in the last forest.
    """

    k: int = option(DEFAULT_K, whole())
    step: int = option(1, whole())
    trees: int = option(30, whole(100_000))
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0

    needs = ("random-forest",)
    bytes_per_value = 16

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X = as_float32(training.on(HOST))
        if (k := clamp("k", self.k, X.shape[1], "feature")) == X.shape[1]:
            return np.ones(k), np.ones(k, bool)
        forest = clone(self.engine).set_params(trees=self.trees, random_state=self.random_state)
        fitted = RFE(forest, n_features_to_select=k, step=self.step).fit(X, training.y)
        scores = fitted.ranking_.max() - fitted.ranking_.astype(float)
        scores[fitted.support_] += fitted.estimator_.feature_importances_
        return scores, fitted.support_
