"""Several methods on several data sets: ranks, and the tests that Demšar (2006) recommends."""

import math

import numpy as np
from scipy import stats

ALPHA = 0.05


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """(data sets, methods), from 1 for the highest score. Ties share their mean."""
    return stats.rankdata(-scores, axis=1)


def friedman(scores: np.ndarray) -> tuple[float, float]:
    """χ² and p, corrected for ties. It needs three methods; with fewer both are NaN."""
    if scores.shape[1] < 3:
        return math.nan, math.nan
    if (scores == scores[:, :1]).all():
        return 0.0, 1.0
    found = stats.friedmanchisquare(*scores.T)
    return float(found.statistic), float(found.pvalue)


def signed_rank(first: np.ndarray, second: np.ndarray) -> float:
    """Wilcoxon's two-sided p. A data set on which the two tie is left out."""
    gaps = (first - second).round(12)
    return float(stats.wilcoxon(gaps[gaps != 0]).pvalue) if np.count_nonzero(gaps) > 1 else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def critical_difference(methods: int, data_sets: int) -> float:
    """Nemenyi's: the gap in mean rank beyond which two methods differ."""
    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(methods * (methods + 1) / (6 * data_sets)))


def data_sets_needed(methods: int) -> int:
    """The fewest on which a pair can differ after Holm's correction: on n data sets, Wilcoxon's p
    is at least 2 ÷ 2ⁿ."""
    return math.floor(math.log2(methods * (methods - 1) / ALPHA)) + 1
