"""Discretise columns into intervals, and count each class in each interval."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from gpu_ids.kernels.cpu.arithmetic import entropy, passes_mdl_test
from gpu_ids.kernels.cpu.jit import kernel
from gpu_ids.kernels.edges import bin_ends, bins_for
from gpu_ids.threads import in_parallel

TIE = 1e-10
"""Entropies closer than this, in nats per row, are a tie, which the lower cut wins."""


Intervals = list[tuple[np.ndarray, np.ndarray]]
"""For each column, its cut points and its (intervals, classes) table of counts. Each value of a
nominal column is an interval."""


def mdl_intervals(X: np.ndarray, nominal: np.ndarray, y: np.ndarray, classes: int) -> Intervals:
    """Fayyad and Irani's minimum description length intervals, as WEKA cuts them."""
    counts = np.arange(len(y) + 1.0)
    n_log_n = xlogy(counts, counts)

    def edges(below: np.ndarray) -> np.ndarray:
        starts = np.zeros(len(below), np.bool_)
        starts[[0, -1]] = True
        _cut(below, n_log_n, starts)
        return np.flatnonzero(starts)

    return _intervals(X, nominal, y, classes, edges)


def even_intervals(X: np.ndarray, nominal: np.ndarray, y: np.ndarray, classes: int) -> Intervals:
    """Intervals that are cut like the forest's bins, without using the class."""

    def edges(below: np.ndarray) -> np.ndarray:
        return np.append(0, bin_ends(np.diff(sum(below.T)), bins_for(len(y))) + 1)

    return _intervals(X, nominal, y, classes, edges)


def _intervals(
    X: np.ndarray,
    nominal: np.ndarray,
    y: np.ndarray,
    classes: int,
    choose_edges: Callable[[np.ndarray], np.ndarray],
) -> Intervals:
    by_class = np.argsort(y.astype(np.min_scalar_type(classes)), kind="stable")
    ends = np.cumsum(np.bincount(y, minlength=classes))

    def cut(j: int) -> tuple[np.ndarray, np.ndarray]:
        ordered = X[:, j][by_class].astype(np.float64, copy=False)
        for rows_of_class in np.split(ordered, ends[:-1]):
            rows_of_class.sort()
        values, below = np.empty(len(y)), np.empty((len(y) + 1, classes), np.int64)
        below = below[: _merge(ordered, ends, values, below) + 1]
        edges = np.arange(len(below)) if nominal[j] else choose_edges(below)
        inner = edges[1:-1]
        return values[inner - 1] / 2 + values[inner] / 2, np.diff(below[edges], axis=0)

    return in_parallel(cut, range(len(nominal)))


@kernel
def _merge(ordered: np.ndarray, ends: np.ndarray, values: np.ndarray, below: np.ndarray) -> int:
    """Merge values that are sorted within each class, and return how many are distinct.

    This fills ``values`` with the distinct ones, and ``below`` with each class's cumulative counts.
    """
    classes = len(ends)
    distinct = 0
    for c in range(classes):
        below[0, c] = 0
    while True:
        least = np.inf
        start = 0
        for c in range(classes):
            if start + below[distinct, c] < ends[c]:
                least = min(least, ordered[start + below[distinct, c]])
            start = ends[c]
        if least == np.inf:
            return distinct
        values[distinct] = least
        start = 0
        for c in range(classes):
            at = start + below[distinct, c]
            while at < ends[c] and ordered[at] == least:
                at += 1
            below[distinct + 1, c] = at - start
            start = ends[c]
        distinct += 1


@kernel
def _cut(below: np.ndarray, n_log_n: np.ndarray, starts: np.ndarray) -> None:
    """Mark the values that start an interval, by cutting the leftmost one until MDL refuses."""
    low = 0
    end = len(starts) - 1
    while low < end:
        high = low + 1
        while not starts[high]:
            high += 1
        total = entropy(below[low], below[high], n_log_n)
        least, rows, present = total
        best = 0
        if present > 1:
            for at in range(low + 1, high):
                split = entropy(below[low], below[at], n_log_n)[0]
                split += entropy(below[at], below[high], n_log_n)[0]
                if split < least - TIE * rows:
                    best, least = at, split
        if best and passes_mdl_test(
            total,
            entropy(below[low], below[best], n_log_n),
            entropy(below[best], below[high], n_log_n),
            high - low - 1,
        ):
            starts[best] = True
        else:
            low = high
