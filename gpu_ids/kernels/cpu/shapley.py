"""Exact SHAP values of a tree, in time that is linear in its nodes.

On the way to a leaf, let z be the share of the training rows that pass a feature's splits, and o
be 1 if the row does. The leaf's value v adds to feature j

    v (oⱼ − zⱼ) ∫₀¹ ∏ (zₖ + t (oₖ − zₖ)) dt,   over the other features k on the way.

The integrand is a polynomial, so Gauss's rule is exact. Its values at the rule's points are
multiplied on the way down and summed on the way up, for a block of rows at once.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.branches import Branches
from gpu_ids.kernels.cpu.jit import inline, kernel

ROWS = 64
"""The number of rows that are explained together, so that their arrays stay in the cache."""


class _ShapleyWorkspace(NamedTuple):
    """The quadrature rule, and the state along the current path from the root."""

    points: np.ndarray
    weights: np.ndarray
    down: np.ndarray
    """(depth, points, rows) the product on the way to the node at each depth."""
    up: np.ndarray
    """(depth, points, rows) that product times the leaf value, summed over the leaves visited."""
    passes: np.ndarray
    """(depth, rows) o for the feature of the split above that node."""
    path: np.ndarray
    """(depth, 3) the node, the children visited, and the depth at which its feature last came."""
    z: np.ndarray


def shap_values(tree: Branches, rows: np.ndarray, columns: np.ndarray, c: int) -> np.ndarray:
    """The (d, m) SHAP values of class ``c`` in a binary tree.

    ``rows`` counts the training rows that pass through each node, and ``columns`` holds the (d, m)
    rows to explain.
    """
    d = len(columns)
    depths = np.zeros(len(rows), np.int64)
    has_value = tree.shares[:, c] != 0
    max_depth, distinct = _measure_paths(tree, depths, np.zeros(len(rows), np.uint64), has_value)
    points, weights = np.polynomial.legendre.leggauss(max(1, (min(distinct, d) + 1) // 2))
    down, up = np.empty((2, max_depth + 2, len(points), ROWS))
    scratch = (
        np.empty((max_depth + 2, ROWS)),
        np.empty((max_depth + 2, 3), np.int64),
        np.empty(max_depth + 2),
    )
    work = _ShapleyWorkspace((points + 1) / 2, weights / 2, down, up, *scratch)
    found = np.zeros((math.ceil(columns.shape[1] / ROWS), d, ROWS))
    for block, first in zip(found, range(0, columns.shape[1], ROWS), strict=True):
        part = np.zeros((d, ROWS))
        part[:, : columns.shape[1] - first] = columns[:, first : first + ROWS]
        _explain(tree, rows, has_value, c, part, work, block)
    return np.hstack(list(found))[:, : columns.shape[1]]


@kernel
def _measure_paths(
    tree: Branches, depths: np.ndarray, seen: np.ndarray, has_value: np.ndarray
) -> tuple[int, int]:
    """Return the tree's depth, and a bound on the distinct features along one path.

    It also marks in ``has_value`` the nodes that have a non-zero leaf below them.
    """
    max_depth = distinct = 0
    for node in range(len(depths)):
        column = tree.column[node]
        count = 0
        bits = seen[node]
        while bits:
            count, bits = count + 1, bits & (bits - np.uint64(1))
        max_depth = max(max_depth, depths[node])
        # The last bit stands for all the later columns.
        distinct = max(distinct, depths[node] if seen[node] >> np.uint64(63) else count)
        children = 2 if column >= 0 else 0
        for child in range(tree.first[node], tree.first[node] + children):
            depths[child] = depths[node] + 1
            seen[child] = seen[node] | np.uint64(1) << np.uint64(min(column, 63))
    for node in range(len(depths) - 1, -1, -1):
        if tree.column[node] >= 0:
            has_value[node] = has_value[tree.first[node]] or has_value[tree.first[node] + 1]
    return max_depth, distinct


@inline
def _step_down(work: _ShapleyWorkspace, level: int) -> None:
    """Replace the feature's earlier factor, which is 1 at depth 0, by its new one."""
    earlier = work.path[level, 2]
    z, before = work.z[level], work.z[earlier]
    passes, passed = work.passes[level], work.passes[earlier]
    for q in range(len(work.points)):
        t = work.points[q]
        above = work.down[level - 1, q]
        here = work.down[level, q]
        sums = work.up[level, q]
        whole = before + t * (1 - before)
        # The factor for a row that still passes, that fails here first, or that failed earlier.
        still, newly, already = (z + t * (1 - z)) / whole, z * (1 - t) / whole, z / before
        for i in range(ROWS):
            if_failed = newly if passed[i] else already
            here[i] = above[i] * (still if passes[i] else if_failed)
            sums[i] = 0


@inline
def _step_up(work: _ShapleyWorkspace, level: int, values: np.ndarray) -> None:
    """Credit the feature with the leaves below, less what its earlier split will credit."""
    earlier = work.path[level, 2]
    z, before = work.z[level], work.z[earlier]
    passes, passed = work.passes[level], work.passes[earlier]
    for q in range(len(work.points)):
        t, sums, above = work.points[q], work.up[level, q], work.up[level - 1, q]
        was = (1 - before) / (before + t * (1 - before))
        still = work.weights[q] * ((1 - z) / (z + t * (1 - z)) - was)
        newly = work.weights[q] * (-1 / (1 - t) - was)
        for i in range(ROWS):
            values[i] += sums[i] * (still if passes[i] else newly * passed[i])
            above[i] += sums[i]


@kernel
def _explain(
    tree: Branches,
    rows: np.ndarray,
    has_value: np.ndarray,
    c: int,
    columns: np.ndarray,
    work: _ShapleyWorkspace,
    values: np.ndarray,
) -> None:
    """Add one block's SHAP values to ``values``, in a depth-first walk of the tree."""
    path = work.path
    level = 0
    path[0, 0], path[0, 1], work.z[0] = 0, 0, 1
    for i in range(ROWS):
        work.passes[0, i] = 1
        for q in range(len(work.points)):
            work.down[0, q, i], work.up[0, q, i] = 1, 0
    while True:
        node, next_child = path[level, 0], path[level, 1]
        column = tree.column[node]
        if column < 0 or next_child == 2:
            if not level:
                return
            if column < 0:
                for q in range(len(work.points)):
                    share = tree.shares[node, c]
                    sums = work.up[level, q]
                    here = work.down[level, q]
                    for i in range(ROWS):
                        sums[i] = share * here[i]
            _step_up(work, level, values[tree.column[path[level - 1, 0]]])
            level -= 1
            continue
        path[level, 1] = next_child + 1
        child = tree.first[node] + next_child
        if not has_value[child]:
            continue
        earlier = level
        while earlier and tree.column[path[earlier - 1, 0]] != column:
            earlier -= 1
        level += 1
        path[level, 0], path[level, 1], path[level, 2] = child, 0, earlier
        work.z[level] = work.z[earlier] * rows[child] / rows[node]
        passes = work.passes[level]
        passed = work.passes[earlier]
        cut = tree.threshold[node]
        x = columns[column]
        for i in range(ROWS):
            passes[i] = passed[i] * ((x[i] > cut) == next_child)
        _step_down(work, level)
