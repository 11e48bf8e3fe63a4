"""Cut all columns into intervals together, and count each class in each interval."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numba import cuda, float64, int64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu.intervals import TIE, Intervals
from gpu_ids.kernels.cuda.arithmetic import entropy, passes_mdl_test
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.launch import block_each, columns_of, thread_each, thread_each_in_groups
from gpu_ids.kernels.cuda.sizes import COLUMN_THREADS, COLUMN_WARPS
from gpu_ids.kernels.cuda.values import (
    BYTES_PER_VALUE,
    Values,
    distinct_values,
    even_edges,
    place_among,
)
from gpu_ids.kernels.cuda.warp import NONE, block_min, count_one, own_lane
from gpu_ids.kernels.edges import bins_for

NARROW = 128
"""An interval with up to this many distinct values is cut by a single thread."""


@kernel
def count_classes(columns: Array, values: Array, starts: Array, y: Array, counts: Array) -> None:
    """Count each row in the flat (classes, values + 1) ``counts``, one place after its value's."""
    d, n = columns.shape
    lane = own_lane()
    for j in range(cuda.blockIdx.y, d, cuda.gridDim.y):
        column_values = values[starts[j] : starts[j + 1]]
        for first in range(cuda.grid(1) - lane, n, cuda.gridsize(1)):
            row = first + lane
            cell = -1
            if row < n:
                place = starts[j] + place_among(column_values, columns[j, row])
                cell = int64(y[row]) * (len(values) + 1) + place + 1
            count_one(counts, cell)


@inline
def _best_cut(
    below: Array, n_log_n: Array, low: int, high: int, skip: int, step: int
) -> tuple[int, float, float]:
    """Find the best among every ``step``-th cut of an interval.

    Returns the lowest cut with the least entropy (or NONE), that entropy, and the tie tolerance.
    """
    least, rows, present = entropy(below[:, low], below[:, high], n_log_n)
    best = NONE
    if present < 2:
        return best, least, TIE * rows
    for at in range(low + 1 + skip, high, step):
        split = entropy(below[:, low], below[:, at], n_log_n)[0]
        split += entropy(below[:, at], below[:, high], n_log_n)[0]
        if split < least - TIE * rows:
            best, least = at, split
    return best, least, TIE * rows


@inline
def _makes_cut(
    below: Array, n_log_n: Array, low: int, cut: int, high: int, ends: Array, is_edge: Array
) -> bool:
    """Make the cut if it passes the MDL test. The right part's end is then saved in ``ends``."""
    if cut != NONE and passes_mdl_test(
        entropy(below[:, low], below[:, high], n_log_n),
        entropy(below[:, low], below[:, cut], n_log_n),
        entropy(below[:, cut], below[:, high], n_log_n),
        high - low - 1,
    ):
        is_edge[cut], ends[cut] = True, high
        return True
    return False


@kernel
def mark_wide_cuts(
    below: Array,
    n_log_n: Array,
    starts: Array,
    nominal: Array,
    ends: Array,
    narrow_ends: Array,
    is_edge: Array,
) -> None:
    """Cut each column by MDL with one block, always working on its leftmost open interval.

    ``below`` holds each class's cumulative counts. Narrow intervals are left for
    ``mark_narrow_cuts``, in ``narrow_ends``.
    """
    entropies = cuda.shared.array(COLUMN_WARPS, float64)
    places = cuda.shared.array(COLUMN_WARPS, int64)
    interval = cuda.shared.array(2, int64)
    for column in range(cuda.blockIdx.x, len(nominal), cuda.gridDim.x):
        low, high, stop = starts[column], starts[column + 1], starts[column + 1]
        while low < stop and not nominal[column]:
            cut, least, tie = _best_cut(below, n_log_n, low, high, cuda.threadIdx.x, COLUMN_THREADS)
            is_tied = least <= block_min(least, entropies) + tie
            cut = block_min(cut if is_tied else NONE, places)
            if cuda.threadIdx.x == 0:
                if _makes_cut(below, n_log_n, low, cut, high, ends, is_edge):
                    high = cut
                else:
                    low = high
                    high = ends[high] if high < stop else stop
                while low < stop and high - low <= NARROW:
                    narrow_ends[low] = high
                    low = high
                    high = ends[high] if high < stop else stop
                interval[0], interval[1] = low, high
            cuda.syncthreads()
            low, high = interval[0], interval[1]


