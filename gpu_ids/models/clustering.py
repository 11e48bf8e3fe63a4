"""What k-means and the SOM share: cluster without labels, then score a flow by its cluster."""

from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from gpu_ids.device import Array
from gpu_ids.kernels import reference
from gpu_ids.models.base import Model, class_counts


class Points(Protocol):
    """Rows that can be assigned to centres. Each backend has its own."""

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


class Clustering(Model):
    """Fitted, it has (k, d) ``cluster_centers_``, and (k, classes) ``cluster_shares_``."""

    geometric = True
    bytes_a_value = 8
    stored = ("cluster_centers_", "cluster_shares_")

    def _points(self, X: Array) -> Points:
        return reference.Points(X)

    def _cluster(self, X: Array) -> tuple[np.ndarray, np.ndarray]:
        """The centres, and each row's cluster."""
        raise NotImplementedError

    def _rows(self, X: Array, rows: np.ndarray) -> np.ndarray:
        """A few rows, on the host."""
        device = self.device()
        return np.ascontiguousarray(device.to_host(device.take(X, rows)))

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        centres, clusters = self._cluster(X)
        counts = class_counts(clusters, y, len(centres), classes)
        self.cluster_counts_ = counts.copy()
        # A cluster without training rows speaks for the nearest one that has some.
        empty = ~counts.any(axis=1)
        if empty.any():
            counts[empty] = counts[~empty][cdist(centres[empty], centres[~empty]).argmin(axis=1)]
        self.cluster_centers_ = centres.astype(np.float32)
        self.cluster_shares_ = counts / counts.sum(axis=1, keepdims=True)

    def _shares(self, X: Array) -> np.ndarray:
        return self.cluster_shares_[self._points(X).nearest(self.cluster_centers_)[0]]
