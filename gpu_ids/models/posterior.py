"""The posterior of a logistic curve's slope k and midpoint t₀, integrated on a grid."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from gpu_ids.kernels.edges import bin_ends

POINTS = 49
"""On each axis of the grid."""
DRAWS = 256
MOST_VALUES = 512
"""Of each class. More distinct values than this are pooled with their neighbours."""
_NEGLIGIBLE = 14.0  # this far below the peak's log-density


class Posterior(NamedTuple):
    draws: np.ndarray
    """(2, DRAWS) equally likely values of k and t₀."""
    summary: dict[str, list[float]]
    """For ``k`` and ``t0``: the mean, and the ends of the central 95% credible interval."""


def logistic_posterior(
    column: np.ndarray, rises: np.ndarray, rate: float, mean: float, sd: float
) -> Posterior:
    """Given that a row is in ``rises`` with chance 1 / (1 + exp(−k(t − t₀)))."""
    t, rows, side = np.hstack([_pooled(column[rises], 1), _pooled(column[~rises], -1)])

    def log_density(k: np.ndarray, t0: np.ndarray) -> np.ndarray:
        """Over log k and t₀."""
        fit = (log_expit(side * k[..., None] * (t - t0[..., None])) * rows).sum(axis=-1)
        return fit + np.log(k) - rate * k - ((t0 - mean) / sd) ** 2 / 2

    def falling(k: np.ndarray, t0: np.ndarray) -> np.ndarray:
        pull = (expit(-side * k[:, None] * (t - t0[:, None])) * side * rows).sum(axis=-1)
        return k * pull + (t0 - mean) / sd**2 > 0

    # Beyond these, the priors cost more than any fit could gain over a flat curve.
    reach = sd * np.sqrt(2 * len(column) + 400)
    least, most = np.full(POINTS, mean - reach), np.full(POINTS, mean + reach)
    ends = np.log([1e-12 / (np.abs(t).max() + abs(mean) + reach), (len(column) + 200) / rate])
    for _ in range(8):
        log_k = np.linspace(ends[0], ends[1], POINTS)
        k = np.exp(log_k)
        mode = _bisect(partial(falling, k), least, most)
        peak = log_density(k, mode)
        likely = np.flatnonzero(peak > peak.max() - 1.5 * _NEGLIGIBLE)
        if np.ptp(likely) > POINTS // 2:
            break
        ends = log_k[[max(likely[0] - 1, 0), min(likely[-1] + 1, POINTS - 1)]]

    # For any k the density is log-concave in t₀, so each k gets a window of its own.
    low, high = (
        _bisect(lambda t0: log_density(k, t0) < peak - _NEGLIGIBLE, mode, end)
        for end in (least, most)
    )
    t0 = np.linspace(low, high, POINTS).T
    mass = np.exp(log_density(k[:, None], t0) - peak.max()) * (high - low + 1e-300)[:, None]
    mass /= mass.sum()
    drawn = np.searchsorted(mass.cumsum(), (np.arange(DRAWS) + 0.5) / DRAWS)
    summary = {"k": _summary(k, mass.sum(axis=1)), "t0": _summary(t0.ravel(), mass.ravel())}
    return Posterior(np.array([k[drawn // POINTS], t0.ravel()[drawn]]), summary)


def _pooled(column: np.ndarray, side: int) -> np.ndarray:
    """(3, values) each value, its rows and its side."""
    values, rows = np.unique(column.astype(np.float64), return_counts=True)
    if len(values) > MOST_VALUES:
        starts = np.append(0, bin_ends(rows, MOST_VALUES)[:-1] + 1)
        sums, rows = np.add.reduceat(values * rows, starts), np.add.reduceat(rows, starts)
        values = sums / rows
    return np.array([values, rows, np.full(len(rows), side)])


def _bisect(
    beyond: Callable[[np.ndarray], np.ndarray], start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """Where ``beyond`` turns true on the way from each start to its stop."""
    for _ in range(32):
        middle = (start + stop) / 2
        passed = beyond(middle)
        start, stop = np.where(passed, start, middle), np.where(passed, middle, stop)
    return stop


def _summary(values: np.ndarray, mass: np.ndarray) -> list[float]:
    order = values.argsort()
    below = mass[order].cumsum() - mass[order] / 2
    return [float(values @ mass), *np.interp([0.025, 0.975], below, values[order]).tolist()]
