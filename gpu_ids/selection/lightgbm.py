"""Selection by LightGBM's importances."""

from typing import Any

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.options import whole
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.forest import as_float32
from gpu_ids.threads import boosting_threads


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
        import lightgbm

        present, y = np.unique(training.y, return_inverse=True)
        settings: dict[str, Any] = {
            "num_threads": boosting_threads(len(y)),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            "lambda_l2": 1.0,  # without it, a class of a few rows makes the gains explode
        }
        many = {"objective": "multiclass", "num_class": len(present)}
        settings |= many if len(present) > 2 else {"objective": "binary"}
        rows = lightgbm.Dataset(as_float32(training.on(HOST)), y, params=settings)
        gains = lightgbm.train(settings, rows, self.trees).feature_importance("gain")
        scores = gains / (gains.sum() or 1)
        return scores, best(scores, self.k)
