"""A multi-layer perceptron (MLP): a small feed-forward neural network."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.neural_network import MLPClassifier

from gpu_ids.models.base import Model
from gpu_ids.options import LAYERS, NOT_NEGATIVE, POSITIVE, layer_sizes, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import limit_blas


@estimator_fields
class MLP(Model):
    """scikit-learn's multi-layer perceptron: ReLU layers, trained by Adam."""

    layers: str = option("100", LAYERS)
    epochs: int = option(200, whole(100_000))
    rate: float = option(0.001, POSITIVE)
    alpha: float = option(0.0001, NOT_NEGATIVE)
    categorical_features: Any = None
    random_state: Any = 0

    label = "scikit-learn MLPClassifier"
    uses_distances = True
    takes_weights = True
    stored = ("coefs_", "intercepts_")

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        network = MLPClassifier(
            layer_sizes(self.layers),
            alpha=self.alpha,
            learning_rate_init=self.rate,
            max_iter=self.epochs,
            random_state=self._seed(),
        )
        with limit_blas():  # a batch of 200 rows is too small to share out
            network.fit(X, y, sample_weight=self._row_weights(y))
        self.coefs_, self.intercepts_ = network.coefs_, network.intercepts_
        if classes <= 2:  # the library has one output, and the first class scores 0
            self.coefs_[-1] = np.pad(self.coefs_[-1], ((0, 0), (1, 0)))[:, :classes]
            self.intercepts_[-1] = np.pad(self.intercepts_[-1], (1, 0))[:classes]

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        def outputs(rows: np.ndarray) -> np.ndarray:
            rows = rows.astype(np.float64)
            for layer, weights in enumerate(self.coefs_):
                if layer > 0:
                    rows = np.maximum(rows, 0)  # ReLU
                rows = rows @ weights + self.intercepts_[layer]
            return rows

        widest = max(len(weights) for weights in self.coefs_)
        return softmax(self.device().by_rows(outputs, X, widest), axis=1)
