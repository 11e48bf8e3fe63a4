"""A model's (rows, classes) shares."""

import numpy as np


def among_all_classes(shares: np.ndarray, present: np.ndarray) -> np.ndarray:
    """From those of the classes that training had."""
    if shares.shape[1] == len(present):
        return shares
    every = np.zeros((len(shares), len(present)))
    every[:, present] = shares
    return every


def default_to_benign(shares: np.ndarray) -> np.ndarray:
    """Give the unclassified rows to the first class, since they raise no alarm. Returns them."""
    unclassified = (np.einsum("ij->i", shares) == 0).nonzero()[0]  # far quicker than any()
    if len(unclassified):
        shares[unclassified, 0] = 1
    return unclassified
