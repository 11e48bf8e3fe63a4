"""The posterior of a logistic curve's slope k and midpoint t₀, integrated on a grid."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from gpu_ids.kernels.edges import bin_ends

POINTS = 49
"""The number of points on each axis of the grid."""
DRAWS = 256
MAX_DISTINCT_VALUES = 512
"""The limit on each class's distinct values. Beyond it, neighbouring values are pooled."""
_NEGLIGIBLE = 14.0
"""A log-density this far below the peak is treated as zero probability."""


class Posterior(NamedTuple):
    """A posterior over (k, t₀), as a sample for predicting and a summary for reports."""

    draws: np.ndarray
    """(2, DRAWS) equally likely values of k and t₀."""
    summary: dict[str, list[float]]
    """The posterior mean and the central 95% credible interval of ``k`` and of ``t0``."""


def logistic_posterior(
    column: np.ndarray, rises: np.ndarray, rate: float, mean: float, sd: float
) -> Posterior:
    """The posterior of (k, t₀) when P(a row is in ``rises``) = 1 / (1 + exp(−k(t − t₀))).

    The priors are k ~ Exponential(``rate``) and t₀ ~ Normal(``mean``, ``sd``).
    """
    t, rows, sign = np.hstack([_pooled(column[rises], 1), _pooled(column[~rises], -1)])

    def log_density(k: np.ndarray, t0: np.ndarray) -> np.ndarray:
        """The unnormalised log-posterior, as a density over log k and t₀."""
        log_likelihood = (log_expit(sign * k[..., None] * (t - t0[..., None])) * rows).sum(axis=-1)
        return log_likelihood + np.log(k) - rate * k - ((t0 - mean) / sd) ** 2 / 2

    def falling(k: np.ndarray, t0: np.ndarray) -> np.ndarray:
        """Whether the density decreases in t₀ here, so that the mode lies to the left."""
        slope = (expit(-sign * k[:, None] * (t - t0[:, None])) * sign * rows).sum(axis=-1)
        return k * slope + (t0 - mean) / sd**2 > 0

    # Beyond these, the priors cost more than any fit could gain over a flat curve.
    half_width = sd * np.sqrt(2 * len(column) + 400)
    least, most = np.full(POINTS, mean - half_width), np.full(POINTS, mean + half_width)
    ends = np.log([1e-12 / (np.abs(t).max() + abs(mean) + half_width), (len(column) + 200) / rate])
    for _ in range(8):  # zoom in on k until the likely values fill half of the grid
        log_k = np.linspace(ends[0], ends[1], POINTS)
        k = np.exp(log_k)
        mode = _bisect(partial(falling, k), least, most)
        peak = log_density(k, mode)
        likely = np.flatnonzero(peak > peak.max() - 1.5 * _NEGLIGIBLE)
        if np.ptp(likely) > POINTS // 2:
            break
        ends = log_k[[max(likely[0] - 1, 0), min(likely[-1] + 1, POINTS - 1)]]

    # For any k the density is log-concave in t₀, so each k gets a window of its own.
    def is_negligible(t0: np.ndarray) -> np.ndarray:
        return log_density(k, t0) < peak - _NEGLIGIBLE

    low = _bisect(is_negligible, mode, least)
    high = _bisect(is_negligible, mode, most)
    t0 = np.linspace(low, high, POINTS).T
    mass = np.exp(log_density(k[:, None], t0) - peak.max()) * (high - low + 1e-300)[:, None]
    mass /= mass.sum()
    drawn = np.searchsorted(mass.cumsum(), (np.arange(DRAWS) + 0.5) / DRAWS)
    summary = {"k": _summary(k, mass.sum(axis=1)), "t0": _summary(t0.ravel(), mass.ravel())}
    return Posterior(np.array([k[drawn // POINTS], t0.ravel()[drawn]]), summary)


def _pooled(column: np.ndarray, sign: int) -> np.ndarray:
    """A (3, values) array of one class's distinct values, their row counts, and ``sign``."""
    values, rows = np.unique(column.astype(np.float64), return_counts=True)
    if len(values) > MAX_DISTINCT_VALUES:
        starts = np.append(0, bin_ends(rows, MAX_DISTINCT_VALUES)[:-1] + 1)
        sums, rows = np.add.reduceat(values * rows, starts), np.add.reduceat(rows, starts)
        values = sums / rows
    return np.array([values, rows, np.full(len(rows), sign)])


def _bisect(
    beyond: Callable[[np.ndarray], np.ndarray], start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """Find by bisection where ``beyond`` turns true between each start and its stop."""
    for _ in range(32):
        middle = (start + stop) / 2
        passed = beyond(middle)
        start, stop = np.where(passed, start, middle), np.where(passed, middle, stop)
    return stop


def _summary(values: np.ndarray, mass: np.ndarray) -> list[float]:
    """The mean and the 2.5% and 97.5% quantiles of a discrete distribution."""
    order = values.argsort()
    below = mass[order].cumsum() - mass[order] / 2
    return [float(values @ mass), *np.interp([0.025, 0.975], below, values[order]).tolist()]
