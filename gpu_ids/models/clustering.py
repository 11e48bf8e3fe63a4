"""What k-means and the SOM share: cluster without labels, then score a flow by its cluster."""

from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from gpu_ids.device import Array
from gpu_ids.kernels import reference
from gpu_ids.models.base import class_counts
from gpu_ids.models.novelty import NoveltyModel


class AssignableRows(Protocol):
    """Rows that can be assigned to centres. Results are on the backend's device."""

    def nearest(self, centres: Array) -> tuple[Array, Array]: ...

    def labels(self, centres: Array) -> Array: ...

    def sums(self, centres: Array) -> tuple[Array, Array]: ...


class Clustering(NoveltyModel):
    """A classifier that scores a row by the classes of the training rows in its cluster.

    Once fitted, it has (k, d) ``cluster_centers_`` and (k, classes) ``cluster_shares_``.
    """

    uses_distances = True
    sensitive_to_init = True
    takes_weights = True
    bytes_per_value = 8
    stored = ("cluster_centers_", "cluster_shares_")

    def _points(self, X: Array) -> AssignableRows:
        return reference.NumpyPoints(X)

    def _cluster(self, X: Array) -> tuple[Array, Array]:
        """Cluster the rows, and return the centres and each row's cluster, on ``device()``."""
        raise NotImplementedError

    def _rows(self, X: Array, rows: Array) -> np.ndarray:
        """Copy a few rows to the host."""
        device = self.device()
        return np.ascontiguousarray(device.to_host(device.take(X, rows)))

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        device = self.device()
        centres, clusters = self._cluster(X)
        labels = device.to_device(y.astype(np.min_scalar_type(classes)))
        counts = class_counts(clusters, labels, len(centres), classes, device.xp)
        centres, counts = device.to_host(centres), device.to_host(counts)
        self.cluster_counts_ = counts.copy()
        # A cluster without training rows takes the counts of the nearest one that has some.
        empty = ~counts.any(axis=1)
        if empty.any():
            counts[empty] = counts[~empty][cdist(centres[empty], centres[~empty]).argmin(axis=1)]
        self.cluster_centers_ = centres.astype(np.float32)
        self.cluster_shares_ = self._weighted_shares(counts)

    def _predict_proba(self, X: Array) -> np.ndarray:
        return self.cluster_shares_[self.clusters_of(X)]

    def clusters_of(self, X: Array) -> np.ndarray:
        """The number of each row's nearest centre."""
        return self.device().to_host(self._points(X).labels(self.cluster_centers_))

    def _novelty(self, X: Array) -> np.ndarray:
        """The distance to the nearest centre."""
        squares = self._points(X).nearest(self.cluster_centers_)[1]
        return np.sqrt(self.device().to_host(squares), dtype=np.float64)
