"""95% intervals of the difference between a reduced detector and the full one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Interval(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def over_folds(differences: np.ndarray, test_to_train: float, distinct: int) -> Interval:
    """Nadeau and Bengio's corrected resampled t, which allows for the folds' shared rows."""
    defined = differences[~np.isnan(differences)]
    if not len(defined):
        return Interval()
    return _around(defined.mean(), t_half_width(defined, test_to_train), distinct)


def over_seeds_and_rows(differences: np.ndarray, row_variance: float, distinct: int) -> Interval:
    """One split: the spread between seeds plus that of drawing test rows, by Welch's t."""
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
    """How the mean differences in recall, FPR and F1 would vary with the draw of test rows.

    ``pairs`` holds each seed's reduced and full predictions. This is what a bootstrap of distinct
    rows estimates, in closed form: identical rows are drawn together, being one observation.
    """
    influence = np.zeros((3, len(truth)))
    for reduced, full in pairs:
        influence += _influence(truth, reduced, multiclass) - _influence(truth, full, multiclass)
    influence /= len(pairs)
    return np.array([(np.bincount(groups, row) ** 2).sum() for row in influence])


SHARED_ERROR = 0.05
"""The relative error that all of one run's ratios of times share, as from the state of its caches.
Their spread cannot show it. See ``benchmarks/time_intervals.py``."""


def time_saved(reduced: np.ndarray, full: np.ndarray, test_to_train: float) -> Interval:
    """1 − reduced ÷ full for paired times. The interval is taken on the log of that ratio."""
    share = reduced.mean() / full.mean()
    if len(full) < 2:
        return Interval(1 - share)
    half = t_half_width(reduced / reduced.mean() - full / full.mean(), test_to_train)
    half = math.hypot(half, 1.96 * SHARED_ERROR)
    return Interval(1 - share, 1 - share * math.exp(half), 1 - share * math.exp(-half))


def t_half_width(values: np.ndarray, test_to_train: float) -> float:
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
    """(3, n) the first-order effect of each row on recall, FPR and F1."""
    flagged, rows = predicted > 0, []
    for side in (truth > 0, truth == 0):
        n = max(side.sum(), 1)
        rows.append(side * (flagged - (flagged & side).sum() / n) / n)
    classes = int(max(truth.max(), predicted.max(), 1)) + 1
    right = truth == predicted
    sizes = np.bincount(truth, minlength=classes) + np.bincount(predicted, minlength=classes)
    judged = (sizes > 0) & (multiclass | (np.arange(classes) > 0))
    f1 = 2 * np.bincount(truth[right], minlength=classes) / np.maximum(sizes, 1)
    weight = judged / np.maximum(sizes, 1) / max(judged.sum(), 1)
    rows.append(weight[truth] * (2 * right - f1[truth]) - (weight * f1)[predicted])
    return np.array(rows)
