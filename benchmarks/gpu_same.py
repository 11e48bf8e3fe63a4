"""Every CUDA kernel on awkward shapes, against the CPU's answer, bit for bit.

The tests run these under the emulator, and ``make gpu-check`` on a card and under its sanitizer.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpu_ids import Run
from gpu_ids.device import Device
from gpu_ids.kernels.cpu import forest, intervals, knn, nearest
from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.cpu.subsets import ThreadedSubsetForests
from gpu_ids.kernels.cpu.voting import Voter
from gpu_ids.kernels.subsets import BinnedSample
from gpu_ids.models.forest import LEAF_PRIOR
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.pipeline.encoding import Encoding, encode_with_numpy
from gpu_ids.pipeline.resident import encode_on_card, table_on
from gpu_ids.pipeline.table import Table

SHAPES = {
    "one row": (1, 1, 1),
    "one feature": (391, 1, 2),
    "ragged blocks": (1139, 5, 3),
    "many features": (43, 300, 2),
    "many classes": (3500, 3, 37),
    "many rows": (9001, 7, 2),
}
"""Rows, features and classes."""
CASES = [*((shape, False) for shape in SHAPES), ("ragged blocks", True)]
"""A shape, and whether the card is too small for even its binned rows."""


def _flows(n: int, d: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, so that sums are exact. Ties, copies and constant columns are common, and one
    column has more values than bins."""
    rng = np.random.default_rng(d)
    y = rng.integers(classes, size=n)
    X = (rng.integers(-2, 2, (n, d)) + 2 * y[:, None]) * (rng.random(d) < 0.1 + 2 / d)
    X[:, -1] = rng.integers(-300, 300, n) * (rng.random(n) < 0.8) + 40 * (y % 3)
    return np.asfortranarray(X, np.float32), y


