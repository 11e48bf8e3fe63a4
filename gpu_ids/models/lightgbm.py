"""Gradient-boosted trees, by LightGBM."""

from typing import Any

import numpy as np

from gpu_ids.models.base import Model, boosting_probabilities
from gpu_ids.options import POSITIVE, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import boosting_threads


@estimator_fields
class LightGBM(Model):
    """LightGBM's boosted trees, with its own defaults and an L2 penalty of 1."""

    trees: int = option(100, whole(100_000))
    leaves: int = option(31, whole(131_072, least=2))
    rate: float = option(0.1, POSITIVE)
    categorical_features: Any = None

    label = "LightGBM"
    requires = ("lightgbm",)
    takes_weights = True
    stored = ("trees_",)

    @property
    def trees_(self) -> str:
        """The model in LightGBM's text format."""
        return self.booster_.model_to_string()

    @trees_.setter
    def trees_(self, text: str) -> None:
        import lightgbm

        self.booster_ = lightgbm.Booster(model_str=text)

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        import lightgbm

        settings: dict[str, Any] = {
            "num_leaves": self.leaves,
            "learning_rate": self.rate,
            "num_threads": boosting_threads(len(y)),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
            "lambda_l2": 1.0,  # without it, a class of a few rows makes the gains explode
        }
        multiclass = {"objective": "multiclass", "num_class": classes}
        settings |= multiclass if classes > 2 else {"objective": "binary"}
        rows = lightgbm.Dataset(X, y, weight=self._row_weights(y), params=settings)
        self.booster_ = lightgbm.train(settings, rows, self.trees)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = self.booster_.predict(X, num_threads=boosting_threads(len(X)))
        return boosting_probabilities(shares, int(self.present_.sum()))
