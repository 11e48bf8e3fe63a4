"""C4.5's pruning, by a pessimistic estimate of each subtree's errors.

A subtree is kept, replaced by a leaf, or replaced by its own largest branch (*subtree raising*),
whichever has the lowest upper confidence bound on its errors.
"""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.branches import Branches, branch, descend
from gpu_ids.kernels.cpu.entropy_tree import Rows
from gpu_ids.kernels.cpu.jit import inline, kernel

CONFIDENCE = 0.25
_Z = 0.6744897501960817  # the normal quantile of 1 − CONFIDENCE


class _PruningWorkspace(NamedTuple):
    """Scratch arrays for pruning one tree, since kernels cannot allocate."""

    rows: np.ndarray
    spare: np.ndarray
    ranges: np.ndarray
    errors: np.ndarray
    stack: np.ndarray  # a node to enter, or the complement of one to decide
    counts: np.ndarray  # all zero between trials
    reached: np.ndarray


def prune(tree: Branches, rows: Rows) -> None:
    """Prune a tree that holds counts, in place. The nodes that are cut off stay in its arrays."""
    nodes = len(tree.column)
    ordered = rows.order[0].copy()
    work = _PruningWorkspace(
        ordered,
        np.empty_like(ordered),
        np.zeros((nodes, 2), np.int64),
        np.empty(nodes),
        np.empty(nodes + 1, np.int64),
        np.zeros_like(tree.shares),
        np.empty(nodes, np.int64),
    )
    _collapse(tree, work.errors)
    _prune(tree, rows, work)


def finished(tree: Branches) -> Branches:
    """Drop the unreachable nodes, and turn counts into probabilities.

    A node with no training rows takes its parent's probabilities.
    """
    old, parent = np.zeros((2, len(tree.column)), np.int64)
    first = np.zeros(len(old), np.int32)
    nodes = _renumber(tree, old, parent, first)
    old = old[:nodes]
    parent = parent[:nodes]
    counts = tree.shares[old]
    counts = np.where(counts.any(axis=1, keepdims=True), counts, counts[parent])
    column = tree.column[old]
    children = (tree.children[old] * (column >= 0)).astype(np.int32)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return Branches(column, tree.threshold[old], first[:nodes].copy(), children, shares)


@kernel
def _renumber(tree: Branches, old: np.ndarray, parent: np.ndarray, first: np.ndarray) -> int:
    """List the reachable nodes in breadth-first order, and return how many there are."""
    node, nodes = 0, 1
    while node < nodes:
        if tree.column[old[node]] >= 0:
            first[node] = nodes
            for child in range(tree.children[old[node]]):
                old[nodes] = tree.first[old[node]] + child
                parent[nodes] = node
                nodes += 1
        node += 1
    return nodes


@inline
def _size_and_errors(counts: np.ndarray) -> tuple[float, float]:
    """The number of rows in a leaf, and how many of them are not of its majority class."""
    n = majority = 0.0
    for count in counts:
        n = n + count
        majority = max(majority, count)
    return n, n - majority


@inline
def _pessimistic_errors(counts: np.ndarray) -> float:
    """The upper confidence bound on the errors of a leaf with these class counts."""
    n, errors = _size_and_errors(counts)
    if n == 0 or errors + 0.5 >= n:
        return n
    if errors == 0:
        return n * (1 - CONFIDENCE ** (1 / n))
    rate, z2 = (errors + 0.5) / n, _Z * _Z
    spread = _Z * np.sqrt(rate / n - rate * rate / n + z2 / (4 * n * n))
    return n * (rate + z2 / (2 * n) + spread) / (1 + z2 / n)


@kernel
def _collapse(tree: Branches, errors: np.ndarray) -> None:
    """Make a leaf of each subtree that gets no more training rows right than a leaf would."""
    for node in range(len(errors) - 1, -1, -1):
        errors[node] = _size_and_errors(tree.shares[node])[1]
        if tree.column[node] >= 0:
            below = 0.0
            for child in range(tree.children[node]):
                below += errors[tree.first[node] + child]
            if below >= errors[node]:
                tree.column[node] = -1
            errors[node] = below


