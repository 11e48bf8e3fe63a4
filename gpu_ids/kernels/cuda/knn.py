"""Exact k nearest neighbours.

As on the CPU, float32 distances only nominate. Once the search has ended, the few rows still in
reach are measured in float64 and ranked by the same rule, so both find the same neighbours.
"""

from collections.abc import Iterator

import numpy as np
from numba import cuda, float32, float64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.arithmetic import comes_before
from gpu_ids.kernels.cuda.distinct import distinct_rows
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.launch import columns_of, thread_each, warp_each
from gpu_ids.kernels.cuda.search import QUERIES, bits_of, search
from gpu_ids.kernels.cuda.sizes import WARP
from gpu_ids.kernels.cuda.tiles import COPIES, FIRST, TILE, Tiles, build_tiles, filled_up, leaves_of
from gpu_ids.kernels.cuda.warp import (
    NONE,
    all_warps,
    first_lane,
    from_lane,
    lanes_where,
    own_lane,
    own_warp,
)

SPARE = 11
"""Places in a list of nominees beyond the k, for rows that float32 cannot rank."""
FULL_CARD = 4096
"""Warps. Fewer packets than this share out the training rows too, in up to 32 segments."""
INFINITY = int(np.float32(np.inf).view(np.int32))


@inline
def _exact_distance(rows: Array, row: int, query: Array) -> float:
    distance = float64(0)
    for j in range(len(query)):
        gap = float64(rows[j, row]) - float64(query[j])
        distance = cuda.fma(gap, gap, distance)
    return distance


@inline
def _enter(distance: float, copies: Array, members: Array, distances: Array, found: Array) -> None:
    """Enter a distinct row's copies among a query's nearest, for as long as they rank."""
    k = len(found)
    for member in range(copies[FIRST], copies[FIRST] + copies[COPIES]):
        row, place = members[member], k
        while place > 0 and comes_before(distance, row, distances[place - 1], found[place - 1]):
            if place < k:
                distances[place], found[place] = distances[place - 1], found[place - 1]
            place -= 1
        if place == k:
            return
        distances[place], found[place] = distance, row


@inline
def _is_crowded(nominees: Array, reach: int) -> bool:
    """Whether a segment's list is full of rows in reach, and so may have lost some."""
    crowded = False
    for segment in range(len(nominees)):
        crowded |= nominees[segment, nominees.shape[1] - 1] >> 32 <= reach
    return crowded


@kernel
def rank_exactly(
    rows: Array,
    copies: Array,
    members: Array,
    queries: Array,
    reaches: Array,
    nominees: Array,
    distances: Array,
    found: Array,
) -> None:
    """A thread to a query ranks its nominees."""
    for q in range(cuda.grid(1), len(found), cuda.gridsize(1)):
        if _is_crowded(nominees[:, q], reaches[q]):
            continue
        for segment in range(len(nominees)):
            for place in range(nominees.shape[2]):
                if nominees[segment, q, place] >> 32 > reaches[q]:
                    break
                row = nominees[segment, q, place] & 0xFFFFFFFF
                distance = _exact_distance(rows, row, queries[:, q])
                _enter(distance, copies[row], members, distances[q], found[q])


@inline
def _is_in_reach(low: Array, high: Array, query: Array, reach: int) -> bool:
    """Of a box; a row is a box whose sides meet."""
    distance = float32(0)
    for j in range(len(query)):
        gap = query[j] - min(max(query[j], low[j]), high[j])
        distance = cuda.fma(gap, gap, distance)
    return bits_of(distance) <= reach


@kernel
def rank_crowded(
    tile_boxes: Array,
    rows: Array,
    copies: Array,
    members: Array,
    queries: Array,
    reaches: Array,
    nominees: Array,
    distances: Array,
    found: Array,
) -> None:
    """A warp to a query with more ties than its lists could hold ranks every row in its reach."""
    lane, count = own_lane(), tile_boxes.shape[2]
    for q in range(own_warp(), len(found), all_warps()):
        query, reach = queries[:, q], reaches[q]
        for first_tile in range(0, count if _is_crowded(nominees[:, q], reach) else 0, WARP):
            box = tile_boxes[:, :, min(first_tile + lane, count - 1)]
            tiles = lanes_where(
                first_tile + lane < count and _is_in_reach(box[0], box[1], query, reach)
            )
            while tiles:
                start, tiles = (first_tile + first_lane(tiles)) * TILE, tiles & (tiles - 1)
                for first in range(start, start + TILE, WARP):
                    candidate = rows[:, first + lane]
                    is_near = first + lane < len(copies) and _is_in_reach(
                        candidate, candidate, query, reach
                    )
                    exact = _exact_distance(rows, first + lane, query) if is_near else 0.0
                    near = lanes_where(is_near)
                    while near:
                        source, near = first_lane(near), near & (near - 1)
                        distance = from_lane(exact, source)
                        if lane == 0:
                            _enter(
                                distance, copies[first + source], members, distances[q], found[q]
                            )


