"""The smallest subset that is as good as all features."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.matched import Design, change_at
from gpu_ids.evaluation.roc import Roc, Scores, Sides
from gpu_ids.evaluation.verdict import benign_needed, too_few_benign
from gpu_ids.options import FOLDS, FRACTION, ROWS
from gpu_ids.selection.base import Selector, Training
from gpu_ids.selection.forest import fitted_forest
from gpu_ids.selection.inner import InnerFolds

RANKING_ROWS = 2000
"""Of each class, so that what marks a rare attack ranks high too."""
CLASS_MARGIN = 0.05
"""The recall that any one kind of attack may lose, unless the margin for all is wider."""
BUDGET_ALARMS = 100
"""A sample keeps enough benign rows to raise this many false alarms at a budget."""
_Z = 1.645  # one-sided 95%


class Auto(Selector):
    """The smallest subset that is as good as all features, rare attacks included.

    It ranks the features with a forest, finds how many of the best pass in folds of the training
    rows, and then drops each that can be spared. The margins, and any budget of false
    positives at which to compare, are the study's unless given.
    """

    needs = ("random-forest",)
    default_model = "random-forest:trees=30"
    options = {
        "margin": FRACTION,
        "fpr_margin": FRACTION,
        "max_fpr": FRACTION,
        "folds": FOLDS,
        "sample": ROWS,
    }

    def __init__(
        self,
        estimator: Any,
        margin: float | None = None,
        fpr_margin: float | None = None,
        folds: int = 3,
        sample: int = 50_000,
        engine: Any = None,
        categorical_features: Any = None,
        random_state: Any = 0,
        max_fpr: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.margin = margin
        self.fpr_margin = fpr_margin
        self.max_fpr = max_fpr
        self.folds = folds
        self.sample = sample
        self.engine = engine
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        forest, seed = self.engine, self._seed()
        rng, sizes = np.random.default_rng(seed), np.bincount(training.classes_named)
        scores = fitted_forest(forest, _evened(training, rng), 100, seed).feature_importances_
        ranked = np.argsort(-scores, kind="stable").tolist()

        budget = self.max_fpr or training.max_fpr
        if len(training.y) > self.sample:  # rare classes stay whole
            message = f"judged subsets on about {self.sample:,} of the {len(training.y):,} rows"
            warnings.warn(message, AdjustedWarning, stacklevel=2)
            rows = np.maximum(sizes * self.sample // sizes.sum(), 500)
            rows[0] = max(rows[0], BUDGET_ALARMS / budget if budget else 0)
            training = _at_most(training, rows, rng)
        margins = self.margin or training.margins[0], self.fpr_margin or training.margins[1]
        folds = InnerFolds(self.estimator, training, training.classes_named, self.folds, seed)
        judge: _Judge | _BudgetJudge
        if budget:
            judge = _BudgetJudge(folds, training.classes_named, margins[0], budget, ranked)
        else:
            judge = _Judge(folds, training.classes_named, sizes, margins, ranked)
        passes = cache(judge.passes)

        fails, enough = 0, 1
        while enough < len(ranked) and not passes(frozenset(ranked[:enough])):
            fails, enough = enough, min(2 * enough, len(ranked))
        while enough - fails > 1:
            half = (fails + enough) // 2
            fails, enough = (fails, half) if passes(frozenset(ranked[:half])) else (half, enough)
        kept = frozenset(ranked[:enough])
        for j in reversed(ranked[:enough]):
            if len(kept) > 1 and passes(kept - {j}):
                kept -= {j}
        return scores, np.isin(np.arange(len(scores)), list(kept))


class _Judge:
    """Compares a subset's alarms with those of all features, row by row."""

    def __init__(
        self,
        folds: InnerFolds,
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
        added = self._errors(list(subset)) - self._full
        for side, margin in zip((self._kinds > 0, self._kinds == 0), self._margins, strict=True):
            weights = self._weights * side / (self._weights[side].sum() or 1)
            loss = (added * weights).sum()
            # Identical rows are one observation.
            deviations = np.bincount(self._folds.groups, (added - loss) * weights)
            if loss + _Z * np.sqrt((deviations**2).sum()) >= margin:
                return False
        return not _loses_a_class(self._kinds, added, self._margins[0])


class _BudgetJudge:
    """Compares them with each one's threshold set for the budget, as the study does."""

    def __init__(
        self,
        folds: InnerFolds,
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


def _evened(training: Training, rng: np.random.Generator) -> Training:
    """As many rows of each attack class, repeating them if need be, and as many benign in all."""
    kinds = np.unique(training.classes_named)
    each = min(RANKING_ROWS, len(training.y))
    class_rows = (rng.permutation(np.flatnonzero(training.classes_named == c)) for c in kinds)
    drawn = [
        np.resize(rows, each * (1 if c else max(len(kinds) - 1, 1)))
        for c, rows in zip(kinds, class_rows, strict=True)
    ]
    even = training.rows(np.sort(np.concatenate(drawn)))
    return replace(even, y=(even.classes_named > 0).astype(np.int64), classes=2)


def _at_most(training: Training, rows: np.ndarray, rng: np.random.Generator) -> Training:
    """At most that many rows of each class."""
    class_rows = (np.flatnonzero(training.classes_named == c) for c in range(len(rows)))
    drawn = [
        rng.permutation(members)[:most] for members, most in zip(class_rows, rows, strict=True)
    ]
    return training.rows(np.sort(np.concatenate(drawn)))
