"""A random forest on the card: the same trees as the CPU's, in the same form."""

import numpy as np
from numba import cuda

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu.forest import tree_keys
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.kernels.cuda.binning import bin_columns
from gpu_ids.kernels.cuda.growing import Grower
from gpu_ids.kernels.cuda.launch import Streamed, thread_each

ONE = 1 << 46
"""Votes are added in fixed point. This keeps every bit of a float32 share down to 2⁻²³, and leaves
room for 100,000 trees."""


@cuda.jit
def vote(
    columns: Array,
    roots: Array,
    column: Array,
    threshold: Array,
    target: Array,
    shares: Array,
    votes: Array,
) -> None:
    """A thread walks its row down every tree. ``roots`` has each one's first node and share."""
    classes, n = votes.shape
    for row in range(cuda.grid(1), n, cuda.gridsize(1)):
        for tree in range(len(roots)):
            node = root = roots[tree, 0]
            while column[node] >= 0:
                right = 1 if columns[column[node], row] > threshold[node] else 0
                node = root + target[node] + right
            if target[node] < classes:
                votes[target[node], row] += ONE
            else:
                for c in range(classes):
                    votes[c, row] += shares[roots[tree, 1] + target[node] - classes, c]


def grow_forest(
    X: Array, y: np.ndarray, classes: int, trees: int, depth: int | None, seed: int, device: Device
) -> list[Tree]:
    """As many trees at a time as fit, at 16 bytes a row each."""
    keys = tree_keys(len(y), classes, trees, seed)
    grower = Grower(bin_columns(X, device), y, classes, device)
    batches = device.parts(trees, 16 * len(y))
    return [tree for batch in batches for tree in grower.grow(keys[batch], depth or len(y))]


def class_shares(forest: list[Tree], X: Array, device: Device) -> np.ndarray:
    """(m, classes) the mean over the trees of the class shares in each row's leaf."""
    classes = forest[0].shares.shape[1]
    rows, total = (
        Streamed(X, device, extra_bytes=8 * classes),
        np.zeros((classes, len(X)), np.int64),
    )
    largest = max(12 * len(tree.column) + 2 * tree.shares.nbytes for tree in forest)
    for batch in device.parts(len(forest), largest):
        trees = [device.to_device(array) for array in _joined(forest[batch])]
        for first, columns in rows:
            votes = device.xp.zeros((classes, columns.shape[1]), np.int64)
            vote[thread_each(columns.shape[1], device)](columns, *trees, votes)
            total[:, first : first + columns.shape[1]] += device.to_host(votes)
    return total.T / ONE / len(forest)


def _joined(trees: list[Tree]) -> tuple[np.ndarray, ...]:
    sizes = np.array([(len(tree.column), len(tree.shares)) for tree in trees])
    column, threshold, target, shares = (
        np.concatenate([tree[i] for tree in trees]) for i in range(4)
    )
    padded = np.pad(shares.astype(float) * ONE, ((0, 1), (0, 0)))  # a kernel takes no empty array
    return sizes.cumsum(axis=0) - sizes, column, threshold, target, padded.astype(np.int64)
