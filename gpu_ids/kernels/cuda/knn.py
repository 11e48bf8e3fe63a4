"""Exact k nearest neighbours, tiled, with the top k fused in. No distance matrix is ever stored.

As on the CPU, float32 distances only nominate. The few rows that could be among the k nearest are
measured again in float64, and ranked by the same rule, so both find the same neighbours.
"""

import numpy as np
from numba import cuda, float32, float64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.arithmetic import comes_before
from gpu_ids.kernels.cuda.launch import Streamed, thread_each

ROWS = 16  # training rows in a tile; a thread keeps their distances to two queries in registers
COLUMNS = 128  # columns of those rows in shared memory


@cuda.jit(device=True)
def _insert(distance: float, row: int, distances: Array, neighbours: Array, q: int) -> None:
    place = len(distances)
    while place > 0 and comes_before(
        distance, row, distances[place - 1, q], neighbours[place - 1, q]
    ):
        if place < len(distances):
            distances[place, q], neighbours[place, q] = (
                distances[place - 1, q],
                neighbours[place - 1, q],
            )
        place -= 1
    if place < len(distances):
        distances[place, q], neighbours[place, q] = distance, row


@cuda.jit(device=True)
def settle(
    train: Array,
    first_row: int,
    first: int,
    nominated: int,
    queries: Array,
    q: int,
    distances: Array,
    neighbours: Array,
) -> float:
    """Enter the rows of a tile whose bits are set. Returns the float32 distance still in reach."""
    for r in range(min(ROWS, train.shape[1] - first)):
        if nominated >> r & 1:
            distance = float64(0)
            for j in range(len(train)):
                gap = float64(train[j, first + r]) - float64(queries[j, q])
                distance += gap * gap
            _insert(distance, first_row + first + r, distances, neighbours, q)
    farthest = distances[len(distances) - 1, q]
    if farthest == 0:  # rows come in ascending order, so later copies would lose the tie
        return float32(-1)
    return float32(farthest * (1 + (len(train) + 16) * 2.0**-23) + 1e-36)


@cuda.jit
def search(
    train: Array, first_row: int, queries: Array, distances: Array, neighbours: Array
) -> None:
    """Update (segments, k, m) lists. The grid is pairs of queries × segments of the (d, n) rows."""
    tile = cuda.shared.array((COLUMNS, ROWS), float32)
    sums = cuda.local.array((2, ROWS), float32)
    (d, n), m, segment = train.shape, queries.shape[1], cuda.blockIdx.y
    a = cuda.blockIdx.x * 2 * cuda.blockDim.x + cuda.threadIdx.x
    b = a + cuda.blockDim.x
    reach_a = float32(np.inf) if a < m else float32(-1)
    reach_b = float32(np.inf) if b < m else float32(-1)
    for first in range(segment * ROWS, n, cuda.gridDim.y * ROWS):
        for r in range(ROWS):
            sums[0, r] = sums[1, r] = 0
        for start in range(0, d, COLUMNS):
            width = min(COLUMNS, d - start)
            cuda.syncthreads()
            for at in range(cuda.threadIdx.x, width * ROWS, cuda.blockDim.x):
                tile[at // ROWS, at % ROWS] = train[
                    start + at // ROWS, min(first + at % ROWS, n - 1)
                ]
            cuda.syncthreads()
            for j in range(width):
                value_a, value_b = (
                    queries[start + j, min(a, m - 1)],
                    queries[start + j, min(b, m - 1)],
                )
                for r in range(ROWS):
                    gap_a, gap_b = value_a - tile[j, r], value_b - tile[j, r]
                    sums[0, r] += gap_a * gap_a
                    sums[1, r] += gap_b * gap_b
        near_a = near_b = 0
        for r in range(ROWS):
            near_a |= (1 if sums[0, r] <= reach_a else 0) << r
            near_b |= (1 if sums[1, r] <= reach_b else 0) << r
        if near_a:
            reach_a = settle(
                train, first_row, first, near_a, queries, a, distances[segment], neighbours[segment]
            )
        if near_b:
            reach_b = settle(
                train, first_row, first, near_b, queries, b, distances[segment], neighbours[segment]
            )


@cuda.jit
def merge(distances: Array, neighbours: Array) -> None:
    """Join each query's lists into the first segment's."""
    segments, k, m = distances.shape
    for q in range(cuda.grid(1), m, cuda.gridsize(1)):
        for segment in range(1, segments):
            for i in range(k):
                _insert(
                    distances[segment, i, q],
                    neighbours[segment, i, q],
                    distances[0],
                    neighbours[0],
                    q,
                )


class NeighbourIndex:
    """(n, d) float32 rows, for ``k <= n`` neighbours."""

    def __init__(self, X: Array, k: int, device: Device) -> None:
        self._rows, self._n, self._k, self._device = Streamed(X, device), len(X), k, device

    def query(self, X: Array) -> np.ndarray:
        """(m, k) training rows, nearest first."""
        device, k = self._device, self._k
        # Few queries cannot fill a card, so the training rows are shared out too.
        blocks = -(-len(X) // (2 * device.threads))
        segments = max(1, min(device.most_blocks // blocks, 2048 // blocks, 32, self._n // (4 * k)))
        found = []
        for _, queries in Streamed(X, device, extra_bytes=16 * k * segments):
            m = queries.shape[1]
            distances = device.xp.full((segments, k, m), np.inf, np.float64)
            neighbours = device.xp.full((segments, k, m), self._n, np.int64)
            shape = (-(-m // (2 * device.threads)), segments), device.threads
            for first_row, train in self._rows:
                search[shape](train, first_row, queries, distances, neighbours)
            merge[thread_each(m, device)](distances, neighbours)
            found.append(device.to_host(neighbours[0]).T)
        return np.concatenate(found)
