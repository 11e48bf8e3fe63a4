"""A decision tree whose nodes may have any number of children, and the way of a row through it."""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.threads import in_parallel, spans


class Branches(NamedTuple):
    column: np.ndarray
    """(nodes,) the column that a node tests, or -1 at a leaf."""
    threshold: np.ndarray
    """(nodes,) values up to this take the first child. NaN: each code has a child."""
    first: np.ndarray
    """(nodes,) the first child, which comes after its parent. The others follow it."""
    children: np.ndarray
    """(nodes,) how many there are."""
    shares: np.ndarray
    """(nodes, classes). While a tree is grown, these are counts."""


def empty_branches(nodes: int, classes: int) -> Branches:
    first, children = np.zeros((2, nodes), np.int32)
    column = np.full(nodes, -1, np.int32)
    return Branches(column, np.zeros(nodes), first, children, np.zeros((nodes, classes)))


def from_cart(cart: object, values: np.ndarray | None = None) -> Branches:
    """A scikit-learn ``tree_``, renumbered so that siblings are neighbours. (nodes, any) ``values``
    stand in for its class shares."""
    left, right, feature, threshold, value = (
        getattr(cart, part)
        for part in ("children_left", "children_right", "feature", "threshold", "value")
    )
    inner = np.flatnonzero(left >= 0)
    old = np.append(0, np.column_stack([left[inner], right[inner]]))
    splits = left[old] >= 0
    if values is None:
        values = value[:, 0] / np.maximum(value[:, 0].sum(axis=1, keepdims=True), 1e-300)
    return Branches(
        np.where(splits, feature[old], -1).astype(np.int32),
        threshold[old],
        (splits * (1 + 2 * np.searchsorted(inner, old))).astype(np.int32),
        (2 * splits).astype(np.int32),
        values[old],
    )


def end_nodes(tree: Branches, columns: np.ndarray) -> np.ndarray:
    """Where each row of (d, n) columns stops: at a leaf, or where its code has no child."""
    ends = np.empty(columns.shape[1], np.int32)
    in_parallel(lambda part: _follow(tree, columns, part.start, ends[part]), spans(len(ends), 8192))
    return ends


def rows_through(tree: Branches, columns: np.ndarray) -> np.ndarray:
    """How many rows pass through each node."""
    rows = np.bincount(end_nodes(tree, columns), minlength=len(tree.column)).astype(np.float64)
    _add_children(tree, rows)
    return rows


@kernel
def _add_children(tree: Branches, rows: np.ndarray) -> None:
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
