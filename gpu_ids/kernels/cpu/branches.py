"""Decision trees whose nodes may have any number of children, and routing rows through them."""

from typing import Any, NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.threads import in_parallel, spans


class Branches(NamedTuple):
    """A decision tree as parallel arrays, with one entry per node. Node 0 is the root."""

    column: np.ndarray
    """(nodes,) the column that a node tests, or -1 at a leaf."""
    threshold: np.ndarray
    """(nodes,) values up to this take the first child. NaN marks a split with a child per code."""
    first: np.ndarray
    """(nodes,) the first child, which comes after its parent. The others follow it."""
    children: np.ndarray
    """(nodes,) the number of children."""
    shares: np.ndarray
    """(nodes, classes) class probabilities or, while the tree is being grown, class counts."""


def empty_branches(nodes: int, classes: int) -> Branches:
    first, children = np.zeros((2, nodes), np.int32)
    column = np.full(nodes, -1, np.int32)
    return Branches(column, np.zeros(nodes), first, children, np.zeros((nodes, classes)))


def from_cart(cart: Any, values: np.ndarray | None = None) -> Branches:
    """Convert a scikit-learn ``tree_``, renumbering its nodes so that siblings are adjacent.

    If ``values`` is given, with a row per node, it replaces the class probabilities.
    """
    if values is None:
        counts = cart.value[:, 0]
        values = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return from_children(
        cart.children_left, cart.children_right, cart.feature, cart.threshold, values
    )


def from_children(
    left: np.ndarray,
    right: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    values: np.ndarray,
) -> Branches:
    """Convert a binary tree in which leaves have the children -1, and parents come first."""
    inner = np.flatnonzero(left >= 0)
    old = np.append(0, np.column_stack([left[inner], right[inner]]))
    splits = left[old] >= 0
    return Branches(
        np.where(splits, column[old], -1).astype(np.int32),
        threshold[old],
        (splits * (1 + 2 * np.searchsorted(inner, old))).astype(np.int32),
        (2 * splits).astype(np.int32),
        values[old],
    )


def end_nodes(tree: Branches, columns: np.ndarray) -> np.ndarray:
    """The node at which each row of (d, n) columns stops: a leaf, or a code with no child."""
    ends = np.empty(columns.shape[1], np.int32)
    in_parallel(lambda part: _follow(tree, columns, part.start, ends[part]), spans(len(ends), 8192))
    return ends


def rows_through(tree: Branches, columns: np.ndarray) -> np.ndarray:
    """How many rows pass through each node."""
    rows = np.bincount(end_nodes(tree, columns), minlength=len(tree.column)).astype(np.float64)
    _add_children(tree, rows)
    return rows


def node_means(tree: Branches, values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each node's mean leaf value over the rows that pass through it, given their ``ends``.

    A leaf that no row reaches gets a tiny weight, so that every mean is defined.
    """
    rows = (np.bincount(ends, minlength=len(values)) + 1e-3) * (tree.column < 0)
    totals = rows * values
    for sums in (rows, totals):
        _add_children(tree, sums)
    return totals / rows


def path_sums(tree: Branches, scores: np.ndarray, credited: np.ndarray, count: int) -> np.ndarray:
    """Attribute each node's score to features, as a (nodes, count) matrix.

    Each step from the root changes the score. That change is added to the entry ``credited[j]``,
    where j is the column that the step tests.
    """
    sums = np.zeros((len(scores), count), np.float32)
    _add_steps(tree, scores, credited, sums)
    return sums


@kernel
def _add_steps(tree: Branches, scores: np.ndarray, credited: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(scores)):
        children = tree.children[node] if tree.column[node] >= 0 else 0
        for child in range(tree.first[node], min(tree.first[node] + children, len(scores))):
            for j in range(sums.shape[1]):
                sums[child, j] = sums[node, j]
            sums[child, credited[tree.column[node]]] += scores[child] - scores[node]


@kernel
def _add_children(tree: Branches, rows: np.ndarray) -> None:
    """Add each node's children's totals to its own, from the leaves up, in place."""
    for node in range(len(rows) - 1, -1, -1):
        for child in range(tree.children[node]):
            rows[node] += rows[tree.first[node] + child]


@inline
def branch(tree: Branches, node: int, value: float) -> int:
    """Which child a value takes, or -1 for none."""
    if np.isnan(tree.threshold[node]):
        return int(value) if 0 <= value < tree.children[node] else -1
    return int(value > tree.threshold[node])


@inline
def descend(tree: Branches, columns: np.ndarray, row: int, node: int) -> int:
    """Follow one row down from ``node``, and return the node at which it stops."""
    while tree.column[node] >= 0:
        child = branch(tree, node, columns[tree.column[node], row])
        if child < 0:
            break
        node = tree.first[node] + child
    return node


@kernel
def _follow(tree: Branches, columns: np.ndarray, first: int, ends: np.ndarray) -> None:
    for i in range(len(ends)):
        ends[i] = descend(tree, columns, first + i, 0)