@kernel
def mark_narrow_cuts(
    below: Array, n_log_n: Array, ends: Array, narrow_ends: Array, is_edge: Array
) -> None:
    """Cut each narrow interval by MDL with one thread. Repetitive flows have thousands."""
    for start in range(cuda.grid(1), len(narrow_ends), cuda.gridsize(1)):
        low = start
        high = int64(narrow_ends[start])
        stop = int64(narrow_ends[start])
        while low < stop:
            cut = _best_cut(below, n_log_n, low, high, 0, 1)[0]
            if _makes_cut(below, n_log_n, low, cut, high, ends, is_edge):
                high = cut
            else:
                low = high
                high = ends[high] if high < stop else stop


def mdl_intervals(
    X: Array, nominal: np.ndarray, y: np.ndarray, classes: int, device: Device
) -> Intervals:
    """Fayyad and Irani's minimum description length intervals, the same as the CPU's."""
    xp = device.xp
    counts = xp.arange(len(y) + 1.0)
    n_log_n = counts * xp.log(xp.maximum(counts, 1))

    def mark(found: Values, below: Array, is_nominal: Array) -> Array:
        ends, narrow_ends = xp.zeros((2, below.shape[1]), np.int32)
        is_edge = xp.zeros(len(ends), bool)
        mark_wide_cuts[block_each(len(is_nominal), device, COLUMN_THREADS)](
            below, n_log_n, found.starts, is_nominal, ends, narrow_ends, is_edge
        )
        mark_narrow_cuts[thread_each(len(ends), device)](below, n_log_n, ends, narrow_ends, is_edge)
        return is_edge

    return _intervals(X, nominal, y, classes, mark, device)


def even_intervals(
    X: Array, nominal: np.ndarray, y: np.ndarray, classes: int, device: Device
) -> Intervals:
    """Intervals that are cut like the forest's bins, without using the class."""

    def mark(found: Values, below: Array, is_nominal: Array) -> Array:
        return even_edges(found, bins_for(len(y)), device)

    return _intervals(X, nominal, y, classes, mark, device)


def _intervals(
    X: Array,
    nominal: np.ndarray,
    y: np.ndarray,
    classes: int,
    mark_edges: Callable[[Values, Array, Array], Array],
    device: Device,
) -> Intervals:
    xp = device.xp
    labels = device.to_device(y.astype(np.int32))
    intervals = []
    for part in device.parts(len(nominal), len(y) * (BYTES_PER_VALUE + 8 * classes)):
        columns = columns_of(X[:, part], device).astype(np.float64, copy=False)
        found = distinct_values(columns, device)
        is_nominal = device.to_device(nominal[part])
        counts = xp.zeros(classes * (len(found.values) + 1), np.int64)
        count_classes[thread_each_in_groups(len(y), len(columns), device)](
            columns, found.values, found.starts, labels, counts
        )
        # Only differences within a class and a column are used, so one running sum serves all.
        below = xp.cumsum(counts, out=counts).reshape(classes, -1)
        is_edge = mark_edges(found, below, is_nominal)
        if nominal[part].any():
            is_edge[:-1] |= is_nominal[found.rows_below[:-1] // len(y)]
        edges, firsts, (low, high) = found.edges(is_edge, device)
        tables = np.diff(device.to_host(below[:, edges])).T
        intervals += [
            (high[first : stop - 1] / 2 + low[first + 1 : stop] / 2, tables[first:stop].copy())
            for first, stop in pairwise(firsts)
        ]
    return intervals
