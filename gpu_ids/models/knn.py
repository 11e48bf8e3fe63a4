"""The k-nearest-neighbours classifier."""

from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from gpu_ids.errors import clamp
from gpu_ids.kernels.cpu.knn import NeighbourIndex
from gpu_ids.models.base import class_counts
from gpu_ids.models.novelty import NoveltyModel
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option


@estimator_fields
class KNN(NoveltyModel):
    """A vote of the k nearest training rows, by exact Euclidean distance."""

    k: int = option(5, whole())
    categorical_features: Any = None

    label = "scikit-learn KNeighborsClassifier (brute)"
    uses_distances = True
    is_quadratic = True
    takes_float64 = True
    takes_weights = True

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        self.k_ = clamp("k", self.k, len(X), "training row")
        self._index(X, y)

    def _index(self, X: np.ndarray, y: np.ndarray) -> None:
        # Left alone, scikit-learn changes method at 15 features, which would distort the timings.
        self.index_ = KNeighborsClassifier(self.k_, algorithm="brute").fit(X, y)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._weighted_shares(np.rint(self._votes(X)))

    def _votes(self, X: np.ndarray) -> np.ndarray:
        """The (m, classes) number of each row's neighbours in each class."""
        return self.index_.predict_proba(X) * self.k_

    def _novelty(self, X: np.ndarray) -> np.ndarray:
        """The mean distance to the neighbours."""
        return self.index_.kneighbors(X)[0].mean(axis=1, dtype=np.float64)


class BoxTreeKNN(KNN):
    """KNN on our kernels, through a tree of bounding boxes. Ties go to the earlier training row."""

    label = "Numba box-tree KNN"
    stored = ("rows_", "labels_", "k_")

    def restored(self) -> None:
        self._index(self.rows_, self.labels_)

    def _index(self, X: np.ndarray, y: np.ndarray) -> None:
        self.index_: Any = NeighbourIndex(X, self.k_)
        self.rows_, self.labels_ = X, y

    def _novelty(self, X: np.ndarray) -> np.ndarray:
        return self.index_.distances(X).mean(axis=1)

    def _votes(self, X: np.ndarray) -> np.ndarray:
        votes = self.labels_[self.index_.query(X)]
        rows = np.arange(len(X)).repeat(self.k_)
        return class_counts(rows, votes.ravel(), len(X), int(self.present_.sum()))
