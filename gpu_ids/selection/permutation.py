"""Selection by permutation importance."""

from typing import Any

import numpy as np
from sklearn.inspection import permutation_importance

from gpu_ids.device import HOST
from gpu_ids.evaluation.splits import inner_folds, row_groups, stratified_sample
from gpu_ids.models.forest import RandomForest
from gpu_ids.options import ROWS, whole
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.forest import as_float32, fitted_forest


class Permutation(Selector):
    """The k features whose shuffling most raises a forest's Brier score, on rows held out.

    A quarter of the training rows is held out, and at most ``sample`` of those are shuffled.
    """

    needs = ("random-forest",)
    bytes_a_value = 16
    options = {"k": whole(), "trees": whole(100_000), "repeats": whole(1000), "sample": ROWS}

    def __init__(
        self,
        k: int = DEFAULT_K,
        trees: int = 100,
        repeats: int = 5,
        sample: int = 5000,
        engine: Any = None,
        categorical_features: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.trees = trees
        self.repeats = repeats
        self.sample = sample
        self.engine = engine
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X, seed = as_float32(training.on(HOST)), self._seed()
        is_held = inner_folds(row_groups(X), training.classes_named, 4, seed) == 0
        if is_held.all():
            raise ValueError("cannot hold rows out of 1 sample, or of copies of one")
        fitting, held = training.rows(np.flatnonzero(~is_held)), np.flatnonzero(is_held)
        self.forest_ = fitted_forest(self.engine, fitting, self.trees, seed)
        self.held_out_ = held[stratified_sample(training.classes_named[held], self.sample, seed)]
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
    """Accuracy would leave most features tied at 0."""
    errors = forest.predict_prepared(forest.device().place(X))
    errors[np.arange(len(y)), y] -= 1
    return -float((errors**2).sum(axis=1).mean())
