"""Selection by SHAP values."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import rankdata

from gpu_ids.device import HOST
from gpu_ids.errors import AdjustedWarning
from gpu_ids.evaluation.splits import stratified_sample
from gpu_ids.kernels.cpu.branches import Branches, rows_through
from gpu_ids.options import ROWS, whole
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.forest import as_float32, fitted_forest
from gpu_ids.threads import transposed

FOREST_ROWS = 50_000
"""Explaining a row takes time in proportion to the leaves, which grow with the training rows."""
SHOWN = 200
"""Rows that are stored for the summary plot."""


class Shap(Selector):
    """The k features with the largest mean absolute SHAP value in a random forest.

    ``values_`` is (sample, d, classes), for the rows in ``explained_``. With ``base_``, a row's
    values add up to the forest's shares.
    """

    needs = ("random-forest",)
    options = {"k": whole(), "trees": whole(100_000), "sample": ROWS}
    requires = ("shap",)

    def __init__(
        self,
        k: int = DEFAULT_K,
        trees: int = 100,
        sample: int = 200,
        engine: Any = None,
        categorical_features: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.trees = trees
        self.sample = sample
        self.engine = engine
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        import shap

        seed, rows = self._seed(), len(training.y)
        if rows > FOREST_ROWS:
            training = training.rows(stratified_sample(training.y, FOREST_ROWS, seed))
        self.forest_ = fitted_forest(self.engine, training, self.trees, seed)
        X = as_float32(training.on(HOST))
        self.explained_ = X[stratified_sample(training.y, self.sample, seed)]
        if rows > self.sample:
            message = f"explained {len(self.explained_):,} of the {rows:,} rows"
            message += f", by a forest on {len(X):,}" if len(X) < rows else ""
            warnings.warn(message, AdjustedWarning, stacklevel=2)

        columns = transposed(X)
        trees = [_for_shap(tree, columns, self.trees) for tree in self.forest_.branches()]
        explainer = shap.TreeExplainer({"trees": trees, "input_dtype": np.float32})
        values = explainer.shap_values(self.explained_, check_additivity=False)
        self.values_, self.base_ = (
            values.reshape(*self.explained_.shape, -1),
            explainer.expected_value,
        )
        scores = np.abs(self.values_).mean(axis=(0, 2))
        return scores, best(scores, self.k)

    def details(self, names: list[str]) -> dict[str, Any]:
        """For each kept feature: each row's push towards attack, and its value's rank, 0 to 1."""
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


def _for_shap(tree: Branches, columns: np.ndarray, trees: int) -> dict[str, np.ndarray]:
    left = np.where(tree.column >= 0, tree.first, -1)
    return {
        "children_left": left,
        "children_right": left + (left >= 0),
        "children_default": left,
        "features": tree.column,
        "thresholds": tree.threshold,
        "values": tree.shares / trees,
        "node_sample_weight": np.maximum(rows_through(tree, columns), 1e-9),
    }
