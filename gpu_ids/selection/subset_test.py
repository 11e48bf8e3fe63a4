"""Is a subset as good as all features? Judged in folds of the training rows."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.matched import Design, change_at
from gpu_ids.evaluation.roc import Roc, Scores, Sides
from gpu_ids.evaluation.verdict import benign_needed, too_few_benign
from gpu_ids.selection.base import Training
from gpu_ids.selection.cheapest import Passes
from gpu_ids.selection.inner import ForestFolds, InnerFolds

FOLDS, SAMPLE = 3, 50_000
CLASS_MARGIN = 0.05
"""The recall that any one kind of attack may lose, unless the margin for all is wider."""
BUDGET_ALARMS = 100
"""A sample keeps enough benign rows to raise this many false alarms at a budget."""
_Z = 1.645  # one-sided 95%
CrossValidator = Callable[[Training, np.ndarray, int, int], InnerFolds | ForestFolds]


def subset_test(
    cross_validate: CrossValidator,
    training: Training,
    rng: np.random.Generator,
    folds: int = FOLDS,
    sample: int = SAMPLE,
) -> Passes:
    """By the margins of ``training``, and at its budget if it has one."""
    sizes, budget, margins = np.bincount(training.classes_named), training.max_fpr, training.margins
    if len(training.y) > sample:  # rare classes stay whole
        message = f"judged subsets on about {sample:,} of the {len(training.y):,} rows"
        warnings.warn(message, AdjustedWarning, stacklevel=2)
        rows = np.maximum(sizes * sample // sizes.sum(), 500)
        rows[0] = max(rows[0], BUDGET_ALARMS / budget if budget else 0)
        training = training.sampled(rows, rng)
    kinds, every = training.classes_named, range(len(training.names))
    inner = cross_validate(training, kinds, folds, int(rng.integers(1 << 31)))
    if budget:
        return cache(_BudgetJudge(inner, kinds, margins[0], budget, every).passes)
    return cache(_Judge(inner, kinds, sizes, margins, every).passes)


class _Judge:
    """Compares a subset's alarms with those of all features, row by row."""

    def __init__(
        self,
        folds: InnerFolds | ForestFolds,
        kinds: np.ndarray,
        sizes: np.ndarray,
        margins: tuple[float, float],
        every: Sequence[int],
    ) -> None:
        self._folds, self._kinds, self._margins = folds, kinds, margins
        self._weights = (sizes / np.maximum(np.bincount(kinds, minlength=len(sizes)), 1))[kinds]
        self._full = self._errors(every)

    def _errors(self, subset: Sequence[int]) -> np.ndarray:
        return ((self._folds.predictions(subset) > 0) != (self._kinds > 0)).astype(float)

    def passes(self, subset: frozenset[int]) -> bool:
        """Most subsets fail, and plainly: those are not fitted in their other folds."""
        added, is_done = np.zeros(len(self._kinds)), np.zeros(len(self._kinds), bool)
        for rows, called in self._folds.by_fold(list(subset)):
            added[rows] = ((called > 0) != (self._kinds[rows] > 0)) - self._full[rows]
            is_done[rows] = True
            if self._loses(added, is_done, _Z if is_done.all() else -_Z):
                return False
        return not _loses_a_class(self._kinds, added, self._margins[0])

    def _loses(self, added: np.ndarray, among: np.ndarray, errors: float) -> bool:
        """Whether a side's loss, plus that many standard errors, reaches its margin."""
        for side, margin in zip((self._kinds > 0, self._kinds == 0), self._margins, strict=True):
            weights = self._weights * (side & among)
            weights /= weights.sum() or 1
            loss = (added * weights).sum()
            # Identical rows are one observation.
            deviations = np.bincount(self._folds.groups, (added - loss) * weights)
            if loss + errors * np.sqrt((deviations**2).sum()) >= margin:
                return True
        return False


class _BudgetJudge:
    """Compares them with each one's threshold set for the budget, as the study does."""

    def __init__(
        self,
        folds: InnerFolds | ForestFolds,
        kinds: np.ndarray,
        margin: float,
        budget: float,
        every: Sequence[int],
    ) -> None:
        self._folds, self._margin, self._budget = folds, margin, budget
        self._sides = sides = Sides.of([np.arange(len(kinds))], kinds, folds.groups)
        self._kinds, self._full = kinds[sides.attacks.rows], self._roc(every)
        self._can_tell = sides.benign.distinct >= benign_needed(budget, is_budget=True)
        if not self._can_tell:
            message = f"kept every feature: {too_few_benign(sides.benign.distinct, budget)}"
            warnings.warn(message, AdjustedWarning, stacklevel=2)

    def _roc(self, subset: Sequence[int]) -> Roc:
        return Roc(self._sides, [Scores.of(self._folds.scores(subset))])

    def passes(self, subset: frozenset[int]) -> bool:
        if not self._can_tell:
            return False
        roc = self._roc(list(subset))
        change = change_at(self._budget, self._full, roc, Design(self._sides, test_to_train=0))
        added = self._full.point_at(self._budget).caught - roc.point_at(self._budget).caught
        return change.low > -self._margin and not _loses_a_class(self._kinds, added, self._margin)


def _loses_a_class(kinds: np.ndarray, added: np.ndarray, margin: float) -> bool:
    """From the error that a subset adds on each row. One row may be luck, unless it is half of
    its class."""
    missed, rows = np.bincount(kinds, added), np.bincount(kinds)
    lost = (missed > max(CLASS_MARGIN, margin) * rows) & ((missed >= 2) | (2 * missed >= rows))
    return bool(lost[1:].any())
