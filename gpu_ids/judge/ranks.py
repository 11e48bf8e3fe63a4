"""Several methods on several data sets: ranks, and the tests that Demšar (2006) recommends."""

import math

import numpy as np
from scipy import stats

ALPHA = 0.05


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """Rank the methods on each data set, from 1 for the highest score. Ties get their mean rank.

    ``scores`` has a row for each data set and a column for each method.
    """
    return stats.rankdata(-scores, axis=1)


def friedman(scores: np.ndarray) -> tuple[float, float]:
    """The χ² and p of Friedman's test, corrected for ties. Both are NaN for under three methods."""
    if scores.shape[1] < 3:
        return math.nan, math.nan
    if (scores == scores[:, :1]).all():
        return 0.0, 1.0
    found = stats.friedmanchisquare(*scores.T)
    return float(found.statistic), float(found.pvalue)


def signed_rank(first: np.ndarray, second: np.ndarray) -> float:
    """The two-sided p of Wilcoxon's signed-rank test. Data sets with a tie are left out."""
    differences = (first - second).round(12)
    differences = differences[differences != 0]
    if len(differences) < 2:
        return 1.0
    return float(stats.wilcoxon(differences).pvalue)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction of p values for multiple comparisons."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def critical_difference(methods: int, data_sets: int) -> float:
    """Nemenyi's critical difference: the gap in mean rank beyond which two methods differ."""
    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(methods * (methods + 1) / (6 * data_sets)))


def data_sets_needed(methods: int) -> int:
    """The fewest data sets on which two methods can differ after Holm's correction.

    On n data sets, Wilcoxon's p is at least 2 ÷ 2ⁿ.
    """
    return math.floor(math.log2(methods * (methods - 1) / ALPHA)) + 1
