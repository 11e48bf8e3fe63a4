"""One-sided 95% confidence bounds on recall, and on changes in it, at a given false-positive rate.

Three independent sources of error are combined as a root sum of squares:

    bound = estimate ± √(h_attacks² + h_benign² + h_fits²)

The half-widths h come from the sample of attacks; from the sample of benign flows, which moves the
threshold along the ROC curve; and from the seeds and folds. "Bounds" in docs/method.md has each
formula.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from gpu_ids.judge.roc import Point, Rate, Roc, Sides

RISK = 0.05
"""The significance level α of each one-sided bound."""
_Z = float(ndtri(1 - RISK))


class Bounds(NamedTuple):
    """An estimate with its lower and upper confidence bounds. All are NaN if it is not known."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    fit_half_widths: tuple[float, float] = (math.nan, math.nan)
    """The term h_fits of the lower and of the upper bound. More fits would shrink it."""


@dataclass(frozen=True)
class Design:
    """How the fits were sampled, which decides how wide the bounds must be."""

    sides: Sides
    test_to_train: float
    """The number of test rows divided by the number of training rows."""
    fit_risk: float = RISK
    """The α for h_fits. Only that term changes as rounds are added, so alpha spending applies to it
    alone."""
    shared_variance: float = 0.0
    """The share ρ of the variance between fits that is due to their common training rows, and so
    does not average out."""
    left_out: np.ndarray | None = None
    """The number of the file or attack family that each fit left out, if the split works that
    way."""
    is_seeded: bool = False
    """Whether the seed changes either detector."""
    sensitive_to_init: bool = False
    """Whether a model's random start can decide if it catches a whole class."""

    def between_row_half_width(self, by_group: np.ndarray) -> float:
        """The half-width due to the sample of test rows: z·√((1 + test ÷ train) · V).

        V is the sum of the squared influences in ``by_group``. The factor follows Nadeau and
        Bengio, and allows for the sample of training rows.
        """
        return _Z * math.sqrt((1 + self.test_to_train) * (by_group**2).sum())

    def between_fit_half_width(self, by_fit: np.ndarray) -> float:
        """The half-width due to seeds and folds: t·√((1/k + ρ) · S²), for k fits of variance S²."""
        if self.left_out is not None:
            # Leaving the same file out again is no new evidence, so its repeats count as one fit.
            by_fit = np.array([by_fit[self.left_out == c].mean() for c in np.unique(self.left_out)])
        fits = len(by_fit)
        if fits < 2:
            return 0.0 if self.left_out is None else math.inf
        t = stdtrit(fits - 1, 1 - self.fit_risk)
        return float(t * math.sqrt((1 / fits + self.shared_variance) * by_fit.var(ddof=1)))


class _EstimatedThreshold(NamedTuple):
    """A threshold that was placed using the benign test flows, and so has sampling error."""

    roc: Roc
    fpr: Rate
    """The measured false-positive rate, or difference of rates, that placed it."""
    sign: int
    """1 if this detector's recall is added to the estimate, and -1 if it is subtracted."""


def risk_at(look: int, looks: int) -> float:
    """Alpha spending: the part of ``RISK`` for one of several checks, numbered from 1.

    The last check gets 60%, since nothing follows it. The interim checks share the rest.
    """
    if looks == 1:
        return RISK
    return 0.6 * RISK if look == looks else 0.4 * RISK / (looks - 1)


def rule_of_three(distinct: int) -> float:
    """The rule of three: the 95% upper bound on a rate of which n distinct rows showed no case.

    It is 1 − 0.05^(1/n), or about 3/n.
    """
    return 1 - RISK ** (1 / max(distinct, 1))


def recall_at(roc: Roc, fpr: float, design: Design) -> Bounds:
    """Bounds on one detector's recall at the false-positive rate ``fpr``."""
    point = roc.point_at(fpr)
    found = _bounds(point.recall, [_EstimatedThreshold(roc, point.fpr, 1)], fpr, design)
    return found._replace(low=max(found.low, 0.0))


def change_from(baseline: Point, roc: Roc, fpr_allowance: float, design: Design) -> Bounds:
    """Bounds on R(F₀ + allowance) − R₀, where the baseline has recall R₀ and FPR F₀."""
    fpr = baseline.fpr.value + fpr_allowance
    point = roc.point_at(fpr)
    threshold = _EstimatedThreshold(roc, point.fpr - baseline.fpr, 1)
    return _bounds(point.recall - baseline.recall, [threshold], fpr, design)


def change_at(budget: float, baseline: Roc, roc: Roc, design: Design) -> Bounds:
    """Bounds on R(F) − R₀(F), where both detectors are read at the false-positive budget F."""
    point = roc.point_at(budget)
    baseline_point = baseline.point_at(budget)
    thresholds = [
        _EstimatedThreshold(roc, point.fpr, 1),
        _EstimatedThreshold(baseline, baseline_point.fpr, -1),
    ]
    return _bounds(point.recall - baseline_point.recall, thresholds, budget, design)


def paired_change(change: Rate, design: Design) -> Bounds:
    """Bounds on a change in a share of the attacks that depends on no threshold."""
    return _bounds(change, [], 0.0, design)


def _bounds(
    recall: Rate, thresholds: Sequence[_EstimatedThreshold], fpr: float, design: Design
) -> Bounds:
    """Bound ``recall`` from below and from above, by the formula in the module's docstring."""
    # As in the Wilson interval, the half-width stays at 3/n or more even if no variance is seen.
    floor = rule_of_three(design.sides.attacks.effective) / 2
    h_attacks = floor + math.hypot(design.between_row_half_width(recall.by_group), floor)
    h_benign_low, h_fits_low = _threshold_and_fit_terms(recall, thresholds, fpr, design, -1)
    h_benign_high, h_fits_high = _threshold_and_fit_terms(recall, thresholds, fpr, design, 1)
    low = recall.value - math.hypot(h_attacks, h_benign_low, h_fits_low)
    high = recall.value + math.hypot(h_attacks, h_benign_high, h_fits_high)
    return Bounds(
        recall.value,
        float(np.clip(low, -1, 1)),
        float(np.clip(high, -1, 1)),
        (h_fits_low, h_fits_high),
    )


def _threshold_and_fit_terms(
    recall: Rate,
    thresholds: Sequence[_EstimatedThreshold],
    fpr: float,
    design: Design,
    direction: int,
) -> tuple[float, float]:
    """The terms h_benign and h_fits, for the lower bound (``direction`` -1) or the upper one (1).

    This is the delta method: an error in the false-positive rate becomes an error in recall through
    the slope of the ROC curve.
    """
    benign = design.sides.benign
    by_group = np.zeros(benign.distinct)
    by_fit = recall.by_fit
    from_floor = 0.0
    for roc, rate, sign in thresholds:
        measured_width = design.between_row_half_width(rate.by_group)
        width = max(measured_width, rule_of_three(benign.distinct))
        # A secant over the whole half-width, not a tangent: an ROC curve bends sharply near 0.
        rise = roc.recall_at(fpr + direction * sign * width) - roc.recall_at(fpr)
        slope = sign * abs(rise) / width
        by_group = by_group + slope * rate.by_group
        by_fit = by_fit - slope * rate.by_fit
        from_floor += slope * math.sqrt(width**2 - measured_width**2)
    h_benign = math.hypot(design.between_row_half_width(by_group), from_floor)
    return h_benign, design.between_fit_half_width(by_fit)
