"""Principal components, which make new columns and so save no feature."""

from typing import Any

import numpy as np

from gpu_ids.errors import clamp
from gpu_ids.options import whole
from gpu_ids.pipeline.encoding import Projection, for_distances
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training


@estimator_fields
class PCA(Selector):
    """The first k principal components of the scaled columns. It still needs every column.

    ``scores_`` is each feature's share of the components' squared loadings.
    """

    k: int = option(DEFAULT_K, whole())
    engine: Any = None
    categorical_features: Any = None

    needs = ("components",)
    needs_attacks = False
    bytes_per_value = 30
    encoding = staticmethod(for_distances)

    def fit_encoded(self, X: np.ndarray, y: np.ndarray) -> None:
        if len(X) < 2:
            raise ValueError("1 sample has no principal components")
        k = clamp("k", self.k, min(X.shape), "column")
        self.projection_ = Projection(*self.engine(X, k))

    def apply(self, X: np.ndarray) -> np.ndarray:
        return self.projection_.apply(X)

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X, self.encoding_ = training.encoded(for_distances)
        self.fit_encoded(X, training.y)
        self.transformer_ = self
        loadings = (self.projection_.components**2).mean(axis=0)
        scores = np.add.reduceat(loadings, self.encoding_.places[:-1])
        return scores, np.ones(len(scores), bool)
