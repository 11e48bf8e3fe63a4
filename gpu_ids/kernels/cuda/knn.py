"""Exact k nearest neighbours on the GPU.

As on the CPU, float32 distances only shortlist candidates (see ``search``). The few rows that end
within a query's cutoff are then measured in float64 and ranked by the CPU's rule, so both devices
find the same neighbours.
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
from gpu_ids.kernels.cuda.tiles import (
    COPIES,
    FIRST,
    TILE,
    Tiles,
    build_tiles,
    leaves_of,
    pad_last_axis,
)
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
"""The places in a shortlist beyond k, for rows that are too close for float32 to rank."""
FULL_CARD = 4096
"""The warps needed to fill a GPU. With fewer packets of queries, the training rows are also divided
among warps, in up to 32 *segments*."""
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
    """Insert a distinct row's copies into a query's k nearest, until one no longer ranks."""
    k = len(found)
    for member in range(copies[FIRST], copies[FIRST] + copies[COPIES]):
        row = members[member]
        place = k
        while place > 0 and comes_before(distance, row, distances[place - 1], found[place - 1]):
            if place < k:
                distances[place] = distances[place - 1]
                found[place] = found[place - 1]
            place -= 1
        if place == k:
            return
        distances[place], found[place] = distance, row


@inline
def _is_crowded(shortlists: Array, cutoff: int) -> bool:
    """Whether a shortlist is full of rows within the cutoff, and so may have lost some."""
    crowded = False
    for segment in range(len(shortlists)):
        crowded |= shortlists[segment, shortlists.shape[1] - 1] >> 32 <= cutoff
    return crowded


@kernel
def rank_exactly(
    rows: Array,
    copies: Array,
    members: Array,
    queries: Array,
    cutoffs: Array,
    shortlists: Array,
    distances: Array,
    found: Array,
) -> None:
    """Rank each query's shortlist in float64, with one thread for each query."""
    for q in range(cuda.grid(1), len(found), cuda.gridsize(1)):
        if _is_crowded(shortlists[:, q], cutoffs[q]):
            continue
        for segment in range(len(shortlists)):
            for place in range(shortlists.shape[2]):
                if shortlists[segment, q, place] >> 32 > cutoffs[q]:
                    break
                row = shortlists[segment, q, place] & 0xFFFFFFFF
                distance = _exact_distance(rows, row, queries[:, q])
                _enter(distance, copies[row], members, distances[q], found[q])


@inline
def _is_within_cutoff(low: Array, high: Array, query: Array, cutoff: int) -> bool:
    """Whether a box is within the cutoff of a query. A single row is a box with low = high."""
    distance = float32(0)
    for j in range(len(query)):
        gap = query[j] - min(max(query[j], low[j]), high[j])
        distance = cuda.fma(gap, gap, distance)
    return bits_of(distance) <= cutoff


@kernel
def rank_crowded(
    tile_boxes: Array,
    rows: Array,
    copies: Array,
    members: Array,
    queries: Array,
    cutoffs: Array,
    shortlists: Array,
    distances: Array,
    found: Array,
) -> None:
    """Rank all rows within the cutoff of each query whose shortlist overflowed, a warp each."""
    lane = own_lane()
    count = tile_boxes.shape[2]
    for q in range(own_warp(), len(found), all_warps()):
        query = queries[:, q]
        cutoff = cutoffs[q]
        if not _is_crowded(shortlists[:, q], cutoff):
            continue
        for first_tile in range(0, count, WARP):
            box = tile_boxes[:, :, min(first_tile + lane, count - 1)]
            tiles = lanes_where(
                first_tile + lane < count and _is_within_cutoff(box[0], box[1], query, cutoff)
            )
            while tiles:
                start, tiles = (first_tile + first_lane(tiles)) * TILE, tiles & (tiles - 1)
                for first in range(start, start + TILE, WARP):
                    candidate = rows[:, first + lane]
                    is_near = first + lane < len(copies) and _is_within_cutoff(
                        candidate, candidate, query, cutoff
                    )
                    exact = _exact_distance(rows, first + lane, query) if is_near else 0.0
                    near = lanes_where(is_near)
                    while near:
                        source = first_lane(near)
                        near = near & (near - 1)
                        distance = from_lane(exact, source)
                        if lane == 0:
                            _enter(
                                distance, copies[first + source], members, distances[q], found[q]
                            )


