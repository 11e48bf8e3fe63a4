"""Selection by permutation importance."""

from typing import Any

import numpy as np
from sklearn.inspection import permutation_importance

from gpu_ids.device import HOST
from gpu_ids.evaluation.splits import inner_folds, row_groups, stratified_sample
from gpu_ids.models.forest import RandomForest
from gpu_ids.options import ROWS, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.forest import as_float32, fitted_forest


@estimator_fields
class Permutation(Selector):
    """The k features whose shuffling most raises a forest's Brier score, on rows held out.

    A quarter of the training rows is held out, and at most ``sample`` of those are shuffled.
    """

    k: int = option(DEFAULT_K, whole())
    trees: int = option(100, whole(100_000))
    repeats: int = option(5, whole(1000))
    sample: int = option(5000, ROWS)
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0

    needs = ("random-forest",)
    bytes_per_value = 16

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X = as_float32(training.on(HOST))
        seed = self._seed()
        is_held = inner_folds(row_groups(X), training.original_labels, 4, seed) == 0
        if is_held.all():
            raise ValueError("cannot hold rows out of 1 sample, or of copies of one")
        fitting = training.rows(np.flatnonzero(~is_held))
        held = np.flatnonzero(is_held)
        self.forest_ = fitted_forest(self.engine, fitting, self.trees, seed)
        self.held_out_ = held[stratified_sample(training.original_labels[held], self.sample, seed)]
        scores = permutation_importance(
            self.forest_,
            X[self.held_out_],
            training.y[self.held_out_],
            scoring=_minus_brier_score,
            n_repeats=self.repeats,
            random_state=seed,
        ).importances_mean
        return scores, best(scores, self.k)


def _minus_brier_score(forest: RandomForest, X: np.ndarray, y: np.ndarray) -> float:
    """The negated Brier score. Accuracy would leave most features tied at 0."""
    errors = forest.predict_prepared(forest.device().place(X))
    errors[np.arange(len(y)), y] -= 1
    return -float((errors**2).sum(axis=1).mean())
