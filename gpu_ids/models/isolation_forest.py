"""The isolation forest, an anomaly detector that is trained on benign flows alone."""

from typing import Any

import numpy as np
from sklearn import ensemble

from gpu_ids.device import Array
from gpu_ids.kernels.cpu import forest
from gpu_ids.kernels.cpu.branches import from_cart
from gpu_ids.kernels.cpu.voting import Voter
from gpu_ids.models.novelty import NoveltyModel
from gpu_ids.options import ROWS, whole
from gpu_ids.pipeline.estimator import estimator_fields, option


@estimator_fields
class IsolationForest(NoveltyModel):
    """Flags flows that random cuts isolate quickly. It always learns from benign rows alone.

    The library grows the trees. In ``forest_``, a leaf's share is its path length, relative to
    that of an ordinary row.
    """

    trees: int = option(100, whole(100_000))
    sample: int = option(256, ROWS)
    categorical_features: Any = None
    random_state: Any = 0

    label = "scikit-learn IsolationForest"
    uses_distances = True
    ignores_attacks = True
    stored = ("forest_",)

    def _fit_benign(self, X: Array) -> None:
        rows = min(self.sample, len(X))
        self.forest_ = []
        grown = ensemble.IsolationForest(
            n_estimators=self.trees, max_samples=rows, random_state=self._seed()
        ).fit(X)
        for member in grown.estimators_:
            cart = member.tree_
            lengths = cart.compute_node_depths() - 1 + _path_length(cart.n_node_samples)
            relative = lengths[:, None] / (_path_length(np.array(rows)) or 1)
            self.forest_.append(forest.from_branches(from_cart(cart, relative)))
        self.restored()

    def restored(self) -> None:
        self.voter_ = Voter(self.forest_)

    def _novelty(self, X: Array) -> np.ndarray:
        """The anomaly score 2^(−h/c), for a mean path length h and an expected one c."""
        return 2 ** -self.voter_.shares(X)[:, 0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


def _path_length(rows: np.ndarray) -> np.ndarray:
    """c(n) = 2 H(n − 1) − 2 (n − 1) / n: the expected path length in a tree of n rows."""
    harmonic = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.where(rows > 2, 2 * harmonic - 2 * (rows - 1) / np.maximum(rows, 1), rows == 2)
