"""Selection by LightGBM's importances."""

from typing import Any

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.models.lightgbm import LightGBM
from gpu_ids.options import whole
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.forest import as_float32


class LightGBMImportance(Selector):
    """The k features whose splits gain the most in LightGBM's boosted trees."""

    label = "LightGBM"
    options = {"k": whole(), "trees": whole(100_000)}
    requires = ("lightgbm",)

    def __init__(
        self, k: int = DEFAULT_K, trees: int = 100, categorical_features: Any = None
    ) -> None:
        self.k = k
        self.trees = trees
        self.categorical_features = categorical_features

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X = as_float32(training.on(HOST))
        model = LightGBM(self.trees).fit_prepared(X, training.y, training.classes, training.nominal)
        gains = model.booster_.feature_importance("gain")
        scores = gains / (gains.sum() or 1)
        return scores, best(scores, self.k)
