"""Naive Bayes: per-class statistics of a column, and the log-likelihoods that follow from them."""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.jit import inline, kernel, vectorised_sum

BLOCK = 512
"""The number of rows that are scored together, so that their sums stay in the cache."""


class BayesFit(NamedTuple):
    """Naive Bayes fitted to every column. A subset's model uses only its own columns' entries."""

    log_prior: np.ndarray
    mean: np.ndarray
    """(d, classes) each numeric column's mean in each class."""
    variance: np.ndarray
    """(d, classes) the variances, before smoothing."""
    smoothing: np.ndarray
    """(d,) what would be added to all variances if this column had the subset's largest."""
    table: np.ndarray
    """(d,) a nominal column's place in ``log_shares``, else -1."""
    log_shares: np.ndarray
    """(nominal columns, classes, codes) the log-probability of each category in each class."""


@kernel
def moments(column: np.ndarray, starts: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> None:
    """The mean and the sum of squared deviations of each run of rows, in two passes."""
    for run in range(len(starts) - 1):
        values = column[starts[run] : starts[run + 1]]
        origin = values[0] if len(values) else 0.0  # so that a constant's spread is exactly 0
        mean[run] = origin + _sum_of_deviations(values, origin) / max(len(values), 1)
        spread[run] = _sum_of_squared_deviations(values, mean[run])


@vectorised_sum
def _sum_of_deviations(values: np.ndarray, origin: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += _deviation(values[i], origin)
    return total


@vectorised_sum
def _sum_of_squared_deviations(values: np.ndarray, origin: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += _deviation(values[i], origin) ** 2
    return total


@inline
def _deviation(value: float, origin: float) -> float:
    return np.float64(value) - origin


@inline
def _smoothing(fit: BayesFit, subset: np.ndarray) -> float:
    """The variance smoothing of a subset's model: the largest among its columns."""
    largest = 0.0
    for j in subset:
        largest = max(largest, fit.smoothing[j])
    return largest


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
    """Add the log-likelihoods of class c under ``subset`` to ``total``, from row ``first`` on."""
    for j in subset:
        values = columns[j, first:]
        if fit.table[j] >= 0:
            shares = fit.log_shares[fit.table[j], c]
            for i in range(len(total)):
                total[i] += shares[np.uint32(values[i])]
        elif smoothing > 0:  # else every column is constant, and says nothing
            variance = fit.variance[j, c] + smoothing
            mean = fit.mean[j, c]
            log_normaliser, weight = -0.5 * np.log(2 * np.pi * variance), -0.5 / variance
            for i in range(len(total)):
                total[i] += (values[i] - mean) ** 2 * weight + log_normaliser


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
    """Count the rows that the model of ``subset`` classifies correctly.

    Class c's rows are ``starts[c]:starts[c + 1]``. ``known`` holds the log-likelihoods without the
    subset's last column. They are reused unless that column changes the smoothing of the others.
    """
    smoothing = _smoothing(fit, subset)
    correct = 0
    reuse = smoothing == _smoothing(fit, subset[:-1])
    missing = subset[len(subset) - 1 if reuse else 0 :]
    for true_class in range(len(known)):
        for first in range(starts[true_class], starts[true_class + 1], BLOCK):
            size = min(BLOCK, starts[true_class + 1] - first)
            total, best, winner = scratch[0, :size], scratch[1, :size], scratch[2, :size]
            for i in range(size):
                best[i] = -np.inf
            for c in range(len(known)):
                base = known[c, first:]
                prior = fit.log_prior[c]
                for i in range(size):
                    total[i] = base[i] if reuse else prior
                _add_terms(columns, first, fit, missing, smoothing, c, total)
                for i in range(size):
                    value = total[i]
                    highest = best[i]
                    leader = winner[i]
                    winner[i] = c if value > highest else leader
                    best[i] = value if value > highest else highest
            for i in range(size):
                correct += winner[i] == true_class
    return correct
