"""A self-organising map (SOM) as a detector: a flow is scored by the attacks on its unit."""

from typing import Any

import numpy as np

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu import nearest
from gpu_ids.models.clustering import AssignableRows, Clustering
from gpu_ids.options import GRID, grid_shape, whole
from gpu_ids.pipeline.estimator import estimator_fields, option

LAST_WIDTH = 0.3
"""The standard deviation of the Gaussian neighbourhood in the last epoch, in grid steps."""


@estimator_fields
class SOM(Clustering):
    """Scores a flow by the attacks on its unit of a self-organising map. Batch updates.

    Units start at random rows. The Gaussian neighbourhood narrows geometrically, from a third of
    the grid's longer side. ``cluster_centers_`` lists the grid row by row.
    """

    grid: str = option("10x10", GRID)
    epochs: int = option(10, whole(100_000))
    categorical_features: Any = None
    random_state: Any = 0

    label = "NumPy batch SOM"

    def details(self) -> dict[str, Any]:
        """The training rows on each unit, and the attacks among them."""
        counts = self.cluster_counts_.reshape(*grid_shape(self.grid), -1)
        attacks = counts[..., int(self.present_[0]) :].sum(axis=-1)
        return {"map": {"rows": counts.sum(axis=-1).tolist(), "attacks": attacks.tolist()}}

    def _cluster(self, X: Array) -> tuple[Array, Array]:
        shape = grid_shape(self.grid)
        points = self._points(X)
        device = self.device()
        rng = np.random.default_rng(self._seed())
        units = shape[0] * shape[1]
        xp = device.xp
        start = rng.choice(len(X), units, replace=units > len(X))
        centres = device.to_device(device.take(X, start)).astype(np.float64, order="C")
        for width in np.geomspace(LAST_WIDTH, max(shape) / 3, self.epochs)[::-1]:
            totals = _smooth(xp.column_stack(points.sums(centres)), shape, width, device)
            sums, weights = totals[:, :-1], totals[:, -1:]
            centres = xp.where(weights > 1e-30, sums / xp.maximum(weights, 1e-30), centres)
        return centres, points.labels(centres)


class KernelSOM(SOM):
    """The self-organising map on our kernels."""

    label = "Numba batch SOM"

    def _points(self, X: Array) -> AssignableRows:
        return nearest.Points(X)


def _smooth(values: Array, shape: tuple[int, int], width: float, device: Device) -> Array:
    """Spread (units, d) values over the grid. A Gaussian can be applied one axis at a time."""

    def gaussian(length: int) -> Array:
        steps = np.subtract.outer(np.arange(length), np.arange(length))
        return device.to_device(np.exp(-0.5 * (steps / width) ** 2))

    down, across = gaussian(shape[0]), gaussian(shape[1])
    # einsum, because BLAS would leave its threads spinning on the cores that the kernels need.
    spread = device.xp.einsum("ab,bcd->acd", down, values.reshape(*shape, -1))
    return device.xp.einsum("ec,acd->aed", across, spread).reshape(values.shape)
