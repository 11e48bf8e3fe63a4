"""Feature selection by minimum redundancy and maximum relevance (mRMR)."""

from typing import Any

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.errors import clamp
from gpu_ids.models.base import class_counts
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training
from gpu_ids.selection.tables import information_gain
from gpu_ids.threads import in_parallel


@estimator_fields
class MRMR(Selector):
    """Adds, k times, the feature that is most relevant to the class and least redundant.

    This is Peng's criterion on MDL intervals: I(x; class) − mean I(x; s) over the features s chosen
    so far, where I is mutual information. A feature with no relevance comes last.
    """

    k: int = option(DEFAULT_K, whole())
    engine: Any = None
    categorical_features: Any = None

    needs = ("mdl",)
    bytes_per_value = 4

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        intervals = self.engine(training.X, training.nominal, training.y, training.classes)
        X = training.on(HOST)
        d = len(intervals)
        codes = in_parallel(
            lambda j: np.searchsorted(intervals[j][0], X[:, j]).astype(np.int32), range(d)
        )

        def information_with_last(j: int) -> float:
            sizes = len(intervals[j][1]), len(intervals[last][1])
            return information_gain(class_counts(codes[j], codes[last], *sizes))

        relevance = np.array([information_gain(table) for _, table in intervals])
        redundancy, scores = np.zeros(d), np.zeros(d)
        k = clamp("k", self.k, d, "feature")
        for step in range(k):
            remaining = np.flatnonzero(scores == 0)
            merits = np.where(relevance > 0, relevance - redundancy / max(step, 1), -np.inf)
            last = remaining[merits[remaining].argmax()]
            scores[last] = k - step
            redundancy[remaining] += in_parallel(information_with_last, remaining.tolist())
        return scores, scores > 0
