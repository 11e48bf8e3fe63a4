"""Find the distinct values of many columns at once, and group them into balanced bins."""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda, int64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.launch import block_each
from gpu_ids.kernels.cuda.sizes import COLUMN_THREADS
from gpu_ids.kernels.edges import CAPPING_ROUNDS, MASS_OF_ONE

BYTES_PER_VALUE = 64
"""The most memory that sorting and listing take, in bytes per value."""


class Values(NamedTuple):
    """Each column's distinct values in ascending order, one column after another.

    An *edge* is a position in this list at which an interval starts. A last edge ends the list.
    """

    values: Array
    rows_below: Array
    """(values + 1,) how many cells hold an earlier value of the list."""
    starts: Array
    """(columns + 1,) where each column begins."""

    def edges(self, is_edge: Array, device: Device) -> tuple[Array, np.ndarray, np.ndarray]:
        """Turn a mask of edges into intervals.

        Returns the edges and, on the host, the position of each column's first edge, and the (2,
        intervals) lowest and highest value in each interval.
        """
        xp = device.xp
        is_edge[self.starts] = True
        edges = xp.flatnonzero(is_edge)
        ends = self.values[xp.stack([edges[:-1], edges[1:] - 1])]
        return edges, device.to_host(xp.searchsorted(edges, self.starts)), device.to_host(ends)


def distinct_values(columns: Array, device: Device) -> Values:
    """Sort and deduplicate each column of a (d, n) matrix that has no NaN."""
    xp = device.xp
    d, n = columns.shape
    ordered = xp.sort(columns, axis=1)
    is_first = xp.ones(d * n + 1, bool)
    is_first[:-1].reshape(d, n)[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    rows_below = xp.flatnonzero(is_first)
    starts = xp.searchsorted(rows_below, xp.arange(0, d * n + 1, n))
    return Values(ordered.ravel()[rows_below[:-1]], rows_below, starts)


@inline
def place_among(ascending: Array, value: float) -> int:
    """Binary search for the first position not below ``value``, or else the last position."""
    low = 0
    high = len(ascending) - 1
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def _sums_around(thread_sum: int, of_threads: Array) -> tuple[int, int]:
    """A block-wide prefix sum: the sum over the earlier threads, and the sum over all."""
    cuda.syncthreads()
    of_threads[cuda.threadIdx.x] = thread_sum
    cuda.syncthreads()
    before = total = 0
    for thread in range(COLUMN_THREADS):
        before = total if thread == cuda.threadIdx.x else before
        total += of_threads[thread]
    return before, total


@kernel
def mark_even_edges(
    rows_below: Array, starts: Array, bins: int, masses: Array, is_edge: Array
) -> None:
    """Mark the same bins as ``edges.bin_ends``, with a block per column and a run per thread.

    A value whose mass has its middle at m, of a total T, lies in bin ((m + 1) × bins − 1) // T.
    """
    of_threads = cuda.shared.array(COLUMN_THREADS, int64)
    for column in range(cuda.blockIdx.x, len(starts) - 1, cuda.gridDim.x):
        start, stop = starts[column], starts[column + 1]
        run = (stop - start + COLUMN_THREADS - 1) // COLUMN_THREADS
        first = min(start + run * cuda.threadIdx.x, stop)
        last = min(first + run, stop)
        if stop - start <= bins:
            for at in range(first, last):
                is_edge[at] = True
            continue
        for at in range(first, last):
            masses[at] = int64(math.sqrt(float(rows_below[at + 1] - rows_below[at])) * MASS_OF_ONE)
        cap = before = total = 1 << 62
        for _ in range(CAPPING_ROUNDS + 1):
            cap = total // bins
            thread_sum = 0
            for at in range(first, last):
                thread_sum += min(masses[at], cap)
            before, total = _sums_around(thread_sum, of_threads)
        previous = -1
        if start < first < last:
            previous = ((before - min(masses[first - 1], cap) // 2 + 1) * bins - 1) // total
        for at in range(first, last):
            before += min(masses[at], cap)
            current = ((before - min(masses[at], cap) // 2 + 1) * bins - 1) // total
            is_edge[at] = current > previous
            previous = current


def even_edges(found: Values, bins: int, device: Device) -> Array:
    """A mask of the edges of at most that many bins in each column."""
    xp = device.xp
    count = len(found.values)
    masses, is_edge = xp.empty(count, np.int32), xp.empty(count + 1, bool)
    mark_even_edges[block_each(len(found.starts) - 1, device, COLUMN_THREADS)](
        found.rows_below, found.starts, bins, masses, is_edge
    )
    return is_edge
