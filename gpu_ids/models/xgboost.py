"""Gradient-boosted trees, by XGBoost."""

import json
from typing import Any

import numpy as np

from gpu_ids.models.base import Model
from gpu_ids.options import POSITIVE, whole
from gpu_ids.threads import boosting_threads


class XGBoost(Model):
    """XGBoost's boosted trees, with its own defaults."""

    label = "XGBoost"
    options = {"trees": whole(100_000), "depth": whole(1000), "rate": POSITIVE}
    requires = ("xgboost",)
    stored = ("trees_",)

    def __init__(
        self, trees: int = 100, depth: int = 6, rate: float = 0.3, categorical_features: Any = None
    ) -> None:
        self.trees = trees
        self.depth = depth
        self.rate = rate
        self.categorical_features = categorical_features

    @property
    def trees_(self) -> str:
        """The model in XGBoost's JSON, which its later releases still read."""
        return self.booster_.save_raw("json").decode()

    @trees_.setter
    def trees_(self, text: str) -> None:
        import xgboost

        self.booster_ = xgboost.Booster(model_file=bytearray(text.encode()))

    def _wanted_device(self) -> str:
        return "cpu"

    def _used_device(self) -> str:
        return json.loads(self.booster_.save_config())["learner"]["generic_param"]["device"]

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        import xgboost

        settings: dict[str, Any] = {
            "max_depth": self.depth,
            "eta": self.rate,
            "nthread": boosting_threads(len(y)),
            "device": self._wanted_device(),
        }
        many = {"objective": "multi:softprob", "num_class": classes}
        settings |= many if classes > 2 else {"objective": "binary:logistic"}
        rows = xgboost.QuantileDMatrix(X, y, nthread=boosting_threads(len(y)))
        self.booster_ = xgboost.train(settings, rows, self.trees)

    def _shares(self, X: np.ndarray) -> np.ndarray:
        shares = self.booster_.inplace_predict(X).astype(np.float64)
        if shares.ndim == 1:
            shares = np.column_stack([1 - shares, shares])[:, : self.present_.sum()]
        return shares / shares.sum(axis=1, keepdims=True)
