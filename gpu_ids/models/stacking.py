"""Stacking: an SVM that is trained on the out-of-fold predictions of five other models."""

from typing import Any, ClassVar

import numpy as np

from gpu_ids.evaluation.splits import inner_folds, row_groups
from gpu_ids.models.base import Model, recoded, seen_values
from gpu_ids.models.boosting import AdaBoost, LogitBoost
from gpu_ids.models.knn import KNN, BoxTreeKNN
from gpu_ids.models.svm import SVM
from gpu_ids.models.trees import C45, RandomTree
from gpu_ids.options import FOLDS, one_of
from gpu_ids.pipeline.cleaning import Column, Profile
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import in_parallel


@estimator_fields
class Stacking(Model):
    """An SVM on the out-of-fold shares of adaboost, logitboost, knn:k=1, c45 and random-tree.

    The trees see the values as they are. The nearest neighbour sees them scaled by their ranges.
    """

    kernel: str = option("linear", one_of("linear", "rbf"))
    folds: int = option(10, FOLDS)
    categorical_features: Any = None
    random_state: Any = 0

    label = "stack of Numba trees and stumps, scikit-learn KNN and SVC"
    bytes_per_value = 50
    stored = ("members_", "top_", "seen_", "ranges_")
    neighbours: ClassVar[type[KNN]] = KNN

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        seed = self._seed()
        folds = inner_folds(row_groups(X), y, self.folds, seed)
        meta_features = np.zeros((len(y), 5 * classes))
        if folds.any():  # identical rows make a single fold, which cannot be held out
            for fold in range(folds.max() + 1):
                held = folds == fold
                self._fit_members(X[~held], y[~held], classes, seed)
                meta_features[held] = self._meta_features(X[held])
        self._fit_members(X, y, classes, seed)
        top = SVM(self.kernel, gamma=1 / meta_features.shape[1], random_state=seed)
        self.top_ = top.fit_prepared(meta_features, y, classes, np.zeros(5 * classes, bool))

    def _fit_members(self, X: np.ndarray, y: np.ndarray, classes: int, seed: int) -> None:
        self.seen_ = seen_values(X, self.nominal_)
        self.ranges_ = np.array([X.min(axis=0), X.max(axis=0)], np.float64)
        self.members_ = in_parallel(
            lambda member: member.fit_prepared(self.view(member, X), y, classes, self.nominal_),
            [C45(), AdaBoost(), LogitBoost(), self.neighbours(1), RandomTree(random_state=seed)],
        )

    def view(self, member: Model, X: np.ndarray) -> np.ndarray:
        """The rows as ``member`` takes them: min-max scaled and one-hot if it measures
        distances."""
        if not member.uses_distances:
            return X
        levels = {j: np.arange(len(seen)) for j, seen in self.seen_.items()}
        columns = [
            Column(Profile(low, high, 0, 0), levels.get(j))
            for j, (low, high) in enumerate(self.ranges_.T)
        ]
        return Detector(member, columns, "minmax").encode(recoded(X, self.seen_))

    def _meta_features(self, X: np.ndarray) -> np.ndarray:
        """The SVM's input: all the members' class probabilities, side by side."""
        return np.hstack([m.predict_prepared(self.view(m, X)) for m in self.members_])

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.top_.predict_prepared(self._meta_features(X))


class KernelStacking(Stacking):
    """Stacking with our own nearest-neighbour search as one of its members."""

    label = "stack of Numba trees, stumps and KNN, scikit-learn SVC"
    neighbours = BoxTreeKNN
