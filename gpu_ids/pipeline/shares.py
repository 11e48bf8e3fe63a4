"""Helpers for *shares*: a model's (rows, classes) matrix of class probabilities or vote shares."""

import numpy as np


def expand_to_classes(shares: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Add a column of zeros for each class that was not ``present`` in training."""
    if shares.shape[1] == len(present):
        return shares
    expanded = np.zeros((len(shares), len(present)))
    expanded[:, present] = shares
    return expanded


def default_to_benign(shares: np.ndarray) -> np.ndarray:
    """Assign unclassified rows (all zeros) to the benign class, in place. Returns their numbers."""
    unclassified = (np.einsum("ij->i", shares) == 0).nonzero()[0]  # far quicker than any()
    if len(unclassified):
        shares[unclassified, 0] = 1
    return unclassified
