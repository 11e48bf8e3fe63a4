"""Two-sided 95% intervals for the difference between a subset's detector and the baseline.

These are reported, but decide nothing. The one-sided bounds behind verdicts are in
``judge.bounds``.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Interval(NamedTuple):
    """An estimate with its two-sided 95% interval. What is not known is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def over_folds(differences: np.ndarray, test_to_train: float, distinct: int) -> Interval:
    """The interval of a mean over folds, by Nadeau and Bengio's corrected resampled t.

    ``distinct`` is the number of distinct test rows that the rate is a share of.
    """
    defined = differences[~np.isnan(differences)]
    if not len(defined):
        return Interval()
    return _around(defined.mean(), t_half_width(defined, test_to_train), distinct)


def over_seeds_and_rows(differences: np.ndarray, row_variance: float, distinct: int) -> Interval:
    """The interval of a mean over the seeds of a single split.

    The variance between seeds is added to that of sampling the test rows, and the degrees of
    freedom are Welch's.
    """
    if np.isnan(differences).any():
        return Interval()
    repeats = len(differences)
    seed_variance = differences.var(ddof=1) / repeats if repeats > 1 else 0.0
    total = seed_variance + row_variance
    if not total:
        return _around(differences.mean(), 0, distinct)
    freedom = 1 / (
        (seed_variance / total) ** 2 / max(repeats - 1, 1)
        + (row_variance / total) ** 2 / max(distinct - 1, 1)
    )
    return _around(differences.mean(), stdtrit(freedom, 0.975) * math.sqrt(total), distinct)


def row_variances(
    truth: np.ndarray,
    groups: np.ndarray,
    pairs: Sequence[tuple[np.ndarray, np.ndarray]],
    multiclass: bool,
) -> np.ndarray:
    """The variances of the differences in recall, FPR and F1 that come from sampling test rows.

    ``pairs`` holds each seed's predictions by the subset and by the baseline. The result is the
    closed form, by influence functions, of what a bootstrap estimates. Identical rows share a
    number in ``groups``, and count as one observation.
    """
    influence = np.zeros((3, len(truth)))
    for reduced, full in pairs:
        influence += _influence(truth, reduced, multiclass) - _influence(truth, full, multiclass)
    influence /= len(pairs)
    return np.array([(np.bincount(groups, row) ** 2).sum() for row in influence])


SHARED_ERROR = 0.05
"""The relative standard error that all of one run's time ratios share, as from the state of the
caches. Their spread cannot show it. ``benchmarks/time_intervals.py`` checks this value."""


def time_saved(reduced: np.ndarray, full: np.ndarray, test_to_train: float) -> Interval:
    """The share of time saved, 1 − mean(reduced) ÷ mean(full), from paired times.

    The interval is a t interval on the logarithm of that ratio, by the delta method, widened by
    ``SHARED_ERROR``.
    """
    ratio = reduced.mean() / full.mean()
    if len(full) < 2:
        return Interval(1 - ratio)
    from_spread = t_half_width(reduced / reduced.mean() - full / full.mean(), test_to_train)
    half_width = math.hypot(from_spread, 1.96 * SHARED_ERROR)
    return Interval(1 - ratio, 1 - ratio * math.exp(half_width), 1 - ratio * math.exp(-half_width))


def t_half_width(values: np.ndarray, test_to_train: float) -> float:
    """The half-width t·√((1/n + test ÷ train) · S²) of the corrected resampled t interval.

    The ratio allows for the training rows that folds share. With 0, this is the ordinary t
    interval.
    """
    n = len(values)
    if n < 2:
        return math.inf
    return float(stdtrit(n - 1, 0.975) * math.sqrt((1 / n + test_to_train) * values.var(ddof=1)))


def _around(value: float, half_width: float, distinct: int) -> Interval:
    # Detectors that agree on all n distinct rows may still differ on this share of others:
    # the exact binomial bound for no event in n trials.
    half_width = max(half_width, 1 - 0.025 ** (1 / max(distinct, 1)))
    return Interval(float(value), max(-1.0, value - half_width), min(1.0, value + half_width))


def _influence(truth: np.ndarray, predicted: np.ndarray, multiclass: bool) -> np.ndarray:
    """Each row's first-order effect on recall, FPR and F1, as a (3, rows) array."""
    flagged = predicted > 0
    effects = []
    for side in (truth > 0, truth == 0):
        n = max(side.sum(), 1)
        effects.append(side * (flagged - (flagged & side).sum() / n) / n)

    # A class's F1 is 2·correct ÷ (actual + predicted). The mean is over the classes that count.
    classes = int(max(truth.max(), predicted.max(), 1)) + 1
    correct = truth == predicted
    sizes = np.bincount(truth, minlength=classes) + np.bincount(predicted, minlength=classes)
    counts_in_mean = (sizes > 0) & (multiclass | (np.arange(classes) > 0))
    f1 = 2 * np.bincount(truth[correct], minlength=classes) / np.maximum(sizes, 1)
    weight = counts_in_mean / np.maximum(sizes, 1) / max(counts_in_mean.sum(), 1)
    effects.append(weight[truth] * (2 * correct - f1[truth]) - (weight * f1)[predicted])
    return np.array(effects)
