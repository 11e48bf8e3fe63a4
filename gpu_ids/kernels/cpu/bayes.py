"""Naive Bayes: per-class statistics of a column, and the log-likelihoods that follow from them."""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.jit import any_order, inline, kernel

BLOCK = 512


class BayesFit(NamedTuple):
    """Naive Bayes on every column. The model of any subset is a choice among these."""

    log_prior: np.ndarray
    mean: np.ndarray
    """(d, classes)."""
    variance: np.ndarray
    """(d, classes), before smoothing."""
    smoothing: np.ndarray
    """(d,) what each column would add to all variances, were it the widest in the subset."""
    table: np.ndarray
    """(d,) a nominal column's place in ``log_shares``, else -1."""
    log_shares: np.ndarray
    """(nominal columns, classes, codes)."""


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
def _smoothing(fit: BayesFit, subset: np.ndarray) -> float:
    most = 0.0
    for j in subset:
        most = max(most, fit.smoothing[j])
    return most


@inline
def _add_terms(
    columns: np.ndarray,
    first: int,
    fit: BayesFit,
    subset: np.ndarray,
    smoothing: float,
    c: int,
    total: np.ndarray,
) -> None:
    """Add class c's log-likelihoods by some columns, for the rows from ``first`` on."""
    for j in subset:
        values = columns[j, first:]
        if fit.table[j] >= 0:
            shares = fit.log_shares[fit.table[j], c]
            for i in range(len(total)):
                total[i] += shares[np.uint32(values[i])]
        elif smoothing > 0:  # else every column is constant, and says nothing
            variance, mean = fit.variance[j, c] + smoothing, fit.mean[j, c]
            height, weight = -0.5 * np.log(2 * np.pi * variance), -0.5 / variance
            for i in range(len(total)):
                total[i] += (values[i] - mean) ** 2 * weight + height


@kernel
def log_likelihoods(
    columns: np.ndarray, start: int, stop: int, fit: BayesFit, subset: np.ndarray, out: np.ndarray
) -> None:
    """Fill rows ``start:stop`` of (classes, n) ``out``, by the model of ``subset``."""
    for first in range(start, stop, BLOCK):
        for c in range(len(out)):
            total = out[c, first : min(first + BLOCK, stop)]
            for i in range(len(total)):
                total[i] = fit.log_prior[c]
            _add_terms(columns, first, fit, subset, _smoothing(fit, subset), c, total)


@kernel
def count_correct(
    columns: np.ndarray,
    starts: np.ndarray,
    fit: BayesFit,
    subset: np.ndarray,
    known: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """The rows whose own class is the likeliest by the model of ``subset``.

    Class c's rows are ``starts[c]:starts[c + 1]``. ``known`` holds the log-likelihoods without the
    subset's last column; they serve unless that column changes the smoothing of the others.
    """
    smoothing, correct = _smoothing(fit, subset), 0
    reuse = smoothing == _smoothing(fit, subset[:-1])
    missing = subset[len(subset) - 1 if reuse else 0 :]
    for true_class in range(len(known)):
        for first in range(starts[true_class], starts[true_class + 1], BLOCK):
            size = min(BLOCK, starts[true_class + 1] - first)
            total, best, winner = scratch[0, :size], scratch[1, :size], scratch[2, :size]
            for i in range(size):
                best[i] = -np.inf
            for c in range(len(known)):
                base, prior = known[c, first:], fit.log_prior[c]
                for i in range(size):
                    total[i] = base[i] if reuse else prior
                _add_terms(columns, first, fit, missing, smoothing, c, total)
                for i in range(size):
                    value, highest, leader = total[i], best[i], winner[i]
                    winner[i] = c if value > highest else leader
                    best[i] = value if value > highest else highest
            for i in range(size):
                correct += winner[i] == true_class
    return correct
