"""Measures of association in a (values, classes) contingency table."""

import numpy as np

from gpu_ids.kernels.reference import total_entropy
from gpu_ids.models.base import class_counts


def nominal_table(codes: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    return class_counts(codes, y, int(codes.max()) + 1, classes)


def information_gain(table: np.ndarray) -> float:
    """H(class) − H(class | value), in bits."""
    nats = total_entropy(table.sum(axis=0)) - total_entropy(table).sum()
    return max(0.0, float(nats / table.sum() / np.log(2)))


def chi_squared(table: np.ndarray) -> float:
    """Pearson's statistic Σ (observed − expected)² ÷ expected, with no continuity correction."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0).astype(float)) / table.sum()
    return float(((table - expected)[expected > 0] ** 2 / expected[expected > 0]).sum())
