"""Feature selection by the total split gain in LightGBM's trees."""

from typing import Any

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.models.lightgbm import LightGBM
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.forest import as_float32


@estimator_fields
class LightGBMImportance(Selector):
    """The k features whose splits gain the most in LightGBM's boosted trees."""

    k: int = option(DEFAULT_K, whole())
    trees: int = option(100, whole(100_000))
    categorical_features: Any = None

    label = "LightGBM"
    requires = ("lightgbm",)

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X = as_float32(training.on(HOST))
        model = LightGBM(self.trees).fit_prepared(X, training.y, training.classes, training.nominal)
        gains = model.booster_.feature_importance("gain")
        scores = gains / (gains.sum() or 1)
        return scores, best(scores, self.k)
