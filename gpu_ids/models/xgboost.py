"""Gradient-boosted trees, by XGBoost."""

import json
from typing import Any

import numpy as np

from gpu_ids.device import HOST, Array
from gpu_ids.models.base import Model, boosting_probabilities
from gpu_ids.options import POSITIVE, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import boosting_threads


@estimator_fields
class XGBoost(Model):
    """XGBoost's boosted trees, with its own defaults."""

    trees: int = option(100, whole(100_000))
    depth: int = option(6, whole(1000))
    rate: float = option(0.3, POSITIVE)
    categorical_features: Any = None

    label = "XGBoost"
    requires = ("xgboost",)
    takes_weights = True
    stored = ("trees_",)

    @property
    def trees_(self) -> str:
        """The model in XGBoost's JSON, which its later releases still read."""
        return self.booster_.save_raw("json").decode()

    @trees_.setter
    def trees_(self, text: str) -> None:
        import xgboost

        self.booster_ = xgboost.Booster(model_file=bytearray(text.encode()))

    def base_margins(self) -> np.ndarray:
        """The (classes,) raw scores before any tree is added. With two classes, the first is 0."""
        row = np.zeros((1, self.booster_.num_features()), np.float32)
        margins = self.booster_[:1].inplace_predict(row, predict_type="margin").ravel()
        first = self.booster_[:1].inplace_predict(
            row, predict_type="margin", base_margin=0 * margins[None]
        )
        base = margins.astype(np.float64) - first.ravel()
        return np.append(0, base)[-int(self.present_.sum()) :]

    def ran_on(self) -> str:
        """The device that XGBoost reports, since it may fall back to the CPU with only a
        warning."""
        used = json.loads(self.booster_.save_config())["learner"]["generic_param"]["device"]
        return HOST.name if used == "cpu" else self.device().name

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        import xgboost

        settings: dict[str, Any] = {
            "max_depth": self.depth,
            "eta": self.rate,
            "nthread": boosting_threads(len(y)),
            "device": "cpu" if self.device() is HOST else "cuda",
        }
        multiclass = {"objective": "multi:softprob", "num_class": classes}
        settings |= multiclass if classes > 2 else {"objective": "binary:logistic"}
        rows = xgboost.QuantileDMatrix(
            X, y, weight=self._row_weights(y), nthread=boosting_threads(len(y))
        )
        self.booster_ = xgboost.train(settings, rows, self.trees)

    def _predict_proba(self, X: Array) -> np.ndarray:
        shares = self.device().to_host(self.booster_.inplace_predict(X))
        return boosting_probabilities(shares, int(self.present_.sum()))
