"""Leave out the features that others all but repeat."""

from typing import Any

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.options import FRACTION
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import Selector, Training
from gpu_ids.threads import spans


@estimator_fields
class Uncorrelated(Selector):
    """Drops each feature whose |r| with an earlier kept one is above ``max``.

    It ignores the label, and keeps nominal features. ``scores_`` is 1 less that largest |r|.
    """

    max: float = option(0.8, FRACTION)
    categorical_features: Any = None

    needs_attacks = False

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        alike = np.abs(correlations(training.on(HOST)))
        alike[training.nominal] = alike[:, training.nominal] = 0
        scores, kept = np.zeros(len(alike)), np.zeros(len(alike), bool)
        for j, others in enumerate(alike):
            closest = others[kept].max(initial=0)
            scores[j], kept[j] = 1 - closest, closest <= self.max
        return scores, kept


def correlations(X: np.ndarray) -> np.ndarray:
    """(d, d) Pearson's r; 0 for a constant column."""
    low, high = (end.astype(np.float64) for end in (X.min(axis=0), X.max(axis=0)))
    span, parts = np.where(high > low, high - low, 1), spans(len(X), 16_384, 1 << 20)
    mean = sum(((X[part] - low) / span).sum(axis=0) for part in parts) / len(X)
    products = np.zeros((len(span), len(span)))
    for part in parts:
        centred = (X[part] - low) / span - mean
        products += centred.T @ centred
    deviations = np.sqrt(np.where(high > low, products.diagonal(), 1))
    return products / np.outer(deviations, deviations)
