"""Minimum redundancy, maximum relevance."""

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
    """Adds, k times, the feature that tells the most of the class and repeats the others least.

    That is Peng's criterion on MDL intervals: mutual information with the class, less the mean
    with the features so far. One that tells nothing of the class comes last.
    """

    k: int = option(DEFAULT_K, whole())
    engine: Any = None
    categorical_features: Any = None

    needs = ("mdl",)
    bytes_a_value = 4

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        found = self.engine(training.X, training.nominal, training.y, training.classes)
        X, d = training.on(HOST), len(found)
        codes = in_parallel(
            lambda j: np.searchsorted(found[j][0], X[:, j]).astype(np.int32), range(d)
        )

        def shared(j: int) -> float:
            sizes = len(found[j][1]), len(found[last][1])
            return information_gain(class_counts(codes[j], codes[last], *sizes))

        relevance = np.array([information_gain(table) for _, table in found])
        redundancy, scores = np.zeros(d), np.zeros(d)
        for step in range(k := clamp("k", self.k, d, "feature")):
            waiting = np.flatnonzero(scores == 0)
            merits = np.where(relevance > 0, relevance - redundancy / max(step, 1), -np.inf)
            last = waiting[merits[waiting].argmax()]
            scores[last] = k - step
            redundancy[waiting] += in_parallel(shared, waiting.tolist())
        return scores, scores > 0
