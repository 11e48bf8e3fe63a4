"""Cut columns into intervals, and count each class in each."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.kernels.edges import bin_ends, bins_for
from gpu_ids.threads import in_parallel

TIE = 1e-10
"""Entropies closer than this, in nats a row, are equal, and the lower cut wins."""


Intervals = list[tuple[np.ndarray, np.ndarray]]
"""For each column, its cut points and its (intervals, classes) table of counts."""


def mdl_intervals(columns: list[np.ndarray], y: np.ndarray, classes: int) -> Intervals:
    """Fayyad and Irani's intervals, as WEKA's attribute evaluators cut them."""
    whole = np.arange(len(y) + 1.0)
    n_log_n = xlogy(whole, whole)

    def edges(below: np.ndarray) -> np.ndarray:
        starts = np.zeros(len(below), np.bool_)
        starts[[0, -1]] = True
        _cut(below, n_log_n, starts)
        return np.flatnonzero(starts)

    return _intervals(columns, y, classes, edges)


def even_intervals(columns: list[np.ndarray], y: np.ndarray, classes: int) -> Intervals:
    """Intervals cut as the forest cuts its bins, without a look at the class."""

    def edges(below: np.ndarray) -> np.ndarray:
        return np.append(0, bin_ends(np.diff(sum(below.T)), bins_for(len(y))) + 1)

    return _intervals(columns, y, classes, edges)


def _intervals(
    columns: list[np.ndarray],
    y: np.ndarray,
    classes: int,
    choose_edges: Callable[[np.ndarray], np.ndarray],
) -> Intervals:
    by_class = np.argsort(y.astype(np.min_scalar_type(classes)), kind="stable")
    ends = np.cumsum(np.bincount(y, minlength=classes))

    def cut(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ordered = column[by_class].astype(np.float64, copy=False)
        for rows_of_class in np.split(ordered, ends[:-1]):
            rows_of_class.sort()
        values, below = np.empty(len(y)), np.empty((len(y) + 1, classes), np.int64)
        edges = choose_edges(below[: _merge(ordered, ends, values, below) + 1])
        inner = edges[1:-1]
        return values[inner - 1] / 2 + values[inner] / 2, np.diff(below[edges], axis=0)

    return in_parallel(cut, columns)


@kernel
def _merge(ordered: np.ndarray, ends: np.ndarray, values: np.ndarray, below: np.ndarray) -> int:
    """From values sorted within each class: the distinct ones, and the rows below each by class."""
    classes, distinct = len(ends), 0
    for c in range(classes):
        below[0, c] = 0
    while True:
        least, start = np.inf, 0
        for c in range(classes):
            if start + below[distinct, c] < ends[c]:
                least = min(least, ordered[start + below[distinct, c]])
            start = ends[c]
        if least == np.inf:
            return distinct
        values[distinct], start = least, 0
        for c in range(classes):
            at = start + below[distinct, c]
            while at < ends[c] and ordered[at] == least:
                at += 1
            below[distinct + 1, c], start = at - start, ends[c]
        distinct += 1


@inline
def _entropy(low: np.ndarray, high: np.ndarray, n_log_n: np.ndarray) -> tuple[float, int, int]:
    """Rows × class entropy in nats, the rows, and the classes present, between two edges."""
    total, rows, present = 0.0, 0, 0
    for c in range(len(low)):
        count = high[c] - low[c]
        total -= n_log_n[count]
        rows += count
        present += count > 0
    return total + n_log_n[rows], rows, present


@kernel
def _cut(below: np.ndarray, n_log_n: np.ndarray, starts: np.ndarray) -> None:
    """Mark the values that start an interval: cut the leftmost open interval until none pays."""
    low, end = 0, len(starts) - 1
    while low < end:
        high = low + 1
        while not starts[high]:
            high += 1
        whole, n, k = _entropy(below[low], below[high], n_log_n)
        best, least = 0, whole
        for at in range(low + 1, high if k > 1 else 0):
            split = _entropy(below[low], below[at], n_log_n)[0]
            split += _entropy(below[at], below[high], n_log_n)[0]
            if split < least - TIE * n:
                best, least = at, split
        if best:
            left, n_left, k_left = _entropy(below[low], below[best], n_log_n)
            right, n_right, k_right = _entropy(below[best], below[high], n_log_n)
            cost = np.log(high - low - 1) + k * np.log(3) + np.log1p(-2 * 3.0**-k)
            cost += k_left * left / n_left + k_right * right / n_right - k * whole / n
            if whole - least > cost:
                starts[best] = True
                continue
        low = high
