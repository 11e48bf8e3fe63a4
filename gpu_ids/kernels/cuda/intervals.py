"""Cut columns into intervals, and count each class in each. Columns are uploaded one at a time.

Entropies are looked up in a table of n ln n in fixed point. Float32 could not rank the cuts of a
large column, and integer minima do not depend on the order of the threads.
"""

from collections.abc import Callable

import numpy as np
from numba import cuda
from scipy.special import xlogy

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu.intervals import TIE, Intervals
from gpu_ids.kernels.cuda.binning import place_among
from gpu_ids.kernels.cuda.launch import thread_each
from gpu_ids.kernels.edges import bin_ends, bins_for, distinct_values
from gpu_ids.kernels.reference import cut_pays

NONE = np.iinfo(np.int64).max


@cuda.jit
def count_classes(column: Array, values: Array, y: Array, counts: Array) -> None:
    """Count each row in (classes, values + 1) ``counts``, one place after its value's.

    Values come as int64 keys of the same order.
    """
    for row in range(cuda.grid(1), len(column), cuda.gridsize(1)):
        cuda.atomic.add(counts, (y[row], place_among(values, column[row]) + 1), 1)


@cuda.jit(device=True)
def _split_entropy(below: Array, n_log_n: Array, low: int, at: int, high: int) -> int:
    total = left = right = 0
    for c in range(len(below)):
        before, after = below[c, at] - below[c, low], below[c, high] - below[c, at]
        total -= n_log_n[before] + n_log_n[after]
        left += before
        right += after
    return total + n_log_n[left] + n_log_n[right]


@cuda.jit
def least_entropy(below: Array, n_log_n: Array, ends: Array, least: Array) -> None:
    """The grid is intervals × shares of an interval's candidate cuts."""
    interval, best = cuda.blockIdx.x, NONE
    low, high = ends[interval, 0], ends[interval, 1]
    first = low + 1 + cuda.blockIdx.y * cuda.blockDim.x + cuda.threadIdx.x
    for at in range(first, high, cuda.gridDim.y * cuda.blockDim.x):
        best = min(best, _split_entropy(below, n_log_n, low, at, high))
    if best < NONE:
        cuda.atomic.min(least, interval, best)


@cuda.jit
def lowest_cut(below: Array, n_log_n: Array, ends: Array, good: Array, cuts: Array) -> None:
    """Each interval's first cut whose entropy is at most ``good``."""
    interval = cuda.blockIdx.x
    low, high = ends[interval, 0], ends[interval, 1]
    first = low + 1 + cuda.blockIdx.y * cuda.blockDim.x + cuda.threadIdx.x
    for at in range(first, high, cuda.gridDim.y * cuda.blockDim.x):
        if _split_entropy(below, n_log_n, low, at, high) <= good[interval]:
            cuda.atomic.min(cuts, interval, at)
            break


def mdl_intervals(columns: list[Array], y: np.ndarray, classes: int, device: Device) -> Intervals:
    """Fayyad and Irani's intervals. All open intervals of a column are searched at once."""
    whole = np.arange(len(y) + 1.0)
    scale = 2.0**61 / (xlogy(len(y), len(y)) + 1)
    n_log_n = device.to_device((xlogy(whole, whole) * scale).astype(np.int64))

    def edges(below: Array) -> np.ndarray:
        found, ends = [0, below.shape[1] - 1], np.array([[0, below.shape[1] - 1]])
        while len(ends := ends[ends[:, 1] - ends[:, 0] > 1]):
            start, stop = _counts_at(below, ends.T, device)
            tie = (TIE * scale * (stop - start).sum(axis=1)).astype(np.int64)
            cuts = _best_cuts(below, n_log_n, ends, tie, device)
            left, candidates = _counts_at(below, cuts, device) - start, ends[:, 1] - ends[:, 0] - 1
            pays = np.array(list(map(cut_pays, left, stop - start, candidates)))
            found += cuts[pays].tolist()
            halves = np.column_stack([ends[:, 0], cuts, cuts, ends[:, 1]])
            ends = halves[pays].reshape(-1, 2)
        return np.sort(found)

    return _intervals(columns, y, classes, edges, device)


def even_intervals(columns: list[Array], y: np.ndarray, classes: int, device: Device) -> Intervals:
    """Intervals cut as the forest cuts its bins, without a look at the class."""

    def edges(below: Array) -> np.ndarray:
        rows = below.sum(axis=0)
        ends = bin_ends(rows[1:] - rows[:-1], bins_for(len(y)), device.xp)
        return np.append(0, device.to_host(ends) + 1)

    return _intervals(columns, y, classes, edges, device)


def _intervals(
    columns: list[Array],
    y: np.ndarray,
    classes: int,
    choose_edges: Callable[[Array], np.ndarray],
    device: Device,
) -> Intervals:
    xp, labels, found = device.xp, device.to_device(y.astype(np.int32)), []
    for given in columns:
        column = device.to_device(given).astype(np.float64) + 0.0  # -0.0 becomes 0.0
        values, _ = distinct_values(column, xp)
        counts = xp.zeros((classes, len(values) + 1), np.int32)
        count_classes[thread_each(len(y), device)](_keys(column), _keys(values), labels, counts)
        below = xp.cumsum(counts, axis=1, dtype=np.int64)
        edges = choose_edges(below)
        before, after = device.to_host(
            device.take(values, np.array([edges[1:-1] - 1, edges[1:-1]]))
        )
        found.append((before / 2 + after / 2, np.diff(_counts_at(below, edges, device), axis=0)))
    return found


def _keys(values: Array) -> Array:
    """Integers in the order of these float64 values: their bits, reversed below zero."""
    bits = values.view(np.int64)
    return bits ^ ((bits >> 63) & NONE)


def _counts_at(below: Array, edges: np.ndarray, device: Device) -> np.ndarray:
    return device.to_host(device.take(below.T, edges))


def _best_cuts(
    below: Array, n_log_n: Array, ends: np.ndarray, tie: np.ndarray, device: Device
) -> np.ndarray:
    shares = min(64, thread_each(int(np.diff(ends).max()), device)[0])
    shape, on_card = ((len(ends), shares), device.threads), device.to_device(ends)
    least, cuts = (device.xp.full(len(ends), NONE, np.int64) for _ in range(2))
    least_entropy[shape](below, n_log_n, on_card, least)
    lowest_cut[shape](below, n_log_n, on_card, least + device.to_device(tie), cuts)
    return device.to_host(cuts)
