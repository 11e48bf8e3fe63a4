"""The limits that a subset must keep, and the test of its measured errors against them."""

from dataclasses import dataclass
from typing import Self

from gpu_ids.study_options import Study

COUNT_RATIO, COUNT_SLACK = 1.25, 3
"""A level subset has at most this many times each kind of error, plus this many flows."""
TOTAL_RATIO, TOTAL_SLACK = 1.1, 2
"""The same limits for its false alarms and misses together."""
CLASS_MARGIN = 0.05
"""The recall that any one attack class may lose, unless the margin for all attacks is wider."""


@dataclass(frozen=True)
class ErrorCounts:
    """A detector's errors in one pass over the test rows. Repeated fits are averaged."""

    attacks: int
    benign: int
    misses: float
    false_alarms: float
    misnamed: float | None = None
    """For a multi-class model, the attacks that were not predicted as their own class."""

    @classmethod
    def of_rates(cls, attacks: int, benign: int, recall: float, fpr: float) -> Self:
        return cls(attacks, benign, round((1 - recall) * attacks, 6), round(fpr * benign, 6))

    @property
    def recall(self) -> float:
        return 1 - self.misses / max(self.attacks, 1)

    @property
    def fpr(self) -> float:
        return self.false_alarms / max(self.benign, 1)


@dataclass(frozen=True)
class Rule:
    """What "good enough" means in one study."""

    margin: float = Study.margin
    fpr_margin: float = Study.fpr_margin
    max_fpr: float | None = None
    margins_given: bool = False
    multiclass: bool = False

    @classmethod
    def of(cls, study: Study) -> Self:
        margins = study.margin, study.fpr_margin
        return cls(*margins, study.max_fpr, study.margins_given, study.multiclass)

    @property
    def compares_counts(self) -> bool:
        """Whether errors must be level in number. The user's own limits replace that test."""
        return not (self.margins_given or self.max_fpr)

    @property
    def class_margin(self) -> float:
        return max(CLASS_MARGIN, self.margin)

    def shortfall(self, reduced: ErrorCounts, full: ErrorCounts) -> str:
        """How the subset's measured errors break this rule; empty if they do not."""
        if self.compares_counts:
            is_kept = _are_level(reduced, full)
        else:
            is_kept = self.is_within_margins(reduced, full)
        if is_kept:
            return ""
        said = (
            f"it raises {reduced.false_alarms:,.0f} false alarms and misses {reduced.misses:,.0f} "
            f"attacks, against {full.false_alarms:,.0f} and {full.misses:,.0f}"
        )
        if reduced.misnamed is None:
            return said
        wrong = f"{reduced.misnamed:,.0f} the wrong class, against {full.misnamed:,.0f}"
        return f"{said}, and gives {wrong}"

    def is_within_margins(self, reduced: ErrorCounts, full: ErrorCounts) -> bool:
        """Under a budget both thresholds are set for it, so only recall is compared."""
        keeps_fpr = bool(self.max_fpr) or reduced.fpr <= full.fpr + self.fpr_margin
        return keeps_fpr and reduced.recall >= full.recall - self.margin


def is_level_once_moved(reduced: ErrorCounts, full: ErrorCounts) -> bool:
    """The test for a threshold that was chosen to raise no more false alarms than the baseline.

    That choice already favours the subset, so it gets one miss of slack and no ratio.
    """
    return reduced.misses <= full.misses + 1 and _are_level(reduced, full)


def _are_level(reduced: ErrorCounts, full: ErrorCounts) -> bool:
    kinds = [
        (reduced.false_alarms, full.false_alarms),
        (reduced.misses, full.misses),
        (reduced.misnamed or 0, full.misnamed or 0),
    ]
    total_limit = TOTAL_RATIO * (full.false_alarms + full.misses) + TOTAL_SLACK
    return reduced.false_alarms + reduced.misses <= total_limit and all(
        ours <= COUNT_RATIO * theirs + COUNT_SLACK for ours, theirs in kinds
    )
