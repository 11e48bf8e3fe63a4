"""Exact k nearest neighbours on the CPU, by a tree search or a full scan.

Float32 distances only shortlist candidates, with an allowance for their rounding. Each candidate is
then measured in float64 on the original rows, and ties go to the earlier row. So the tree search
and the full scan give the same answer, and the choice between them affects only speed.
"""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu import boxtree
from gpu_ids.kernels.cpu.arithmetic import comes_before
from gpu_ids.kernels.cpu.boxtree import BLOCK, MAX_DEPTH, BoxTree
from gpu_ids.kernels.cpu.distinct import distinct_rows, take_rows
from gpu_ids.kernels.cpu.jit import inline, kernel, vectorised_sum
from gpu_ids.kernels.cpu.panels import fold_tile, pack, tile
from gpu_ids.kernels.cpu.simd import (
    LANES,
    Lanes,
    add_product,
    add_squared_diff,
    at_most,
    lane_sum,
    load,
    lowest_bit,
    splat,
    where_less,
)
from gpu_ids.threads import ANY_NUMBER, in_parallel, spans, thread_count

_LEAF_ROWS = 96
_PROBES = 32  # queries that try the tree, to see whether it prunes
_SCAN_ABOVE = 0.3  # share of the values read at which a scan, which reuses them, is quicker
_SCAN_ABOVE_UNCACHED = 0.09  # the same, where the tree must read them from main memory
_CACHED_VALUES = 1 << 23
_SCAN_ROWS = 256  # queries that share one pass over the training rows


class _Queries(NamedTuple):
    """A batch of queries, as given and in float32, with the nearest rows found so far."""

    exact: np.ndarray
    rounded: np.ndarray
    slack: np.ndarray
    """How far rounding to float32 may have moved a query and its neighbours apart."""
    cutoff: np.ndarray
    """A row whose float32 squared distance is above this cannot be among the k nearest."""
    distances: np.ndarray
    neighbours: np.ndarray


