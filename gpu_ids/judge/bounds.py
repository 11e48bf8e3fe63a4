"""Recall at a matched false-positive rate, with one-sided 95% bounds.

Three things move such a figure, and their reaches are added in squares: the draw of attacks, the
draw of benign flows, which moves the threshold along the ROC curve, and the seeds and folds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from gpu_ids.judge.roc import Point, Rate, Roc, Sides

RISK = 0.05
_Z = float(ndtri(1 - RISK))


class Bounds(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    of_fits: tuple[float, float] = (math.nan, math.nan)
    """How far the seeds and folds alone reach, down and up. More fits would shrink that."""


@dataclass(frozen=True)
class Design:
    """How the fits came about."""

    sides: Sides
    test_to_train: float
    risk_of_fits: float = RISK
    """Only the fits' part changes as rounds are added, so it alone pays for repeated looks."""
    shared: float = 0.0
    """The share of the variance between fits that comes of their common training rows, and so
    does not average out."""
    cases: np.ndarray | None = None
    """Where each fold leaves out a file or an attack: which of them each fit tested."""
    is_seeded: bool = False
    """Whether the seed changes either detector."""
    sensitive_to_init: bool = False
    """Whether a model's random start can decide if it catches a whole class."""

    def between_row_half_width(self, by_group: np.ndarray) -> float:
        """Nadeau and Bengio's factor allows for the luck of the training rows."""
        return _Z * math.sqrt((1 + self.test_to_train) * (by_group**2).sum())

    def between_fit_half_width(self, by_fit: np.ndarray) -> float:
        if self.cases is not None:  # a file that is left out again is no new evidence
            by_fit = np.array([by_fit[self.cases == c].mean() for c in np.unique(self.cases)])
        if (n := len(by_fit)) < 2:
            return 0.0 if self.cases is None else math.inf
        t = stdtrit(n - 1, 1 - self.risk_of_fits)
        return float(t * math.sqrt((1 / n + self.shared) * by_fit.var(ddof=1)))


class _Threshold(NamedTuple):
    """One that was set on the test's benign flows, and the rate that it was set to."""

    roc: Roc
    rate: Rate
    sign: int


def risk_at(look: int, looks: int) -> float:
    """The looks, numbered from 1, share ``RISK``. The last has most, since nothing follows it."""
    if looks == 1:
        return RISK
    return 0.6 * RISK if look == looks else 0.4 * RISK / (looks - 1)


def unseen_share(distinct: int) -> float:
    """What did not happen in n distinct rows may still happen to this share: about 3 ÷ n."""
    return 1 - RISK ** (1 / max(distinct, 1))


def recall_at(roc: Roc, fpr: float, design: Design) -> Bounds:
    point = roc.point_at(fpr)
    found = _bounds(point.recall, [_Threshold(roc, point.fpr, 1)], fpr, design)
    return found._replace(low=max(found.low, 0.0))


def change_from(baseline: Point, roc: Roc, slack: float, design: Design) -> Bounds:
    """Recall at the baseline's own false-positive rate plus ``slack``, less the baseline's."""
    fpr = baseline.fpr.value + slack
    point = roc.point_at(fpr)
    threshold = _Threshold(roc, point.fpr - baseline.fpr, 1)
    return _bounds(point.recall - baseline.recall, [threshold], fpr, design)


def change_at(budget: float, baseline: Roc, roc: Roc, design: Design) -> Bounds:
    """Recall less the baseline's, each with its threshold set for the budget."""
    ours, theirs = roc.point_at(budget), baseline.point_at(budget)
    thresholds = [_Threshold(roc, ours.fpr, 1), _Threshold(baseline, theirs.fpr, -1)]
    return _bounds(ours.recall - theirs.recall, thresholds, budget, design)


def paired_change(change: Rate, design: Design) -> Bounds:
    """Bounds for a change in a share of the attacks that depends on no threshold."""
    return _bounds(change, [], 0.0, design)


def _bounds(recall: Rate, thresholds: Sequence[_Threshold], fpr: float, design: Design) -> Bounds:
    attacks, benign = design.sides
    # As in Wilson's interval, the reach stays honest where few rows, or none, are called otherwise.
    unseen = unseen_share(attacks.distinct) / 2
    of_attacks = unseen + math.hypot(design.between_row_half_width(recall.by_group), unseen)
    ends, of_fits = [], []
    for direction in (-1, 1):
        by_group, by_fit, of_unseen = np.zeros(benign.distinct), recall.by_fit, []
        for roc, rate, sign in thresholds:
            seen = design.between_row_half_width(rate.by_group)
            reach = max(seen, unseen_share(benign.distinct))
            # The slope over the whole reach, on this side: an ROC curve bends sharply near 0.
            moved = roc.recall_at(fpr + direction * sign * reach) - roc.recall_at(fpr)
            slope = sign * abs(moved) / reach
            by_group, by_fit = by_group + slope * rate.by_group, by_fit - slope * rate.by_fit
            of_unseen.append(slope * math.sqrt(reach**2 - seen**2))
        of_fits.append(design.between_fit_half_width(by_fit))
        whole = math.hypot(
            of_attacks, design.between_row_half_width(by_group), sum(of_unseen), of_fits[-1]
        )
        ends.append(float(np.clip(recall.value + direction * whole, -1, 1)))
    return Bounds(recall.value, ends[0], ends[1], (of_fits[0], of_fits[1]))
