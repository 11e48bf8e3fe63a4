"""One ROC curve for all the fits of a detector, and what it flags at any false-positive rate.

The fits share one threshold, since a deployed model's is set beforehand. Each fit has the same
weight, so a rate here is the mean of the fits' rates. A *side* is one of the two kinds of test row:
the attacks, or the benign flows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

MOST_SCORES = 1 << 16
"""Beyond this many distinct scores, neighbouring ones are merged, so that a row takes two bytes."""
_ROUNDING = 1e-9


class Scores(NamedTuple):
    """One fit's attack scores, dictionary-encoded: row i has the score ``values[codes[i]]``."""

    values: np.ndarray
    codes: np.ndarray

    @property
    def of_rows(self) -> np.ndarray:
        """The score of each row."""
        return self.values[self.codes]

    @classmethod
    def of(cls, scores: np.ndarray) -> Self:
        """Encode one score for each row."""
        codes, values = pd.factorize(scores, sort=True, use_na_sentinel=False)
        step = math.ceil(len(values) / MOST_SCORES)
        values = values[::step]
        return cls(values, (codes // step).astype(np.min_scalar_type(len(values) - 1)))


@dataclass(frozen=True)
class Rate:
    """A share of the attacks or of the benign flows, with the terms that give its variance."""

    value: float
    by_group: np.ndarray
    """The influence on ``value`` of each group of identical rows, which is one observation. The sum
    of their squares estimates the variance."""
    by_fit: np.ndarray
    """Each fit's own rate minus ``value``."""

    def __sub__(self, other: "Rate") -> "Rate":
        return Rate(
            self.value - other.value, self.by_group - other.by_group, self.by_fit - other.by_fit
        )


class Side:
    """The attacks, or the benign flows, that some fits tested, concatenated fit by fit."""

    def __init__(
        self,
        tests: Sequence[np.ndarray],
        is_member: np.ndarray,
        groups: np.ndarray,
        stands_for: Sequence[np.ndarray] = (),
    ) -> None:
        """If the test rows are samples, ``stands_for`` has each fit's weights for them."""
        self._masks = [is_member[test] for test in tests]
        self.rows = self.gather(tests)
        self.sizes = np.array([np.count_nonzero(mask) for mask in self._masks])
        """The number of these rows in each fit."""
        self.stands_for = self.gather(stands_for) if stands_for else None
        """The number of flows that each row stands for, or None if that is one."""
        self._fit_ends = np.cumsum(self.sizes)[:-1]
        # The weights sum to 1, and each fit that tested any such row gets an equal part.
        amounts = np.ones(len(self.rows)) if self.stands_for is None else self.stands_for
        totals = self._sums_by_fit(amounts) * np.count_nonzero(self.sizes)
        self.weights = amounts / np.repeat(totals, self.sizes)
        is_tested = np.bincount(groups[self.rows]) > 0
        self.groups = (np.cumsum(is_tested) - 1)[groups[self.rows]]
        """A number from 0 for each row, which identical rows share."""
        self.distinct = int(is_tested.sum())
        self.effective = self.distinct
        """The number of distinct rows that would, with equal weights, leave as much unseen."""
        if self.stands_for is not None and len(amounts):
            self.effective = round(self.distinct * amounts.mean() / amounts.max())
        self._group_weights = np.bincount(self.groups, self.weights)

    def gather(self, by_fit: Sequence[np.ndarray]) -> np.ndarray:
        """Pick this side's entries from arrays that each fit has for all its test rows."""
        return np.concatenate([each[mask] for each, mask in zip(by_fit, self._masks, strict=True)])

    def rate(self, flagged: np.ndarray) -> Rate:
        """The share of these rows that is flagged. A row may be flagged in part."""
        weighted = flagged * self.weights
        by_group = np.bincount(self.groups, weighted)
        value = float(by_group.sum())
        rates = self._sums_by_fit(weighted) * np.count_nonzero(self.sizes)
        by_fit = np.where(self.sizes > 0, rates - value, 0.0)
        return Rate(value, by_group - value * self._group_weights, by_fit)

    def _sums_by_fit(self, values: np.ndarray) -> np.ndarray:
        return np.array([fit.sum() for fit in np.split(values, self._fit_ends)])


class Sides(NamedTuple):
    """The tested attacks and the tested benign flows."""

    attacks: Side
    benign: Side

    @classmethod
    def of(
        cls,
        tests: Sequence[np.ndarray],
        labels: np.ndarray,
        groups: np.ndarray,
        stands_for: Sequence[np.ndarray] = (),
    ) -> Self:
        """Split each fit's test rows by their labels, of which 0 is benign."""
        return cls(*(Side(tests, mask, groups, stands_for) for mask in (labels > 0, labels == 0)))

    def point(self, caught: np.ndarray, alarms: np.ndarray) -> "Point":
        return Point(self.attacks.rate(caught), self.benign.rate(alarms), caught)

    def point_of(self, predictions: Sequence[np.ndarray]) -> "Point":
        """The operating point at the detector's own threshold, from its predicted classes."""
        caught = self.attacks.gather(predictions) > 0
        alarms = self.benign.gather(predictions) > 0
        return self.point(caught.astype(float), alarms.astype(float))


class Point(NamedTuple):
    """An operating point: a detector's rates at one threshold."""

    recall: Rate
    fpr: Rate
    caught: np.ndarray
    """1 for each tested attack that is flagged, or a fraction if it ties with the threshold."""


class Roc:
    """The pooled ROC curve of a detector's fits."""

    def __init__(self, sides: Sides, fits: Sequence[Scores]) -> None:
        values = np.unique(np.concatenate([fit.values for fit in fits]))
        # Rank 0 is the highest of the distinct scores.
        ranks = [
            (len(values) - 1 - np.searchsorted(values, fit.values)).astype(np.int32)[fit.codes]
            for fit in fits
        ]
        self._sides = sides
        self._attack_ranks = sides.attacks.gather(ranks)
        self._benign_ranks = sides.benign.gather(ranks)
        self.thresholds = np.append(values[::-1], -np.inf)
        """Descending. Flagging scores above threshold i gives ``recalls[i]`` and ``fprs[i]``."""
        self.recalls = _cumulative_share(self._attack_ranks, sides.attacks, len(values))
        self.fprs = _cumulative_share(self._benign_ranks, sides.benign, len(values))

    def recall_at(self, fpr: float) -> float:
        """The recall at that false-positive rate, interpolated along the curve."""
        whole, share = self._cut(fpr)
        return float(np.interp(whole + share, np.arange(len(self.recalls)), self.recalls))

    def reachable_recall(self, fpr: float) -> float:
        """The best recall within that rate at a real threshold, which cannot split equal scores."""
        return float(self.recalls[self._cut(fpr)[0]])

    def point_at(self, fpr: float) -> Point:
        """The point of the curve at that rate. Scores that tie there are flagged in part."""
        return self._point(*self._cut(fpr))

    def reachable_point(self, fpr: float) -> Point:
        """The last point within that rate that a real threshold can give."""
        return self._point(self._cut(fpr)[0], 0.0)

    def _point(self, whole: int, share: float) -> Point:
        flagged = np.clip(whole + share - np.arange(len(self.thresholds)), 0, 1)
        return self._sides.point(flagged[self._attack_ranks], flagged[self._benign_ranks])

    def _cut(self, fpr: float) -> tuple[int, float]:
        """How many distinct scores are flagged whole at that rate, and what share of the next."""
        fpr = max(fpr, 0)
        whole = int(np.searchsorted(self.fprs, fpr * (1 + _ROUNDING), "right")) - 1
        if whole == len(self.fprs) - 1:
            return whole, 0.0
        below, above = self.fprs[whole : whole + 2]
        return whole, max(0.0, float((fpr - below) / (above - below)))


def _cumulative_share(ranks: np.ndarray, side: Side, scores: int) -> np.ndarray:
    """The weighted share of a side's rows that has one of the 0, 1, 2, … highest scores."""
    return np.append(0, np.bincount(ranks, side.weights, scores).cumsum())