class NeighbourIndex:
    """An index over (n, d) float32 or float64 rows, for ``k <= n`` neighbours."""

    def __init__(self, X: np.ndarray, k: int) -> None:
        self._exact = np.ascontiguousarray(X)
        self._k = k
        self._rounded = self._exact.astype(np.float32, copy=False)
        # Ties go to the lower row, so only the first k copies of a row can ever be neighbours.
        rows = np.flatnonzero(distinct_rows(self._exact).copy < k)
        self._tree = boxtree.build(self._rounded, rows, _LEAF_ROWS)

    def query(self, X: np.ndarray) -> np.ndarray:
        """The (m, k) numbers of each query's nearest training rows, nearest first."""
        return self._answers(X, "neighbours")

    def distances(self, X: np.ndarray) -> np.ndarray:
        """The (m, k) Euclidean distances to each query's nearest training rows."""
        return np.sqrt(self._answers(X, "distances"))

    def _answers(self, X: np.ndarray, wanted: str) -> np.ndarray:
        """Search for each distinct query once, and return the ``wanted`` field for all queries."""
        X = np.ascontiguousarray(X)
        first, group, _ = distinct_rows(X)
        # Close queries visit the same leaves, which are then still in the cache.
        order = boxtree.spatial_order(X.astype(np.float32, copy=False), first, _LEAF_ROWS)[0]
        exact = take_rows(X, order)
        probes = np.ascontiguousarray(exact[:: max(1, len(exact) // _PROBES)])
        values = len(self._tree.order) * X.shape[1]
        most_read = values * (_SCAN_ABOVE if values <= _CACHED_VALUES else _SCAN_ABOVE_UNCACHED)
        if len(exact) > 4 * _PROBES and self._search(probes)[1] > most_read * len(probes):
            found = self._scan(exact)
        else:
            parts = spans(len(exact), 128, 8 * thread_count())
            found = in_parallel(lambda part: self._search(exact[part])[0], parts)
        position = np.empty(len(first), np.int64)
        position[group[order]] = np.arange(len(first))
        return np.concatenate([getattr(part, wanted) for part in found])[position[group]]

    def _start(self, exact: np.ndarray, width: int) -> _Queries:
        m, d = exact.shape
        rounded = np.zeros((m, width), np.float32)
        rounded[:, :d] = exact
        loses_precision = np.float64 in (exact.dtype, self._exact.dtype)
        slack = (
            np.linalg.norm(exact, axis=1).astype(float) * 2.0**-22
            if loses_precision
            else np.zeros(m)
        )
        distances = np.full((m, self._k), np.inf)
        neighbours = np.zeros((m, self._k), np.int64)
        return _Queries(
            exact, rounded, slack, np.full(m, np.inf, np.float32), distances, neighbours
        )

    def _search(self, exact: np.ndarray) -> tuple[_Queries, int]:
        queries = self._start(exact, self._tree.boxes.shape[2])
        nodes, bounds = np.empty(MAX_DEPTH + 1, np.int64), np.empty(MAX_DEPTH + 1, np.float32)
        return queries, _search(self._exact, self._tree, queries, nodes, bounds)

    def _scan(self, exact: np.ndarray) -> list[_Queries]:
        rows = np.sort(self._tree.order)
        panels = pack(take_rows(self._rounded, rows))
        minus_norms = -_half_norms(panels)

        def scan(part: slice) -> _Queries:
            queries = self._start(exact[part], exact.shape[1])
            _scan(self._exact, rows, panels, minus_norms, queries, _half_norms(queries.rounded))
            return queries

        return in_parallel(scan, spans(len(exact), _SCAN_ROWS // 2, ANY_NUMBER))


def _half_norms(points: np.ndarray) -> np.ndarray:
    """|x|² / 2 along the second axis, lowered by the worst error of a float32 dot product."""
    squares = np.einsum("ij...,ij...->i...", points, points, dtype=np.float64)
    return (squares / 2 * (1 - (points.shape[1] + 8) * 2.0**-22)).astype(np.float32)


@vectorised_sum
def _exact_distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        gap = np.float64(a[j]) - np.float64(b[j])
        total += gap * gap
    return total


@inline
def _insert_candidates(
    X: np.ndarray, rows: np.ndarray, lanes: int, queries: _Queries, q: int
) -> None:
    """Measure the rows whose bit is set in ``lanes``, and keep query q's k nearest."""
    distances, neighbours = queries.distances[q], queries.neighbours[q]
    lanes &= (1 << min(len(rows), BLOCK)) - 1
    while lanes:
        row = np.int64(rows[lowest_bit(lanes)])
        lanes &= lanes - 1
        distance = _exact_distance(X[row], queries.exact[q])
        place = len(distances)
        while place and comes_before(distance, row, distances[place - 1], neighbours[place - 1]):
            if place < len(distances):
                distances[place] = distances[place - 1]
                neighbours[place] = neighbours[place - 1]
            place -= 1
        if place < len(distances):
            distances[place], neighbours[place] = distance, row
    radius = np.sqrt(distances[-1]) + queries.slack[q]
    queries.cutoff[q] = radius * radius * (1 + (X.shape[1] + 16) * 2.0**-23) + 1e-36


@inline
def _to_box(query: np.ndarray, box: np.ndarray) -> float:
    """The squared distance from a query to the nearest point of a bounding box."""
    total = splat(0.0)
    for j in range(0, len(query), LANES):
        point, low, high = load(query, j), load(box, j), load(box, len(query) + j)
        raised = where_less(point, low, low, point)
        total = add_squared_diff(total, point, where_less(high, raised, high, raised))
    return lane_sum(total)


@inline
def _to_constant_columns(query: np.ndarray, box: np.ndarray) -> Lanes:
    """A query's squared distance over the columns that are constant in a leaf."""
    total = splat(0.0)
    for j in range(0, len(query), LANES):
        point, low, high = load(query, j), load(box, j), load(box, len(query) + j)
        total = add_squared_diff(total, point, where_less(low, high, point, low))
    return splat(lane_sum(total))


@inline
def _search_leaf(X: np.ndarray, tree: BoxTree, leaf: int, queries: _Queries, q: int) -> int:
    """Try all the rows of one leaf for query q, and return the number of values read."""
    query = queries.rounded[q]
    at = tree.offsets[leaf]
    shared = _to_constant_columns(query, tree.boxes[leaf])
    rows = tree.order[tree.starts[leaf] : tree.starts[leaf + 1]]
    for first in range(0, len(rows), BLOCK):
        lower = upper = shared
        for j in range(tree.widths[leaf]):
            value = splat(query[tree.varying[leaf, j]])
            lower = add_squared_diff(lower, value, load(tree.values, at))
            upper = add_squared_diff(upper, value, load(tree.values, at + LANES))
            at += BLOCK
        cutoff = splat(queries.cutoff[q])
        lanes = at_most(lower, cutoff) | at_most(upper, cutoff) << LANES
        if lanes:
            _insert_candidates(X, rows[first:], lanes, queries, q)
    return at - tree.offsets[leaf]


@kernel
def _search(
    X: np.ndarray, tree: BoxTree, queries: _Queries, nodes: np.ndarray, bounds: np.ndarray
) -> int:
    """Walk the tree for each query, nearer child first. Returns the number of values read."""
    leaves = len(tree.widths)
    read = 0
    for q in range(len(queries.exact)):
        nodes[0] = tree.root
        bounds[0] = 0
        top = 1
        while top:
            top -= 1
            node = nodes[top]
            if bounds[top] > queries.cutoff[q]:
                continue
            if node < leaves:
                read += _search_leaf(X, tree, node, queries, q)
                continue
            left, right = tree.children[node - leaves, 0], tree.children[node - leaves, 1]
            to_left = _to_box(queries.rounded[q], tree.boxes[left])
            to_right = _to_box(queries.rounded[q], tree.boxes[right])
            left_first = int(to_left <= to_right)
            nodes[top + left_first], bounds[top + left_first] = left, to_left
            nodes[top + 1 - left_first], bounds[top + 1 - left_first] = right, to_right
            top += 2
            read += 6 * tree.boxes.shape[2]
    return read


@kernel
def _scan(
    X: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    minus_norms: np.ndarray,
    queries: _Queries,
    query_norms: np.ndarray,
) -> None:
    """Compare every query with every training row, four queries by sixteen rows at a time."""
    m = len(queries.exact)
    cutoff = queries.cutoff
    for p in range(len(panels)):
        for first in range(0, m, 4):
            # Dot products take half the work of differences, and bound a distance from below.
            closeness = fold_tile(
                add_product, load(minus_norms[p], 0), queries.rounded, first, panels[p]
            )
            near = 0
            for i in range(4):
                q = min(first + i, m - 1)
                near |= at_most(splat(query_norms[q] - np.float32(0.5) * cutoff[q]), closeness[i])
            if near:
                distances = tile(queries.rounded, first, panels[p])
                for q in range(first, min(first + 4, m)):
                    lanes = at_most(distances[q - first], splat(cutoff[q]))
                    if lanes:
                        _insert_candidates(X, rows[p * LANES :], lanes, queries, q)
