"""The smallest subset that is as good as all features."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpu_ids.options import FOLDS, FRACTION, ROWS
from gpu_ids.selection import judges
from gpu_ids.selection.base import Selector, Training
from gpu_ids.selection.cheapest import cheapest
from gpu_ids.selection.forest import fitted_forest

RANKING_ROWS = 2000
"""Of each class, so that what marks a rare attack ranks high too."""


class Auto(Selector):
    """The smallest subset that is as good as all features, rare attacks included.

    It ranks the features with a forest, finds how many of the best pass in folds of the training
    rows, and then drops each that can be spared. The margins, and any budget of false
    positives at which to compare, are the study's unless given. Where the study has costs, it
    first finds the cheapest features that pass, and goes on among those.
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
        folds: int = judges.FOLDS,
        sample: int = judges.SAMPLE,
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
        rng = np.random.default_rng(seed)
        scores = fitted_forest(forest, _evened(training, rng), 100, seed).feature_importances_
        ranked = np.argsort(-scores, kind="stable").tolist()

        margins = self.margin or training.margins[0], self.fpr_margin or training.margins[1]
        training = replace(training, margins=margins, max_fpr=self.max_fpr or training.max_fpr)
        passes = judges.subset_test(self.estimator, training, rng, seed, self.folds, self.sample)
        if training.costs:
            bought = cheapest(passes, training.costs, ranked)
            ranked = [j for j in ranked if j in bought]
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
