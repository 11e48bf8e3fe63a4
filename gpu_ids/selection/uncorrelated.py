"""Feature selection that drops features which are highly correlated with others."""

from typing import Any

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.options import FRACTION
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import Selector, Training
from gpu_ids.threads import ANY_NUMBER, spans


@estimator_fields
class Uncorrelated(Selector):
    """Drops each feature whose |r| with an earlier kept one is above ``max``.

    It ignores the label, and keeps nominal features. ``scores_`` is 1 less that largest |r|.
    """

    max: float = option(0.8, FRACTION)
    categorical_features: Any = None

    needs_attacks = False

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        strength = np.abs(correlations(training.on(HOST)))
        strength[training.nominal] = strength[:, training.nominal] = 0
        scores, kept = np.zeros(len(strength)), np.zeros(len(strength), bool)
        for j, others in enumerate(strength):
            closest = others[kept].max(initial=0)
            scores[j] = 1 - closest
            kept[j] = closest <= self.max
        return scores, kept


def correlations(X: np.ndarray) -> np.ndarray:
    """The (d, d) matrix of Pearson's r between columns, with 0 for a constant column."""
    low = X.min(axis=0).astype(np.float64)
    high = X.max(axis=0).astype(np.float64)
    span = np.where(high > low, high - low, 1)
    parts = spans(len(X), 16_384, ANY_NUMBER)
    mean = sum(((X[part] - low) / span).sum(axis=0) for part in parts) / len(X)
    products = np.zeros((len(span), len(span)))
    for part in parts:
        centred = (X[part] - low) / span - mean
        products += centred.T @ centred
    deviations = np.sqrt(np.where(high > low, products.diagonal(), 1))
    return products / np.outer(deviations, deviations)
