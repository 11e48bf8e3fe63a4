"""A random forest that is grown and kept on the card: the same trees as the CPU's."""

from collections.abc import Iterator

import numpy as np
from numba import cuda, float32, int32, int64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu.forest import tree_keys
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.kernels.cuda.binning import bin_rows
from gpu_ids.kernels.cuda.growing import Grower, Trees, trees_that_fit
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.launch import columns_of, thread_each_in_groups
from gpu_ids.kernels.cuda.levels import COLUMN, TARGET, THRESHOLD, bootstrap

ONE = 1 << 46
"""One vote, in fixed point. It keeps every bit of a float32 probability down to 2⁻²³, and leaves
room for 100,000 trees."""
FULL_CARD = 1 << 18
"""The threads needed to fill a GPU. With fewer rows, the trees are divided among threads too."""


@inline
def leaf_target(nodes: Array, root: int, values: Array) -> int:
    """Walk one row's values down a tree, and return the ``TARGET`` of the leaf that they reach."""
    node = np.uint32(root)
    while nodes[node, COLUMN] >= 0:
        value = float32(values[np.uint32(nodes[node, COLUMN])])
        right = 1 if value > int32(nodes[node, THRESHOLD]).view(np.float32) else 0
        node = np.uint32(nodes[node, TARGET] + right)
    return nodes[node, TARGET]


@kernel
def vote(columns: Array, trees: int, nodes: Array, shares: Array, votes: Array) -> None:
    """A thread walks its row down some of the trees. The grid is rows × groups of trees."""
    classes, n = votes.shape
    for row in range(cuda.grid(1), n, cuda.gridsize(1)):
        for tree in range(cuda.blockIdx.y, trees, cuda.gridDim.y):
            target = leaf_target(nodes, tree, columns[:, row])
            if target < classes:
                cuda.atomic.add(votes, (target, row), ONE)
            else:
                for c in range(classes):
                    share = int64(shares[target - classes, c] * float32(ONE))
                    cuda.atomic.add(votes, (c, row), share)


def grow_forest(
    X: Array,
    y: np.ndarray,
    classes: int,
    trees: int,
    depth: int | None,
    seed: int,
    device: Device,
    prior: float = 0.0,
) -> list[Trees]:
    """Grow the trees in batches that fit. Batches that the GPU cannot keep move to the host."""
    keys = tree_keys(len(y), classes, trees, seed)
    rows = bin_rows(X, y, device)
    every_column = [range(X.shape[1])]
    grower = Grower(rows, every_column, classes, depth or len(y), device)
    step = trees_that_fit(trees, len(rows.labels), device)
    batches = []
    held = 0
    for first in range(0, trees, step):
        batch_keys = keys[first : first + step]
        weights = device.xp.zeros((len(batch_keys), len(rows.labels)), np.int32)
        bootstrap[thread_each_in_groups(len(y), len(batch_keys), device)](
            device.to_device(batch_keys), rows.group, weights
        )
        batch = grower.grow(batch_keys, weights, np.zeros(len(batch_keys), np.int64), prior)
        held += sum(array.nbytes for array in batch)
        batches.append(batch if device.holds(held) else Trees(*map(device.to_host, batch)))
    return batches


def class_shares(forest: list[Trees], X: Array, device: Device) -> np.ndarray:
    """The (m, classes) mean over the trees of the class probabilities in each row's leaf."""
    classes = forest[0].shares.shape[1]
    found = []
    for part in device.parts(len(X), 4 * X.shape[1] + 8 * classes):
        columns = columns_of(X[part], device)
        rows = columns.shape[1]
        votes = device.xp.zeros((classes, rows), np.int64)
        for nodes, shares, gains in forest:
            shape = thread_each_in_groups(rows, min(len(gains), FULL_CARD // rows), device)
            vote[shape](columns, len(gains), *map(device.to_device, (nodes, shares)), votes)
        found.append(device.to_host(votes).T)
    return np.concatenate(found) / ONE / sum(len(batch.gains) for batch in forest)


def trees_on_host(forest: list[Trees], device: Device) -> list[Tree]:
    """Convert the forest to the CPU's trees, for a model file or for SHAP values."""
    return [tree for batch in forest for tree in _separated(*map(device.to_host, batch))]


def _separated(nodes: np.ndarray, shares: np.ndarray, gains: np.ndarray) -> Iterator[Tree]:
    """Split a batch into its trees, renumbering each tree's nodes in level order.

    On the GPU their order depends on which atomic operation came first.
    """
    classes = shares.shape[1]
    levels = [np.tile(np.arange(len(gains)), (2, 1))]
    while True:  # each level is a row of node numbers above a row of tree numbers
        splits = levels[-1][:, nodes[levels[-1][0], COLUMN] >= 0]
        if splits.size == 0:
            break
        children = nodes[splits[0], TARGET, None] + np.arange(2)
        levels.append(np.array([children.ravel(), splits[1].repeat(2)]))
    numbers, trees = np.concatenate(levels, axis=1)
    by_tree = np.split(numbers[np.argsort(trees, kind="stable")], np.bincount(trees).cumsum()[:-1])
    for tree_nodes, tree_gains in zip(by_tree, gains, strict=True):
        column, threshold, target = nodes[tree_nodes].T.copy()
        split = column >= 0
        mixed = (column < 0) & (target >= classes)
        own_shares = shares[target[mixed] - classes]
        target[split] = 2 * np.arange(split.sum()) + 1
        target[mixed] = classes + np.arange(mixed.sum())
        yield Tree(column, threshold.view(np.float32), target, own_shares, tree_gains)
