"""A random forest on binned rows: a tree to a thread."""

import math

import numpy as np

from gpu_ids.kernels.arithmetic import MAX_CLASSES, MAX_ROWS
from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.cpu.branches import Branches
from gpu_ids.kernels.cpu.distinct import distinct_rows
from gpu_ids.kernels.cpu.tree import Tree, grow, grow_weighted, leaf_order, workspace
from gpu_ids.kernels.edges import Bins
from gpu_ids.threads import in_parallel, spans, thread_count

_CACHED = 1 << 22  # bytes of binned rows that are quick to reach in any order
_HUGE = 1 << 26  # and those for which a whole, careful tree pays for itself in a better order


def tree_keys(rows: int, classes: int, trees: int, seed: int) -> np.ndarray:
    """Each tree's random key, if an item can hold that many rows and classes."""
    if rows > MAX_ROWS or classes > MAX_CLASSES:
        raise ValueError(f"the forest takes up to {MAX_ROWS:,} rows and {MAX_CLASSES:,} classes")
    return np.random.SeedSequence(seed).generate_state(trees, np.uint64)


def grow_forest(
    X: np.ndarray,
    y: np.ndarray,
    classes: int,
    trees: int,
    depth: int | None,
    seed: int,
    prior: float = 0.0,
) -> list[Tree]:
    """Trees on bootstrap samples of (n, d) float32 rows, trying √d columns at each split.

    ``prior`` is as for ``arithmetic.leaf_share``.
    """
    n, d = X.shape
    keys = tree_keys(n, classes, trees, seed)
    bins, labels, group = distinct_bins(bin_columns(X), y)
    idle = [workspace(d, len(labels), classes, prior) for _ in range(min(trees, thread_count()))]
    if bins.codes.size > _CACHED and trees > 4:
        # Trees split on much the same columns, so rows that share a leaf in one stay close in the
        # others, and a deep node's rows then share cache lines. No tree is changed by this.
        tries, levels = math.isqrt(d), 12
        if bins.codes.size > _HUGE and trees >= 50:
            tries, levels = max(tries, d // 3), depth or n
        order = leaf_order(bins, labels, tries, levels, idle[0])
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order))
        in_parallel(lambda codes: np.copyto(codes, codes[order]), bins.codes)
        labels, group = labels[order], place[group]

    def grow_one(key: np.uint64) -> Tree:
        work = idle.pop()
        tree = grow(bins, labels, group, key, math.isqrt(d), depth or n, work)
        idle.append(work)
        return tree

    return in_parallel(grow_one, keys)


def grow_tree(
    bins: Bins, y: np.ndarray, copies: np.ndarray, classes: int, depth: int | None, seed: int
) -> Tree:
    """One tree that tries every column, on binned rows that each count as ``copies``."""
    d, n = bins.codes.shape
    work, key = workspace(d, n, classes), tree_keys(n, classes, 1, seed)[0]
    work.weights[:] = copies
    return grow_weighted(bins, y, key, d, depth or n, work)


def distinct_bins(bins: Bins, y: np.ndarray) -> tuple[Bins, np.ndarray, np.ndarray]:
    """Rows that agree in class and in every bin, once: their bins, their classes, and which of them
    each row is."""
    first, group = identical_rows(bins.codes, y)
    return _only(bins, first) if len(first) < len(y) else bins, y[first].astype(np.int64), group


def importances(gains: np.ndarray) -> np.ndarray:
    """Each column's share of the (trees, d) impurity removed, over the trees that split."""
    shares = [tree_gains / total for tree_gains in gains if (total := tree_gains.sum()) > 0]
    return np.mean(shares, axis=0) if shares else np.zeros_like(gains[0])


def as_branches(tree: Tree) -> Branches:
    splits, classes = tree.column >= 0, tree.shares.shape[1]
    shares = np.vstack([np.eye(classes), tree.shares])[tree.target * ~splits]
    first, children = (tree.target * splits).astype(np.int32), (2 * splits).astype(np.int32)
    return Branches(tree.column, tree.threshold.astype(np.float64), first, children, shares)


def from_branches(tree: Branches) -> Tree:
    """A tree of binary splits on float32 values, in the form that is quick to score."""
    splits, classes = tree.column >= 0, tree.shares.shape[1]
    is_mixed = ~splits & ((tree.shares.max(axis=1) != 1) | (tree.shares.sum(axis=1) != 1))
    leaf = np.where(is_mixed, classes + np.cumsum(is_mixed) - 1, tree.shares.argmax(axis=1))
    target = np.where(splits, tree.first, leaf).astype(np.int32)
    threshold = tree.threshold.astype(np.float32)
    np.nextafter(threshold, -np.inf, out=threshold, where=threshold > tree.threshold)
    shares = tree.shares[is_mixed].astype(np.float32)
    return Tree(tree.column, threshold, target, shares, np.empty(0))


def _only(bins: Bins, rows: np.ndarray) -> Bins:
    rows, codes = rows.astype(np.intp), np.empty((len(bins.codes), len(rows)), np.uint8)
    in_parallel(
        lambda j: np.take(bins.codes[j], rows, out=codes[j], mode="clip"), range(len(codes))
    )
    return bins._replace(codes=codes)


def identical_rows(codes: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that agree in class and in every bin: the first of each group, and each row's group."""
    d, n = codes.shape
    rows = np.zeros((n, -(-d // 4) * 4 + 4), np.uint8)
    in_parallel(lambda part: np.copyto(rows[part, :d], codes.T[part]), spans(n, 2048, 1 << 20))
    rows.view(np.uint32)[:, -1] = y
    return distinct_rows(rows)[:2]
