"""One ROC curve for all the fits of a detector, and what it flags at any false-positive rate.

The fits share a threshold, as a deployed model has one that was set beforehand. Each fit weighs the
same, so a rate here is the mean of the fits' rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

MOST_SCORES = 1 << 16
"""A fit that gives more distinct scores has its neighbours tied, so that a row takes two bytes."""
_ROUNDING = 1e-9


class Scores(NamedTuple):
    """One fit's attack scores: row i has ``values[codes[i]]``."""

    values: np.ndarray
    codes: np.ndarray

    @property
    def of_rows(self) -> np.ndarray:
        return self.values[self.codes]

    @classmethod
    def of(cls, scores: np.ndarray) -> Self:
        codes, values = pd.factorize(scores, sort=True, use_na_sentinel=False)
        step = -(-len(values) // MOST_SCORES)
        values = values[::step]
        return cls(values, (codes // step).astype(np.min_scalar_type(len(values) - 1)))


@dataclass(frozen=True)
class Rate:
    """A share of the attacks or of the benign flows, with what makes it vary."""

    value: float
    by_group: np.ndarray
    """How far each set of identical rows pulls it. They are one observation."""
    by_fit: np.ndarray
    """How far each fit is from it."""

    def __sub__(self, other: "Rate") -> "Rate":
        return Rate(
            self.value - other.value, self.by_group - other.by_group, self.by_fit - other.by_fit
        )


class Side:
    """The attacks, or the benign flows, that some fits tested: one fit's after another's."""

    def __init__(self, tests: Sequence[np.ndarray], is_member: np.ndarray, groups: np.ndarray):
        self._masks = [is_member[test] for test in tests]
        self.rows = self.gather(tests)
        self.sizes = np.array([np.count_nonzero(mask) for mask in self._masks])
        self.weights = np.repeat(
            1 / np.maximum(self.sizes * np.count_nonzero(self.sizes), 1), self.sizes
        )
        is_tested = np.bincount(groups[self.rows]) > 0
        self.groups = (np.cumsum(is_tested) - 1)[groups[self.rows]]
        self.distinct = int(is_tested.sum())
        self._group_weights = np.bincount(self.groups, self.weights)

    def gather(self, by_fit: Sequence[np.ndarray]) -> np.ndarray:
        """This side's part of something that each fit has for its test rows."""
        return np.concatenate([each[mask] for each, mask in zip(by_fit, self._masks, strict=True)])

    def rate(self, flagged: np.ndarray) -> Rate:
        by_group = np.bincount(self.groups, flagged * self.weights)
        value = float(by_group.sum())
        fits = np.split(flagged, np.cumsum(self.sizes)[:-1])
        by_fit = np.array([fit.mean() - value if len(fit) else 0.0 for fit in fits])
        return Rate(value, by_group - value * self._group_weights, by_fit)


class Sides(NamedTuple):
    attacks: Side
    benign: Side

    @classmethod
    def of(cls, tests: Sequence[np.ndarray], labels: np.ndarray, groups: np.ndarray) -> Self:
        """``tests`` holds each fit's row numbers."""
        return cls(Side(tests, labels > 0, groups), Side(tests, labels == 0, groups))

    def point(self, caught: np.ndarray, alarms: np.ndarray) -> "Point":
        return Point(self.attacks.rate(caught), self.benign.rate(alarms), caught)

    def point_of(self, predictions: Sequence[np.ndarray]) -> "Point":
        """Where a detector stands by each fit's own calls."""
        return self.point(*((side.gather(predictions) > 0).astype(float) for side in self))


class Point(NamedTuple):
    recall: Rate
    fpr: Rate
    caught: np.ndarray
    """For each tested attack, 1 if it is flagged; a share, if it ties with the threshold."""


class Roc:
    def __init__(self, sides: Sides, fits: Sequence[Scores]) -> None:
        values = np.unique(np.concatenate([fit.values for fit in fits]))
        places = [
            (len(values) - 1 - np.searchsorted(values, fit.values)).astype(np.int32)[fit.codes]
            for fit in fits
        ]
        self._sides, self._places = sides, [side.gather(places) for side in sides]
        self.thresholds = np.append(values[::-1], -np.inf)
        """Falling. The scores above each give the recall and the rate of the same index."""
        self.recalls, self.fprs = (
            np.append(0, np.bincount(of_side, side.weights, len(values)).cumsum())
            for side, of_side in zip(sides, self._places, strict=True)
        )

    def recall_at(self, fpr: float) -> float:
        whole, share = self._cut(fpr)
        return float(np.interp(whole + share, np.arange(len(self.recalls)), self.recalls))

    def reachable_recall(self, fpr: float) -> float:
        """By a real threshold, which cannot part equal scores."""
        return float(self.recalls[self._cut(fpr)[0]])

    def point_at(self, fpr: float) -> Point:
        """The point of the curve at that rate. Scores that tie there are flagged in part."""
        return self._point(*self._cut(fpr))

    def reachable_point(self, fpr: float) -> Point:
        """The last point within that rate that a real threshold can give."""
        return self._point(self._cut(fpr)[0], 0.0)

    def _point(self, whole: int, share: float) -> Point:
        flagged = np.clip(whole + share - np.arange(len(self.thresholds)), 0, 1)
        return self._sides.point(*(flagged[places] for places in self._places))

    def _cut(self, fpr: float) -> tuple[int, float]:
        """How many distinct scores are flagged whole at that rate, and what share of the next."""
        fpr = max(fpr, 0)
        whole = int(np.searchsorted(self.fprs, fpr * (1 + _ROUNDING), "right")) - 1
        if whole == len(self.fprs) - 1:
            return whole, 0.0
        below, above = self.fprs[whole : whole + 2]
        return whole, max(0.0, float((fpr - below) / (above - below)))
