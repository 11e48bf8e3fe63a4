"""Grow a random forest on binned rows, with one tree at a time on each thread."""

import math

import numpy as np

from gpu_ids.kernels.arithmetic import MAX_CLASSES, MAX_ROWS
from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.cpu.branches import Branches
from gpu_ids.kernels.cpu.distinct import distinct_rows
from gpu_ids.kernels.cpu.tree import Tree, grow, grow_weighted, leaf_order, workspace
from gpu_ids.kernels.edges import Bins
from gpu_ids.threads import ANY_NUMBER, in_parallel, spans, thread_count

_CACHED = 1 << 22  # above this many bytes of binned rows, they are reordered for the cache
_HUGE = 1 << 26  # above this many, a full-depth tree is worth growing to find a better order


def tree_keys(rows: int, classes: int, trees: int, seed: int) -> np.ndarray:
    """A random key for each tree. Refuses more rows or classes than an item can hold."""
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

    ``prior`` is the pseudo-count of benign rows in each leaf (see ``arithmetic.leaf_share``).
    """
    n, d = X.shape
    keys = tree_keys(n, classes, trees, seed)
    bins, labels, group = distinct_bins(bin_columns(X), y)
    idle = [workspace(d, len(labels), classes, prior) for _ in range(min(trees, thread_count()))]
    if bins.codes.size > _CACHED and trees > 4:
        # Trees split on much the same columns, so rows that share a leaf in one stay close in the
        # others, and a deep node's rows then share cache lines. No tree is changed by this.
        tries = math.isqrt(d)
        levels = 12
        if bins.codes.size > _HUGE and trees >= 50:
            tries = max(tries, d // 3)
            levels = depth or n
        order = leaf_order(bins, labels, tries, levels, idle[0])
        place = np.empty(len(order), np.int32)
        place[order] = np.arange(len(order))
        in_parallel(lambda codes: np.copyto(codes, codes[order]), bins.codes)
        labels = labels[order]
        group = place[group]

    def grow_one(key: np.uint64) -> Tree:
        work = idle.pop()
        tree = grow(bins, labels, group, key, math.isqrt(d), depth or n, work)
        idle.append(work)
        return tree

    return in_parallel(grow_one, keys)


def grow_tree(
    bins: Bins, y: np.ndarray, copies: np.ndarray, classes: int, depth: int | None, seed: int
) -> Tree:
    """Grow one tree that tries every column, on binned rows that are weighted by ``copies``."""
    d, n = bins.codes.shape
    work = workspace(d, n, classes)
    key = tree_keys(n, classes, 1, seed)[0]
    work.weights[:] = copies
    return grow_weighted(bins, y, key, d, depth or n, work)


def distinct_bins(bins: Bins, y: np.ndarray) -> tuple[Bins, np.ndarray, np.ndarray]:
    """Merge the rows that agree in class and in every bin.

    Returns the distinct rows' bins, their classes, and each original row's position among them.
    """
    first, group = identical_rows(bins.codes, y)
    if len(first) < len(y):
        bins = _take_rows(bins, first)
    return bins, y[first].astype(np.int64), group


def importances(gains: np.ndarray) -> np.ndarray:
    """Mean decrease in impurity: each column's share of a tree's gains, averaged over trees."""
    shares = [tree_gains / total for tree_gains in gains if (total := tree_gains.sum()) > 0]
    return np.mean(shares, axis=0) if shares else np.zeros_like(gains[0])


def as_branches(tree: Tree) -> Branches:
    """Convert a tree from the compact form used for scoring to the general ``Branches``."""
    splits = tree.column >= 0
    classes = tree.shares.shape[1]
    shares = np.vstack([np.eye(classes), tree.shares])[tree.target * ~splits]
    first = (tree.target * splits).astype(np.int32)
    children = (2 * splits).astype(np.int32)
    return Branches(tree.column, tree.threshold.astype(np.float64), first, children, shares)


def from_branches(tree: Branches) -> Tree:
    """Convert a binary tree to the compact float32 form, which is fast to score."""
    splits = tree.column >= 0
    classes = tree.shares.shape[1]
    is_mixed = ~splits & ((tree.shares.max(axis=1) != 1) | (tree.shares.sum(axis=1) != 1))
    leaf = np.where(is_mixed, classes + np.cumsum(is_mixed) - 1, tree.shares.argmax(axis=1))
    target = np.where(splits, tree.first, leaf).astype(np.int32)
    threshold = tree.threshold.astype(np.float32)
    np.nextafter(threshold, -np.inf, out=threshold, where=threshold > tree.threshold)
    shares = tree.shares[is_mixed].astype(np.float32)
    return Tree(tree.column, threshold, target, shares, np.empty(0))


def _take_rows(bins: Bins, rows: np.ndarray) -> Bins:
    rows = rows.astype(np.intp)
    codes = np.empty((len(bins.codes), len(rows)), np.uint8)
    in_parallel(
        lambda j: np.take(bins.codes[j], rows, out=codes[j], mode="clip"), range(len(codes))
    )
    return bins._replace(codes=codes)


def identical_rows(codes: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group rows that agree in class and every bin. Returns first rows, and each row's group."""
    d, n = codes.shape
    rows = np.zeros((n, math.ceil(d / 4) * 4 + 4), np.uint8)
    in_parallel(lambda part: np.copyto(rows[part, :d], codes.T[part]), spans(n, 2048, ANY_NUMBER))
    rows.view(np.uint32)[:, -1] = y
    return distinct_rows(rows)[:2]
