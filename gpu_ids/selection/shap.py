"""Feature selection by SHAP values: each feature's additive contribution to a forest's scores."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import rankdata

from gpu_ids.device import HOST
from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.splits import stratified_sample
from gpu_ids.kernels.cpu.branches import Branches, rows_through
from gpu_ids.kernels.cpu.shapley import shap_values
from gpu_ids.options import ROWS, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.forest import as_float32, fitted_forest
from gpu_ids.threads import ANY_NUMBER, in_parallel, spans, transposed

FOREST_ROWS = 50_000
"""The limit on the forest's training rows. More rows mean more leaves, and slower explaining."""
SHOWN = 200
"""The number of explained rows that are stored for the summary plot."""


@estimator_fields
class Shap(Selector):
    """The k features with the largest mean absolute SHAP value in a random forest.

    ``values_`` is (sample, d, classes), for the rows in ``explained_``. With ``base_``, a row's
    values add up to the forest's shares.
    """

    k: int = option(DEFAULT_K, whole())
    trees: int = option(100, whole(100_000))
    sample: int = option(200, ROWS)
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0

    needs = ("random-forest",)

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        seed = self._seed()
        rows = len(training.y)
        if rows > FOREST_ROWS:
            training = training.rows(stratified_sample(training.y, FOREST_ROWS, seed))
        self.forest_ = fitted_forest(self.engine, training, self.trees, seed)
        X = as_float32(training.on(HOST))
        self.explained_ = X[stratified_sample(training.y, self.sample, seed)]
        if rows > self.sample:
            message = f"explained {len(self.explained_):,} of the {rows:,} rows"
            if len(X) < rows:
                message += f", by a forest on {len(X):,}"
            warnings.warn(message, AdjustedWarning, stacklevel=2)

        self.values_, self.base_ = _explained(self.forest_.branches(), X, self.explained_)
        scores = np.abs(self.values_).mean(axis=(0, 2))
        return scores, best(scores, self.k)

    def details(self, names: list[str]) -> dict[str, Any]:
        """The summary plot's data: SHAP values towards attack, and feature values as 0-1 ranks."""
        shown = np.linspace(
            0, len(self.explained_) - 1, min(SHOWN, len(self.explained_)), dtype=int
        )
        return {
            "shap": {
                names[j]: {
                    "push": (-self.values_[shown, j, 0]).round(5).tolist(),
                    "rank": (rankdata(self.explained_[shown, j]) / len(shown)).round(2).tolist(),
                }
                for j in np.argsort(-self.scores_, kind="stable")[: min(self.k, 20)]
            }
        }


def _explained(trees: list[Branches], X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The SHAP values of ``rows``, and each class's base value, averaged over the trees.

    Class probabilities sum to 1, so the first class's values follow from the others'.
    """
    training = transposed(X)
    columns = transposed(rows)
    classes = trees[0].shares.shape[1]

    def explain_tree(tree: Branches) -> tuple[np.ndarray, np.ndarray]:
        counts = np.maximum(rows_through(tree, training), 1e-9)
        values = np.zeros((classes, *columns.shape))
        for c in range(1, classes):
            values[c] = shap_values(tree, counts, columns, c)
        values[0] = -values.sum(axis=0)
        return values.T, (counts * (tree.column < 0)) @ tree.shares / counts[0]

    def sum_over_trees(part: slice) -> list[np.ndarray]:
        return [np.sum(each, axis=0) for each in zip(*map(explain_tree, trees[part]), strict=True)]

    sums = in_parallel(sum_over_trees, spans(len(trees), 4, ANY_NUMBER))
    return tuple(np.sum(each, axis=0) / len(trees) for each in zip(*sums, strict=True))