def same_preparation(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    """Cleaning and encoding, of columns in each type that the card stores."""
    gappy = np.where(y % 3 == 1, -np.nan, X[:, -1] / 3.0)
    columns = [*X.T.astype(float), gappy, gappy, X[:, -1] / 4, (y * 7 % 5).astype(np.int32)]
    every, rows = range(len(columns)), np.arange(len(y))
    nominal = np.arange(len(columns)) == len(columns) - 1
    table = Table(columns, list(map(str, every)), nominal, y, [], [], rows, len(y))
    resident, train = table_on(device, table), rows[: 1 + len(y) // 2]
    ours = clean(device.place(resident.take(train, every)), nominal.tolist(), device)
    theirs = clean(filled := table.take(train, every), nominal.tolist())
    encodings = Encoding(theirs.columns, "log", True), Encoding(theirs.columns, None, False)
    return (
        ours.twin == theirs.twin
        and [own.profile for own in ours.columns] == [own.profile for own in theirs.columns]
        and np.array_equal(ours.columns[-1].levels, theirs.columns[-1].levels)
        and np.array_equal(device.to_host(resident.filled(train, every, ours.columns)), filled)
        and all(
            np.allclose(  # the two logarithms may differ in their last bit
                device.to_host(encode_on_card(source.to_encode(rows, every), encoding, device)),
                encode_with_numpy(table.take(rows, every), encoding),
                2e-7,
                1e-15,
            )
            for encoding in encodings
            for source in (resident, table)
        )
    )


def same_sums(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda.nearest import CudaPoints

    rng, k = np.random.default_rng(0), 70 if classes > 8 else 9 if X.shape[1] > 5 else classes
    ours, theirs = CudaPoints(device.place(X), device), nearest.Points(X)
    return all(
        np.array_equal(device.to_host(found), expected)
        for centres in X[rng.integers(len(X), size=(2, k))] + rng.integers(3, size=(2, k, 1))
        for step in ("nearest", "sums")
        for found, expected in zip(
            getattr(ours, step)(centres), getattr(theirs, step)(centres), strict=True
        )
    )


def same_neighbours(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

    # The last query is so far away that, in float32, all rows tie.
    k, queries = min(4, len(X)), np.vstack([X[:45] * np.float32(0.7), X[:1] + np.float32(1e12)])
    ours = CudaNeighbourIndex(device.place(X), k, device).query(device.place(queries))
    return np.array_equal(ours, knn.NeighbourIndex(X, k).query(queries))


def same_forest(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda.forest import class_shares, grow_forest, trees_on_host

    prior = LEAF_PRIOR * (X.shape[1] % 2)  # half of the shapes break ties
    ours = grow_forest(device.place(X), y, classes, 3, 7, 1, device, prior)
    theirs, new = forest.grow_forest(X, y, classes, 3, 7, 1, prior), X + np.float32(0.5)
    return all(
        nested(own) == nested(other) and np.array_equal(own.gains, other.gains)
        for own, other in zip(trees_on_host(ours, device), theirs, strict=True)
    ) and np.array_equal(class_shares(ours, device.place(new), device), Voter(theirs).shares(new))


def same_subset_scores(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    """Subsets of several sizes in one call, on rows of unequal weight."""
    from gpu_ids.kernels.cuda.subsets import CardSubsetForests

    if len(X) == 1:  # cross-validation needs two rows
        X, y = np.repeat(X, 2, axis=0), np.repeat(y, 2)
    rng, (n, d) = np.random.default_rng(0), X.shape
    weights, folds = rng.integers(1, 90, n), np.arange(n) % min(n, 3)
    sample = BinnedSample(bin_columns(X).codes, y, classes, weights, folds)
    subsets = [[d - 1], rng.permutation(d).tolist(), rng.permutation(d)[:4].tolist()]
    ours = CardSubsetForests(sample, trees=2, seed=1, depth=7, device=device)
    theirs = ThreadedSubsetForests(sample, trees=2, seed=1, depth=7)
    return np.array_equal(ours.shares(subsets), theirs.shares(subsets)) and np.array_equal(
        ours.losses(subsets[:2]), theirs.losses(subsets[:2])
    )


def same_intervals(X: np.ndarray, y: np.ndarray, classes: int, device: Device) -> bool:
    from gpu_ids.kernels.cuda import intervals as on_card

    X = np.column_stack([y % 4, X, X[:, -1] + np.random.default_rng(0).random(len(X))])
    nominal = np.arange(X.shape[1]) == 0
    return all(
        all(map(np.array_equal, ours, theirs))
        for name in ("mdl_intervals", "even_intervals")
        for ours, theirs in zip(
            getattr(on_card, name)(device.place(X), nominal, y, classes, device),
            getattr(intervals, name)(X, nominal, y, classes),
            strict=True,
        )
    )


def nested(tree: forest.Tree, node: int = 0) -> tuple[object, ...]:
    """A tree without its node numbers, which depend on the order of growth."""
    target, classes = tree.target[node], tree.shares.shape[1]
    if tree.column[node] < 0:
        return (target,) if target < classes else tuple(tree.shares[target - classes])
    return tree.column[node], tree.threshold[node], nested(tree, target), nested(tree, target + 1)


COMPARISONS: dict[str, Callable[..., bool]] = {
    "preparation": same_preparation,
    "sums": same_sums,
    "neighbours": same_neighbours,
    "forest": same_forest,
    "subsets": same_subset_scores,
    "intervals": same_intervals,
}


def is_same(what: str, shape: str, streamed: bool, device: Device) -> bool:
    """Streamed, the grids are small too, so that every kernel has to stride."""
    n, d, classes = SHAPES[shape]
    X, y = _flows(n, d, classes)
    small = replace(device, memory=X.nbytes - 4, max_blocks=2)
    return COMPARISONS[what](X, y, classes, small if streamed else device)


def differing_studies(ours: Run, theirs: Run) -> list[str]:
    """The cells of a study on ``cuda`` that failed, or whose features or counts of right and wrong
    calls differ from the same study's on ``cpu``. The search and the extra rounds count too."""
    keys, figures = ["model", "selection", "fold"], ["status", "features", "tp", "fp", "tn", "fn"]
    on_card, on_cpu = (
        {
            tuple(cell[key] for key in keys): [cell[name] for name in figures]
            for cells in (run.results, run.untimed)
            for cell in cells.to_dict("records")
        }
        for run in (ours, theirs)
    )
    return [
        "{} on {}, fold {}: ".format(*key) + f"{on_card.get(key)} against {on_cpu.get(key)}"
        for key in on_card | on_cpu
        if on_card.get(key) != on_cpu.get(key) or on_card[key][0] != "ok"
    ]
