"""k-means clustering as a detector: a flow is scored by the share of attacks in its cluster."""

from typing import Any

import numpy as np
from sklearn import cluster

from gpu_ids.device import Array
from gpu_ids.errors import clamp
from gpu_ids.kernels.cpu import nearest
from gpu_ids.kernels.cpu.seeding import kmeans_plus_plus
from gpu_ids.models.clustering import AssignableRows, Clustering
from gpu_ids.options import NOT_NEGATIVE, whole
from gpu_ids.pipeline.estimator import estimator_fields, option

SEEDING_ROWS = 4096
"""The size of the weighted sample on which k-means++ chooses the starting centres."""


@estimator_fields
class KMeans(Clustering):
    """Scores a flow by the attacks in its k-means cluster. k-means++, one start.

    It stops once the centres' squared moves add up to at most ``tol`` × the mean variance.
    """

    clusters: int = option(32, whole(10_000))
    iterations: int = option(100, whole())
    tol: float = option(1e-4, NOT_NEGATIVE)
    categorical_features: Any = None
    random_state: Any = 0

    label = "scikit-learn KMeans"

    def _cluster(self, X: Array) -> tuple[np.ndarray, np.ndarray]:
        return self._lloyd(X, clamp("clusters", self.clusters, len(X), "training row"))

    def _lloyd(self, X: Array, k: int) -> tuple[np.ndarray, np.ndarray]:
        fitted = cluster.KMeans(
            k, n_init=1, max_iter=self.iterations, tol=self.tol, random_state=self._seed()
        ).fit(X if np.abs(X).max() < 100 else X.astype(np.float64))
        self.n_iter_ = fitted.n_iter_
        return fitted.cluster_centers_, fitted.labels_


class KernelKMeans(KMeans):
    """Lloyd's algorithm on our kernels, started by k-means++ on a sample of the rows."""

    label = "Numba k-means"

    def _points(self, X: Array) -> AssignableRows:
        return nearest.Points(X)

    def _lloyd(self, X: Array, k: int) -> tuple[Array, Array]:
        device = self.device()
        xp = self.device().xp
        rng = np.random.default_rng(self._seed())
        points = self._points(X)
        pilot_size = min(len(X), max(1024, 2 * k))
        pilot = self._rows(X, np.sort(rng.choice(len(X), pilot_size, replace=False)))
        centres = device.to_device(self._start(X, points, pilot, k, rng).astype(np.float64))
        tolerance = self.tol * pilot.var(axis=0, dtype=np.float64).mean()
        for iteration in range(self.iterations):
            sums, counts = points.sums(centres)
            moved = xp.where(counts[:, None] > 0, sums / xp.maximum(counts, 1)[:, None], centres)
            # Fetch both numbers together, so that an iteration waits for the GPU only once.
            shift, smallest_cluster = device.to_host(
                xp.stack([((moved - centres) ** 2).sum(), counts.min()])
            )
            if smallest_cluster == 0:
                self._relocate_empty(
                    X, points.nearest(centres)[1], moved, xp.flatnonzero(counts == 0)
                )
                shift = float(((moved - centres) ** 2).sum())
            centres = moved
            self.n_iter_ = iteration + 1
            if shift <= tolerance:
                break
        return centres, points.labels(centres)

    def _start(
        self, X: Array, points: AssignableRows, pilot: np.ndarray, k: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Choose starting centres by k-means++ on an importance sample of the rows.

        A uniform sample would miss the rare, distant flows that hold much of the inertia. So rough
        centres come from the small ``pilot`` sample first. A row is then more likely to be drawn if
        it is far from its rough centre, or if its cluster is small.
        """
        device = self.device()
        xp = self.device().xp
        n = len(X)
        size = max(SEEDING_ROWS, 8 * k)
        if n <= size:
            return kmeans_plus_plus(self._rows(X, np.arange(n)), np.ones(n), k, rng)
        rough = kmeans_plus_plus(pilot, np.ones(len(pilot)), k, rng)
        sizes = points.sums(rough)[1]
        labels, distances = points.nearest(rough)
        by_cluster = 1 / n + 1 / (k * xp.maximum(sizes, 1))
        total = distances.sum(dtype=np.float64)
        probability = by_cluster[labels] + distances.astype(np.float64) / xp.where(
            total > 0, total, 1
        )
        mass = probability.cumsum()
        steps = (np.arange(size) + rng.random(size)) / size
        drawn = xp.searchsorted(mass, device.to_device(steps) * mass[-1])
        weights = device.to_host(probability.max() / probability[drawn])
        return kmeans_plus_plus(self._rows(X, drawn), weights, k, rng)

    def _relocate_empty(self, X: Array, distances: Array, centres: Array, empty: Array) -> None:
        """Move the centres of empty clusters onto the farthest rows, no two onto copies."""
        device = self.device()
        far, rows = device.xp.unique(distances, return_index=True)
        rows = rows[far > 0][::-1][: len(empty)]
        centres[empty[: len(rows)]] = device.to_device(device.take(X, rows)).astype(np.float64)
