"""Every CUDA kernel on awkward shapes, against the CPU's answer, bit for bit.

The tests run these under the simulator, and ``make gpu-check`` on a card and under its sanitizer.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpu_ids.device import Device
from gpu_ids.kernels.cpu import forest, intervals, knn, nearest

SHAPES = {
    "one row": (1, 1, 1),
    "one feature": (131, 1, 2),
    "ragged blocks": (139, 5, 3),
    "many features": (11, 300, 2),
    "many classes": (43, 2, 19),
}
"""Rows, features and classes."""


def _flows(n: int, d: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, so that sums are exact, and ties, copies and constant columns are common."""
    rng = np.random.default_rng(d)
    y = rng.integers(classes, size=n)
    X = (rng.integers(-2, 2, (n, d)) + 3 * y[:, None]) * (rng.random(d) < 0.2 + 3 / d)
    return np.asfortranarray(X, np.float32), y


def same_sums(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda.nearest import Points

    # Few centres take the fused kernel; many take the other two, in more than one tile.
    k = 133 if classes > 8 else 9 if X.shape[1] > 1 else classes
    rows = np.asfortranarray(np.tile(X, 6)) if classes > 8 else X
    centres = np.random.default_rng(0).integers(-2, 3 * classes, (k, rows.shape[1])).astype(float)
    ours, theirs = (
        (*points.nearest(centres), *points.sums(centres))
        for points in (Points(device.place(rows), device), nearest.Points(rows))
    )
    return all(map(np.array_equal, ours, theirs))


def same_neighbours(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda.knn import NeighbourIndex

    k, queries = min(4, len(X)), X[:13] * np.float32(0.7)
    ours = NeighbourIndex(device.place(X), k, device).query(device.place(queries))
    return np.array_equal(ours, knn.NeighbourIndex(X, k).query(queries))


def same_forest(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda.forest import class_shares, grow_forest

    ours = grow_forest(device.place(X), y, classes, 2, 4, 1, device)
    theirs = forest.grow_forest(X, y, classes, 2, 4, 1)
    new = X + np.float32(0.5)
    return (
        [_nested(tree) for tree in ours] == [_nested(tree) for tree in theirs]
        and np.allclose(forest.importances(ours), forest.importances(theirs), 1e-12, 0)
        and np.array_equal(
            class_shares(ours, device.place(new), device), forest.class_shares(theirs, new)
        )
    )


def same_intervals(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda import intervals as on_card

    columns = [*X.T[:4], X[:, 0] + np.random.default_rng(0).random(len(X))]
    return all(
        all(map(np.array_equal, ours, theirs))
        for name in ("mdl_intervals", "even_intervals")
        for ours, theirs in zip(
            getattr(on_card, name)(columns, y, classes, device),
            getattr(intervals, name)(columns, y, classes),
            strict=True,
        )
    )


def _nested(tree: forest.Tree, node: int = 0) -> tuple[object, ...]:
    """A tree without its node numbers, which depend on the order of growth."""
    target, classes = tree.target[node], tree.shares.shape[1]
    if tree.column[node] < 0:
        return (target,) if target < classes else tuple(tree.shares[target - classes])
    return tree.column[node], tree.threshold[node], _nested(tree, target), _nested(tree, target + 1)


COMPARISONS: dict[str, Callable[..., bool]] = {
    "sums": same_sums,
    "neighbours": same_neighbours,
    "forest": same_forest,
    "intervals": same_intervals,
}
CASES = [*((shape, False) for shape in SHAPES), ("ragged blocks", True)]


def is_same(what: str, shape: str, streamed: bool, device: Device, scale: int = 1) -> bool:
    """``streamed`` leaves the card too little memory for even the binned rows."""
    n, d, classes = SHAPES[shape]
    X, y = _flows(1 + (n - 1) * scale, d, classes)
    return COMPARISONS[what](
        X, y, classes, replace(device, memory=X.nbytes - 4) if streamed else device
    )
