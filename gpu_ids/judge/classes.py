"""Recall on each attack class, and the tests of whether a subset loses one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtrc, ndtri, stdtrit

from gpu_ids.judge.bounds import RISK
from gpu_ids.judge.roc import Side

LOST_FALL = 0.1
"""The fall in a class's recall that counts as losing it, if a sign test agrees."""
LARGE_FALL = 0.5
"""A fall this large needs no sign test, which a tiny class could never pass."""
MOSTLY_MISSED_BELOW = 0.5
"""A class with less recall than this is reported as mostly missed."""
FEWEST_FOR_RECALL = 3
"""The recall of a class with fewer distinct flows than this is too noisy to compare."""
FEWEST_FOR_SCORES = 5
SMALL_CLASS = 200
"""Mean scores are also compared for a class with at least ``FEWEST_FOR_SCORES`` distinct flows
and fewer than this, since its recall alone could hide a loss."""


class AttackClasses:
    """The tested attacks, sorted into classes or into families of classes.

    Methods take arrays with a value for each tested attack, in the order of ``attacks.rows``. Most
    return an array with an entry for each class, in the order of ``numbers``.
    """

    def __init__(self, attacks: Side, class_of_row: np.ndarray) -> None:
        """``class_of_row`` is the class or family number of each row of the table."""
        class_index, self.numbers = pd.factorize(class_of_row[attacks.rows], sort=True)
        classes = len(self.numbers)
        fits = len(attacks.sizes)
        self._class_and_fit = class_index * fits + np.repeat(np.arange(fits), attacks.sizes)
        tested = np.bincount(self._class_and_fit, minlength=classes * fits)
        self.tested = tested.reshape(classes, fits)
        """The number of rows of each class that each fit tested."""
        self._stands_for = attacks.stands_for
        self._flows = self._sums_by_fit(np.ones(len(class_index)))
        """The same as ``tested``, or the flows that those rows stand for if they are a sample."""
        self._group, group_and_class = pd.factorize(attacks.groups * classes + class_index)
        self._class_of_group = group_and_class % max(classes, 1)
        self.distinct = np.bincount(self._class_of_group, minlength=classes)
        """The number of distinct tested rows in each class."""
        is_first_test = ~pd.Index(attacks.rows).duplicated()
        self.rows = np.bincount(class_index[is_first_test], minlength=classes)
        """The number of tested rows in each class, however many fits tested each."""

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each class's mean value. If the values say whether an attack was caught, its recall."""
        return self._sums_by_fit(values).sum(axis=1) / self._flows.sum(axis=1)

    def recall_bounds(self, caught: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One-sided 95% Wilson bounds on each class's recall p, from its n distinct rows.

        With w = z²/n, they are (p + w/2 ± √(w·p·(1 − p) + w²/4)) ÷ (1 + w).
        """
        p = self.mean(caught)
        w = ndtri(1 - RISK) ** 2 / self.distinct
        half_width = np.sqrt(w * np.maximum(p * (1 - p), 0) + w**2 / 4)
        low = (p + w / 2 - half_width) / (1 + w)
        high = (p + w / 2 + half_width) / (1 + w)
        return low.clip(0, p), high.clip(p, 1)

    def lost(
        self, reduced: np.ndarray, full: np.ndarray, allow_for_seeds: bool, margin: float = 0.0
    ) -> np.ndarray:
        """Whether the subset surely loses each class.

        Recall must fall by more than ``margin``. It must also fall by ``LOST_FALL`` with a
        one-sided sign test on the distinct rows agreeing, or by ``LARGE_FALL`` on at least three of
        them. With ``allow_for_seeds``, a t test on the fits must agree as well.
        """
        change = np.bincount(self._group, reduced - full).round(9)
        worse = np.bincount(self._class_of_group[change < 0], minlength=len(self.numbers))
        better = np.bincount(self._class_of_group[change > 0], minlength=len(self.numbers))
        fall = (self.mean(full) - self.mean(reduced)).round(9)
        is_significant = (fall >= LOST_FALL) & (bdtr(better, worse + better, 0.5) < RISK)
        is_large = (fall >= LARGE_FALL) & (worse >= 3)
        is_lost = (is_significant | is_large) & (fall > margin)
        if not allow_for_seeds:
            return is_lost
        falls_by_class = self._means_by_fit(full - reduced)
        return is_lost & np.array([self._fits_agree(falls) for falls in falls_by_class])

    def recall_falls(self, reduced: np.ndarray, full: np.ndarray, margin: float) -> np.ndarray:
        """Whether each class's recall falls by more than the margin plus one distinct flow."""
        fall = self.mean(full) - self.mean(reduced)
        excess = (fall - margin - 1 / self.distinct).round(9)
        return (self.distinct >= FEWEST_FOR_RECALL) & (excess > 0)

    def scores_fall(self, reduced: np.ndarray, full: np.ndarray, margin: float) -> np.ndarray:
        """Whether each small class's mean score falls by more than margin + 0.25/n, for n flows.

        Flows that are only just caught warn that others like them will be missed.
        """
        is_small = (self.distinct >= FEWEST_FOR_SCORES) & (self.distinct < SMALL_CLASS)
        fall = self.mean(full) - self.mean(reduced)
        return is_small & (fall > margin + 0.25 / self.distinct)

    def varies_between_fits(self, caught: np.ndarray) -> bool:
        """Whether some class is caught in one fit and missed in another.

        Its recall must span 50 points, and a χ² test of homogeneity must give p < 0.0001.
        """
        for k, recalls in enumerate(self._means_by_fit(caught)):
            if np.ptp(recalls) >= 0.5:
                sizes = self.tested[k][self.tested[k] > 0] * self.distinct[k] / self.rows[k]
                mean = np.average(recalls, weights=sizes)
                chi_squared = (sizes * (recalls - mean) ** 2).sum() / (mean * (1 - mean))
                if chdtrc(len(recalls) - 1, chi_squared) < 1e-4:
                    return True
        return False

    def _fits_agree(self, falls: np.ndarray) -> bool:
        """A one-sided t test that the mean fall is above 0, with Bonferroni's correction."""
        fits = len(falls)
        if fits < 2:
            return False
        t = stdtrit(fits - 1, 1 - RISK / len(self.numbers))
        return bool(falls.mean() > t * falls.std(ddof=1) / np.sqrt(fits))

    def _sums_by_fit(self, values: np.ndarray) -> np.ndarray:
        if self._stands_for is not None:
            values = values * self._stands_for
        sums = np.bincount(self._class_and_fit, values, self.tested.size)
        return sums.reshape(self.tested.shape)

    def _means_by_fit(self, values: np.ndarray) -> Sequence[np.ndarray]:
        """Each class's mean value in each of the fits that tested it."""
        by_class = zip(self._sums_by_fit(values), self._flows, strict=True)
        return [sums[rows > 0] / rows[rows > 0] for sums, rows in by_class]


def exact_figures(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Each class's precision, recall and F1, from a (true, predicted) confusion matrix.

    A class that is never predicted has a precision of 0.
    """
    correct = confusion.diagonal()
    actual = confusion.sum(axis=1)
    predicted = confusion.sum(axis=0)
    divisors = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    return {name: correct / np.where(n > 0, n, 1) for name, n in divisors.items()}
