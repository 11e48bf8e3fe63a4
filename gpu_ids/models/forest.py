"""Random forests and extremely randomised trees."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from gpu_ids.kernels.cpu import forest
from gpu_ids.kernels.cpu.branches import Branches, from_cart
from gpu_ids.kernels.cpu.voting import SMALL_BATCH_ROWS, Voter
from gpu_ids.models.base import Model
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import thread_count

LEAF_PRIOR = 1 / 16
"""The pseudo-count of benign rows that is added to every leaf when ties are to be broken."""


@estimator_fields
class _Forest(Model):
    """The options and the tie-breaking that all forests share."""

    trees: int = option(100, whole(100_000))
    depth: int | None = option(None, whole())
    categorical_features: Any = None
    random_state: Any = 0

    bytes_per_value = 7

    @property
    def _leaf_prior(self) -> float:
        """The pseudo-count for leaves.

        Many flows get every tree's vote; with a pseudo-count, those in larger leaves score higher.
        """
        return LEAF_PRIOR if self.breaks_ties else 0.0

    def _with_leaf_prior(self, fitted: Any) -> Any:
        """Add the pseudo-count to the leaves of a fitted scikit-learn forest, in place."""
        if self.breaks_ties:
            for tree in (member.tree_ for member in fitted.estimators_):
                rows = tree.weighted_n_node_samples[:, None]
                counts = tree.value[:, 0] * rows
                counts[:, 0] += LEAF_PRIOR
                tree.value[:, 0] = counts / (rows + LEAF_PRIOR)
        return fitted


class RandomForest(_Forest):
    """Gini trees on bootstrap samples, trying √d features at each split."""

    label = "scikit-learn RandomForestClassifier"

    @property
    def feature_importances_(self) -> np.ndarray:
        """(d,) each feature's share of the Gini impurity removed."""
        return self.forest_.feature_importances_

    def branches(self) -> list[Branches]:
        """The trees, in a form that all implementations share. Only leaves have valid shares."""
        return [from_cart(member.tree_) for member in self.forest_.estimators_]

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        grown = RandomForestClassifier(
            self.trees, max_depth=self.depth, n_jobs=thread_count(), random_state=self._seed()
        ).fit(X, y)
        self.forest_ = self._with_leaf_prior(grown)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        # Its threads add their trees in any order; rounding keeps a tie a tie on every run.
        return self.forest_.predict_proba(np.ascontiguousarray(X)).round(12)


class HistogramForest(RandomForest):
    """A random forest on our kernels, with each column cut into at most 256 bins."""

    label = "Numba histogram forest"
    stored = ("forest_",)

    @property
    def feature_importances_(self) -> np.ndarray:
        return forest.importances(np.array([tree.gains for tree in self.forest_]))

    def branches(self) -> list[Branches]:
        return [forest.as_branches(tree) for tree in self.forest_]

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        self.forest_ = forest.grow_forest(
            X, y, classes, self.trees, self.depth, self._seed(), self._leaf_prior
        )
        self.voter_ = Voter(self.forest_)

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class.

        Small arrays skip scikit-learn's validation, which would take longer than the trees do.
        """
        if self._is_plain(X) and len(X) <= SMALL_BATCH_ROWS and not self.levels_:
            shares, is_finite = self.voter_.small_batch_shares(X)
            if is_finite:
                return self.classes_by_number_[shares.argmax(axis=1)]
        return super().predict(X)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.voter_.shares(X)


class ExtraTrees(_Forest):
    """scikit-learn's extremely randomised trees: the best of √d random cuts, on all the rows."""

    label = "scikit-learn ExtraTreesClassifier"
    takes_weights = True
    stored = ("forest_",)

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        grown = ExtraTreesClassifier(
            self.trees, max_depth=self.depth, n_jobs=thread_count(), random_state=self._seed()
        ).fit(X, y, self._row_weights(y))
        self.forest_ = [
            forest.from_branches(from_cart(each.tree_))
            for each in self._with_leaf_prior(grown).estimators_
        ]
        self.voter_ = Voter(self.forest_)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.voter_.shares(X)