class CudaNeighbourIndex:
    """(n, d) float32 rows, for ``k <= n`` neighbours. Rows that do not fit on the card are indexed
    in parts, which wait on the host."""

    def __init__(self, X: Array, k: int, device: Device) -> None:
        self._k, self._device, self._parts = k, device, []
        parts = device.parts(len(X), 4 * X.shape[1] + 32)
        for part in parts:
            tiles, planes = build_tiles(columns_of(X[part], device), part.start, device)
            self._parts.append((Tiles(*map(device.to_host, tiles)) if parts[1:] else tiles, planes))

    def query(self, X: Array) -> np.ndarray:
        """(m, k) training rows, nearest first."""
        to_host = self._device.to_host
        return np.concatenate([to_host(found[places]) for found, _, places in self._answers(X)])

    def distances(self, X: Array) -> np.ndarray:
        """(m, k) Euclidean distances to those rows."""
        squares = [self._device.to_host(found[places]) for _, found, places in self._answers(X)]
        return np.sqrt(np.concatenate(squares))

    def votes(self, X: Array, labels: Array, classes: int) -> np.ndarray:
        """(m, classes) how many neighbours have each class. ``labels`` are on the card."""
        xp, counted = self._device.xp, []
        for found, _, places in self._answers(X, self._k * classes):
            votes = (labels[found][:, :, None] == xp.arange(classes)).sum(axis=1, dtype=np.int32)
            counted.append(self._device.to_host(votes[places]))
        return np.concatenate(counted)

    def _answers(self, X: Array, more_bytes: int = 0) -> Iterator[tuple[Array, ...]]:
        """Part by part: the distinct queries' neighbours and their squared distances, and each
        query's place among those."""
        device, xp = self._device, self._device.xp
        for part in device.parts(len(X), 8 * X.shape[1] + 32 * (self._k + SPARE) + more_bytes):
            columns = columns_of(X[part], device)
            first, group, _ = distinct_rows(columns, device)
            # Queries that share a leaf are close, and so can skip the same boxes.
            leaves = leaves_of(columns, first, self._parts[0][1], device)
            order, places = xp.argsort(leaves, kind="stable"), xp.empty_like(first)
            places[order] = xp.arange(len(order))
            queries = xp.take(columns, filled_up(first[order], QUERIES, device), axis=1)
            yield *self._search(queries, len(order)), places[group]

    def _search(self, queries: Array, count: int) -> tuple[Array, Array]:
        device, xp, k, padded = self._device, self._device.xp, self._k, queries.shape[1]
        reaches = xp.full(padded, INFINITY, np.int32)
        distances, found = xp.full((count, k), np.inf), xp.full((count, k), NONE, np.int64)
        for waiting, planes in self._parts:
            tiles, packets = Tiles(*map(device.to_device, waiting)), padded // QUERIES
            homes = tiles.leaf_starts[leaves_of(queries, xp.arange(padded), planes, device)]
            room = device.memory // (32 * padded * (k + SPARE))
            segments = max(1, min(FULL_CARD // packets, 32, tiles.group_boxes.shape[2], room))
            nominees = xp.full((segments, padded, k + SPARE), NONE, np.int64)
            search[(packets, segments), WARP](*tiles[:4], queries, homes, k, reaches, nominees)
            index, lists = (tiles.rows, tiles.copies, tiles.members), (reaches, nominees)
            rank_exactly[thread_each(count, device)](*index, queries, *lists, distances, found)
            rank_crowded[warp_each(count, device)](
                tiles.tile_boxes, *index, queries, *lists, distances, found
            )
        return found, distances