@inline
def _enter(tree: Branches, rows: Rows, node: int, work: _PruningWorkspace) -> None:
    """Count a node's rows again, and hand them to its children."""
    start = work.ranges[node, 0]
    stop = work.ranges[node, 1]
    counts = tree.shares[node]
    for c in range(len(counts)):
        counts[c] = 0
    for row in work.rows[start:stop]:
        counts[rows.y[row]] += 1
    if tree.column[node] < 0:
        return
    values = rows.columns[tree.column[node]]
    ranges = work.ranges[tree.first[node] : tree.first[node] + tree.children[node]]
    for child in range(len(ranges)):
        ranges[child, 1] = 0
    for row in work.rows[start:stop]:
        ranges[branch(tree, node, values[row]), 1] += 1
    at = start
    for child in range(len(ranges)):
        size = ranges[child, 1]
        ranges[child, 0] = ranges[child, 1] = at
        at += size
    for row in work.rows[start:stop]:
        child = branch(tree, node, values[row])
        work.spare[ranges[child, 1]] = row
        ranges[child, 1] += 1
    for i in range(start, stop):
        work.rows[i] = work.spare[i]


@inline
def _errors_if_raised(
    tree: Branches, rows: Rows, node: int, child: int, work: _PruningWorkspace
) -> float:
    """The pessimistic errors of the child's subtree if it got all of the node's rows."""
    leaves = 0
    for row in work.rows[work.ranges[node, 0] : work.ranges[node, 1]]:
        leaf = descend(tree, rows.columns, row, child)
        if _size_and_errors(work.counts[leaf])[0] == 0:
            work.reached[leaves] = leaf
            leaves += 1
        work.counts[leaf, rows.y[row]] += 1
    total = 0.0
    for leaf in work.reached[:leaves]:
        total += _pessimistic_errors(work.counts[leaf])
        for c in range(work.counts.shape[1]):
            work.counts[leaf, c] = 0
    return total


@inline
def _decide(tree: Branches, rows: Rows, node: int, work: _PruningWorkspace) -> bool:
    """Keep a node, make it a leaf, or raise its largest branch. Returns whether it raised one."""
    kept, largest, largest_rows = 0.0, 0, 0
    for child in range(tree.first[node], tree.first[node] + tree.children[node]):
        kept += work.errors[child]
        if work.ranges[child, 1] - work.ranges[child, 0] >= largest_rows:
            largest = child
            largest_rows = work.ranges[child, 1] - work.ranges[child, 0]
    as_leaf = _pessimistic_errors(tree.shares[node])
    raised = _errors_if_raised(tree, rows, node, largest, work)
    work.errors[node] = kept
    if as_leaf <= min(kept, raised) + 0.1:
        tree.column[node] = -1
        work.errors[node] = as_leaf
    elif raised <= kept + 0.1:
        tree.column[node], tree.threshold[node] = tree.column[largest], tree.threshold[largest]
        tree.first[node], tree.children[node] = tree.first[largest], tree.children[largest]
        return True
    return False


@kernel
def _prune(tree: Branches, rows: Rows, work: _PruningWorkspace) -> None:
    """Decide each node after its children. A node whose branch was raised is pruned again."""
    stack = work.stack
    top = 1
    stack[0] = 0
    work.ranges[0, 1] = len(work.rows)
    while top:
        top -= 1
        node = stack[top]
        if node < 0:
            if _decide(tree, rows, ~node, work):
                stack[top] = ~node
                top += 1
            continue
        _enter(tree, rows, node, work)
        work.errors[node] = _pessimistic_errors(tree.shares[node])
        if tree.column[node] >= 0:
            stack[top] = ~node
            for child in range(tree.children[node]):
                stack[top + 1 + child] = tree.first[node] + child
            top += 1 + tree.children[node]
