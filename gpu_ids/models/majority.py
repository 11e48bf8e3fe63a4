"""The majority-class baseline, which any useful detector must beat."""

from typing import Any

import numpy as np

from gpu_ids.models.base import Model
from gpu_ids.pipeline.estimator import estimator_fields


@estimator_fields
class Majority(Model):
    """Predicts the most common class for every flow."""

    categorical_features: Any = None

    label = "NumPy class shares"
    bytes_per_value = 4
    stored = ("class_prior_",)

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        self.class_prior_ = np.bincount(y) / len(y)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.tile(self.class_prior_, (len(X), 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags
