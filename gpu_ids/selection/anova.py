"""Feature selection by the F test of a one-way analysis of variance (ANOVA)."""

import warnings

import numpy as np
from sklearn.feature_selection import f_classif

from gpu_ids.pipeline.encoding import for_distances
from gpu_ids.selection.base import Filter, Training


class Anova(Filter):
    """The F statistic of a one-way analysis of variance.

    A nominal feature gets the highest score among its one-hot columns.
    """

    label = "scikit-learn f_classif"
    bytes_per_value = 30

    def _scores(self, training: Training) -> np.ndarray:
        X, encoding = training.encoded(for_distances)
        with warnings.catch_warnings(action="ignore"):  # a constant column has no F, and gets 0
            scores = f_classif(X.astype(np.float64), training.y)[0]
        scores = np.nan_to_num(scores, posinf=1e300).clip(0)
        return np.maximum.reduceat(scores, encoding.places[:-1])
