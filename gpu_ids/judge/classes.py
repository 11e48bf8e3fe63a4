"""Recall on each kind of attack, and whether a subset loses one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtrc, ndtri, stdtrit

from gpu_ids.judge.bounds import RISK
from gpu_ids.judge.roc import Side

LOST = 0.1
"""The fall in a class's recall that counts as losing it."""
MOSTLY = 0.5
"""Below this recall, a class is said to be mostly missed."""
JUDGED_FROM = 3
"""The recall of a class with fewer distinct flows is chance, and is not compared."""
SCORED_FROM, SCORED_BELOW = 5, 200
"""A class of this many distinct flows is too small for its recall to show a loss, so its mean
score is compared too."""


class AttackClasses:
    """The tested attacks, sorted into classes or into families. Answers have an entry a kind."""

    def __init__(self, attacks: Side, kinds: np.ndarray) -> None:
        """``kinds`` has a number for each row of the table."""
        self._kind, self.numbers = pd.factorize(kinds[attacks.rows], sort=True)
        count, fits = len(self.numbers), len(attacks.sizes)
        self._cell = self._kind * fits + np.repeat(np.arange(fits), attacks.sizes)
        self.tested = np.bincount(self._cell, minlength=count * fits).reshape(count, fits)
        """(kinds, fits) rows."""
        self._group, pairs = pd.factorize(attacks.groups * count + self._kind)
        self._kind_of_group = pairs % max(count, 1)
        self.distinct = np.bincount(self._kind_of_group, minlength=count)
        self.rows = np.bincount(self._kind[~pd.Index(attacks.rows).duplicated()], minlength=count)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each class's mean of a value given for each tested attack, such as being caught."""
        return self._caught(values).sum(axis=1) / self.tested.sum(axis=1)

    def recall_bounds(self, caught: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's, on distinct rows; each is one-sided."""
        share, pull = self.mean(caught), ndtri(1 - RISK) ** 2 / self.distinct
        reach = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
        low, high = ((share + pull / 2 + end) / (1 + pull) for end in (-reach, reach))
        return low.clip(0, share), high.clip(share, 1)

    def lost(
        self, reduced: np.ndarray, full: np.ndarray, allow_for_seeds: bool, margin: float = 0.0
    ) -> np.ndarray:
        """Ten points count if a sign test on the distinct rows agrees. A class too small for that
        test must lose half. Where seeds matter, a t test on the fits must agree as well.
        A fall that is within the ``margin`` never counts."""
        change = np.bincount(self._group, reduced - full).round(9)
        worse, better = (
            np.bincount(self._kind_of_group[rows], minlength=len(self.numbers))
            for rows in (change < 0, change > 0)
        )
        fall = (self.mean(full) - self.mean(reduced)).round(9)
        by_rows = ((fall >= LOST) & (bdtr(better, worse + better, 0.5) < RISK)) | (
            (fall >= 0.5) & (worse >= 3)
        )
        by_rows &= fall > margin
        if not allow_for_seeds:
            return by_rows
        return by_rows & np.array([self._is_sure(each) for each in self._by_fit(full - reduced)])

    def recall_falls(self, reduced: np.ndarray, full: np.ndarray, margin: float) -> np.ndarray:
        """Whether each class's recall falls by more than the margin plus one distinct flow."""
        fall = self.mean(full) - self.mean(reduced)
        return (self.distinct >= JUDGED_FROM) & ((fall - margin - 1 / self.distinct).round(9) > 0)

    def scores_fall(self, reduced: np.ndarray, full: np.ndarray, margin: float) -> np.ndarray:
        """Whether each small class's mean score falls by more than the margin plus a quarter of one
        flow's score. Flows that are only just caught warn that others like them will be missed."""
        is_small = (self.distinct >= SCORED_FROM) & (self.distinct < SCORED_BELOW)
        fall = self.mean(full) - self.mean(reduced)
        return is_small & (fall > margin + 0.25 / self.distinct)

    def varies_between_fits(self, caught: np.ndarray) -> bool:
        """Whether some class is caught in one fit and missed in another, far beyond what the draw
        of its rows explains."""
        for k, recalls in enumerate(self._by_fit(caught)):
            if np.ptp(recalls) >= 0.5:
                sizes = self.tested[k][self.tested[k] > 0] * self.distinct[k] / self.rows[k]
                mean = np.average(recalls, weights=sizes)
                spread = (sizes * (recalls - mean) ** 2).sum() / (mean * (1 - mean))
                if chdtrc(len(recalls) - 1, spread) < 1e-4:
                    return True
        return False

    def _is_sure(self, falls: np.ndarray) -> bool:
        """Any of the classes could be the unlucky one, so they share the risk."""
        if (n := len(falls)) < 2:
            return False
        t = stdtrit(n - 1, 1 - RISK / len(self.numbers))
        return bool(falls.mean() > t * falls.std(ddof=1) / np.sqrt(n))

    def _caught(self, caught: np.ndarray) -> np.ndarray:
        return np.bincount(self._cell, caught, self.tested.size).reshape(self.tested.shape)

    def _by_fit(self, caught: np.ndarray) -> Sequence[np.ndarray]:
        """Each kind's recall in the fits that tested it."""
        sums = zip(self._caught(caught), self.tested, strict=True)
        return [found[rows > 0] / rows[rows > 0] for found, rows in sums]


def exact_figures(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """For each class of a (true, called) matrix. One never called has a precision of 0."""
    right, actual, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    ratios = {"precision": called, "recall": actual, "f1": (actual + called) / 2}
    return {name: right / np.where(whole > 0, whole, 1) for name, whole in ratios.items()}
