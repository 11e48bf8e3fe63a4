"""k-means as a detector."""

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
    """Lloyd's iterations on our kernels, started by k-means++ on a sample of the rows."""

    label = "Numba k-means"

    def _points(self, X: Array) -> AssignableRows:
        return nearest.Points(X)

    def _lloyd(self, X: Array, k: int) -> tuple[Array, Array]:
        device, xp = self.device(), self.device().xp
        rng, points = np.random.default_rng(self._seed()), self._points(X)
        few = self._rows(
            X, np.sort(rng.choice(len(X), min(len(X), max(1024, 2 * k)), replace=False))
        )
        centres = device.to_device(self._start(X, points, few, k, rng).astype(np.float64))
        small_shift = self.tol * few.var(axis=0, dtype=np.float64).mean()
        for iteration in range(self.iterations):
            sums, counts = points.sums(centres)
            moved = xp.where(counts[:, None] > 0, sums / xp.maximum(counts, 1)[:, None], centres)
            # The one wait for the device in an iteration.
            shift, fewest = device.to_host(xp.stack([((moved - centres) ** 2).sum(), counts.min()]))
            if not fewest:
                self._reseat(X, points.nearest(centres)[1], moved, xp.flatnonzero(counts == 0))
                shift = float(((moved - centres) ** 2).sum())
            centres, self.n_iter_ = moved, iteration + 1
            if shift <= small_shift:
                break
        return centres, points.labels(centres)

    def _start(
        self, X: Array, points: AssignableRows, few: np.ndarray, k: int, rng: np.random.Generator
    ) -> np.ndarray:
        """k-means++ on a weighted sample that stands for all the rows.

        A plain sample would miss the rare, distant flows that hold much of the inertia. So, given
        rough centres from ``few``, a row is likelier to be drawn if its centre is far or small.
        """
        device, xp = self.device(), self.device().xp
        n, size = len(X), max(SEEDING_ROWS, 8 * k)
        if n <= size:
            return kmeans_plus_plus(self._rows(X, np.arange(n)), np.ones(n), k, rng)
        rough = kmeans_plus_plus(few, np.ones(len(few)), k, rng)
        sizes = points.sums(rough)[1]
        labels, distances = points.nearest(rough)
        by_cluster = 1 / n + 1 / (k * xp.maximum(sizes, 1))
        total = distances.sum(dtype=np.float64)
        chance = by_cluster[labels] + distances.astype(np.float64) / xp.where(total > 0, total, 1)
        mass, steps = chance.cumsum(), (np.arange(size) + rng.random(size)) / size
        drawn = xp.searchsorted(mass, device.to_device(steps) * mass[-1])
        weights = device.to_host(chance.max() / chance[drawn])
        return kmeans_plus_plus(self._rows(X, drawn), weights, k, rng)

    def _reseat(self, X: Array, distances: Array, centres: Array, empty: Array) -> None:
        """Move the centres that no row chose onto the farthest rows, one to each distance."""
        device = self.device()
        far, rows = device.xp.unique(distances, return_index=True)
        rows = rows[far > 0][::-1][: len(empty)]
        centres[empty[: len(rows)]] = device.to_device(device.take(X, rows)).astype(np.float64)
