"""Naive Bayes: per-class statistics of a column, and the log-likelihoods that follow from them."""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.jit import any_order, inline, kernel

BLOCK = 512


class Terms(NamedTuple):
    """What some columns add to each class's log-likelihood."""

    numeric: np.ndarray
    """(a,) column numbers."""
    mean: np.ndarray
    """(a, classes)."""
    weight: np.ndarray
    """(a, classes) −1 / 2σ²."""
    nominal: np.ndarray
    """(b,) column numbers."""
    tables: np.ndarray
    """(b, classes, codes) log shares."""
    constant: np.ndarray
    """(classes,)."""


@kernel
def moments(column: np.ndarray, starts: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> None:
    """The mean and the sum of squared deviations of each run of rows, in two passes."""
    for run in range(len(starts) - 1):
        values = column[starts[run] : starts[run + 1]]
        origin = values[0] if len(values) else 0.0  # so that a constant's spread is exactly 0
        mean[run] = origin + _sum_of_gaps(values, origin) / max(len(values), 1)
        spread[run] = _sum_of_squared_gaps(values, mean[run])


@any_order
def _sum_of_gaps(values: np.ndarray, origin: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += _gap(values[i], origin)
    return total


@any_order
def _sum_of_squared_gaps(values: np.ndarray, origin: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += _gap(values[i], origin) ** 2
    return total


@inline
def _gap(value: float, origin: float) -> float:
    return np.float64(value) - origin


@inline
def _add_terms(columns: np.ndarray, first: int, terms: Terms, c: int, total: np.ndarray) -> None:
    for t in range(len(terms.numeric)):
        values, mean, weight = (
            columns[terms.numeric[t], first:],
            terms.mean[t, c],
            terms.weight[t, c],
        )
        for i in range(len(total)):
            total[i] += (values[i] - mean) ** 2 * weight
    for t in range(len(terms.nominal)):
        codes, table = columns[terms.nominal[t], first:], terms.tables[t, c]
        for i in range(len(total)):
            total[i] += table[np.uint32(codes[i])]


@kernel
def log_likelihoods(
    columns: np.ndarray, start: int, stop: int, terms: Terms, out: np.ndarray
) -> None:
    """Fill rows ``start:stop`` of (classes, n) ``out``."""
    for first in range(start, stop, BLOCK):
        for c in range(len(out)):
            total = out[c, first : min(first + BLOCK, stop)]
            for i in range(len(total)):
                total[i] = terms.constant[c]
            _add_terms(columns, first, terms, c, total)


@kernel
def count_correct(
    columns: np.ndarray, starts: np.ndarray, base: np.ndarray, terms: Terms, scratch: np.ndarray
) -> int:
    """The rows whose own class is the likeliest, by (classes, n) ``base`` plus ``terms``.

    Class c's rows are ``starts[c]:starts[c + 1]``. ``scratch`` is (3, BLOCK).
    """
    correct = 0
    for own in range(len(base)):
        for first in range(starts[own], starts[own + 1], BLOCK):
            size = min(BLOCK, starts[own + 1] - first)
            total, best, winner = scratch[0, :size], scratch[1, :size], scratch[2, :size]
            for c in range(len(base)):
                known, constant = base[c, first:], terms.constant[c]
                target = total if c else best
                for i in range(size):
                    target[i] = known[i] + constant
                _add_terms(columns, first, terms, c, target)
                for i in range(size):
                    leader = winner[i] if c else 0.0
                    winner[i] = c if target[i] > best[i] else leader
                if 0 < c < len(base) - 1:
                    for i in range(size):
                        best[i] = total[i] if total[i] > best[i] else best[i]
            for i in range(size):
                correct += winner[i] == own
    return correct