class CudaNeighbourIndex:
    """An index over (n, d) float32 rows, for ``k <= n`` neighbours.

    Rows that do not fit on the GPU are indexed in parts, which wait on the host.
    """

    def __init__(self, X: Array, k: int, device: Device) -> None:
        self._k = k
        self._device = device
        self._parts = []
        parts = device.parts(len(X), 4 * X.shape[1] + 32)
        for part in parts:
            tiles, planes = build_tiles(columns_of(X[part], device), part.start, device)
            if len(parts) > 1:
                tiles = Tiles(*map(device.to_host, tiles))
            self._parts.append((tiles, planes))

    def query(self, X: Array) -> np.ndarray:
        """The (m, k) numbers of each query's nearest training rows, nearest first."""
        to_host = self._device.to_host
        return np.concatenate([to_host(found[places]) for found, _, places in self._answers(X)])

    def distances(self, X: Array) -> np.ndarray:
        """The (m, k) Euclidean distances to each query's nearest training rows."""
        squares = [self._device.to_host(found[places]) for _, found, places in self._answers(X)]
        return np.sqrt(np.concatenate(squares))

    def votes(self, X: Array, labels: Array, classes: int) -> np.ndarray:
        """The (m, classes) number of each query's neighbours in each class.

        ``labels`` is on the GPU.
        """
        xp = self._device.xp
        counted = []
        for found, _, places in self._answers(X, self._k * classes):
            votes = (labels[found][:, :, None] == xp.arange(classes)).sum(axis=1, dtype=np.int32)
            counted.append(self._device.to_host(votes[places]))
        return np.concatenate(counted)

    def _answers(self, X: Array, more_bytes: int = 0) -> Iterator[tuple[Array, ...]]:
        """Search in parts that fit, and each distinct query only once.

        Each part yields the neighbours, their squared distances, and each query's row in those two.
        """
        device = self._device
        xp = self._device.xp
        for part in device.parts(len(X), 8 * X.shape[1] + 32 * (self._k + SPARE) + more_bytes):
            columns = columns_of(X[part], device)
            first, group, _ = distinct_rows(columns, device)
            # Queries that share a leaf are close, and so can skip the same boxes.
            leaves = leaves_of(columns, first, self._parts[0][1], device)
            order = xp.argsort(leaves, kind="stable")
            places = xp.empty_like(first)
            places[order] = xp.arange(len(order))
            queries = xp.take(columns, pad_last_axis(first[order], QUERIES, device), axis=1)
            found, distances = self._search(queries, len(order))
            yield found, distances, places[group]

    def _search(self, queries: Array, count: int) -> tuple[Array, Array]:
        device = self._device
        xp = self._device.xp
        k = self._k
        padded = queries.shape[1]
        cutoffs = xp.full(padded, INFINITY, np.int32)
        distances, found = xp.full((count, k), np.inf), xp.full((count, k), NONE, np.int64)
        for waiting, planes in self._parts:
            tiles = Tiles(*map(device.to_device, waiting))
            packets = padded // QUERIES
            homes = tiles.leaf_starts[leaves_of(queries, xp.arange(padded), planes, device)]
            room = device.memory // (32 * padded * (k + SPARE))
            segments = max(1, min(FULL_CARD // packets, 32, tiles.group_boxes.shape[2], room))
            shortlists = xp.full((segments, padded, k + SPARE), NONE, np.int64)
            search[(packets, segments), WARP](
                tiles.rows,
                tiles.tile_boxes,
                tiles.group_boxes,
                tiles.copies,
                queries,
                homes,
                k,
                cutoffs,
                shortlists,
            )
            arguments = (
                tiles.rows,
                tiles.copies,
                tiles.members,
                queries,
                cutoffs,
                shortlists,
                distances,
                found,
            )
            rank_exactly[thread_each(count, device)](*arguments)
            rank_crowded[warp_each(count, device)](tiles.tile_boxes, *arguments)
        return found, distances
