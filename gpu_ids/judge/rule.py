"""The limits on a subset's errors, and the test of its measured errors against them.

By default the errors must be *level* with the baseline's: about as few false alarms, and about as
few misses. Margins or a budget from the user replace that test.
"""

from dataclasses import dataclass
from typing import Self

from gpu_ids.study_options import Study

COUNT_RATIO, COUNT_SLACK = 1.25, 3
"""A level subset has at most ``COUNT_RATIO`` times each kind of error, plus ``COUNT_SLACK``."""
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
    """The number of attacks not predicted as their own class, if the model is multi-class."""
    resolution: float = 1.0
    """What one error adds to these counts. It is above 1 if they are scaled up from a sample."""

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
    """What "good enough" means in one study. The fields are those of ``Study``."""

    margin: float = Study.margin
    fpr_margin: float = Study.fpr_margin
    max_fpr: float | None = None
    margins_given: bool = False
    multiclass: bool = False

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(
            study.margin, study.fpr_margin, study.max_fpr, study.margins_given, study.multiclass
        )

    @property
    def compares_counts(self) -> bool:
        """Whether errors must be level in number. The user's own limits replace that test."""
        return not (self.margins_given or self.max_fpr)

    @property
    def class_margin(self) -> float:
        """The recall that any one attack class may lose."""
        return max(CLASS_MARGIN, self.margin)

    def shortfall(self, reduced: ErrorCounts, full: ErrorCounts) -> str:
        """How the subset's measured errors break this rule, in words; empty if they do not."""
        if self.compares_counts:
            passes = _are_level(reduced, full)
        else:
            passes = self.is_within_margins(reduced, full)
        if passes:
            return ""
        description = (
            f"it raises {reduced.false_alarms:,.0f} false alarms and misses {reduced.misses:,.0f} "
            f"attacks, against {full.false_alarms:,.0f} and {full.misses:,.0f}"
        )
        if reduced.misnamed is None:
            return description
        wrong = f"{reduced.misnamed:,.0f} the wrong class, against {full.misnamed:,.0f}"
        return f"{description}, and gives {wrong}"

    def is_within_margins(self, reduced: ErrorCounts, full: ErrorCounts) -> bool:
        """Whether the measured rates are within the margins of the baseline's.

        Under a budget both thresholds are already set for it, so only recall is compared.
        """
        keeps_fpr = bool(self.max_fpr) or reduced.fpr <= full.fpr + self.fpr_margin
        return keeps_fpr and reduced.recall >= full.recall - self.margin


def is_level_once_moved(reduced: ErrorCounts, full: ErrorCounts) -> bool:
    """Whether a subset is level at a threshold chosen to match the baseline's false alarms.

    That choice already favours the subset, so it may miss only one more attack than the baseline.
    """
    return reduced.misses <= full.misses + full.resolution and _are_level(reduced, full)


def _are_level(reduced: ErrorCounts, full: ErrorCounts) -> bool:
    kinds = [
        (reduced.false_alarms, full.false_alarms),
        (reduced.misses, full.misses),
        (reduced.misnamed or 0, full.misnamed or 0),
    ]
    total_limit = TOTAL_RATIO * (full.false_alarms + full.misses) + TOTAL_SLACK * full.resolution
    return reduced.false_alarms + reduced.misses <= total_limit and all(
        count <= COUNT_RATIO * full_count + COUNT_SLACK * full.resolution
        for count, full_count in kinds
    )
