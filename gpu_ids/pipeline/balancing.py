"""Balance the classes in training rows without dropping any: by weights, repetition or SMOTE."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from gpu_ids.evaluation.splits import TINY_CLASS
from gpu_ids.kernels.cpu.knn import NeighbourIndex
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import encode_with_numpy, for_distances

NEIGHBOURS = 5


def class_weights(y: np.ndarray, classes: int) -> np.ndarray:
    """The weights that give each class the same total as the largest class, whose weight is 1.

    With several attack classes, a tiny one is weighted as if it had ``TINY_CLASS`` rows. Otherwise
    a few odd flows would outvote all the benign flows near them.
    """
    sizes = np.bincount(y, minlength=classes)
    min_size = min(TINY_CLASS, sizes.max()) if np.count_nonzero(sizes) > 2 else 1
    return sizes.max() / np.maximum(sizes, min_size)


def repeated_rows(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Row numbers in which each row is repeated about as often as its class's weight.

    Rounding is spread over the rows, so that each class's total is exact.
    """
    copies = np.empty(len(y), np.int64)
    for c, weight in enumerate(weights):
        rows = np.flatnonzero(y == c)
        copies[rows] = np.diff(np.rint(np.arange(len(rows) + 1) * weight))
    return np.repeat(np.arange(len(y)), copies)


def oversampled(
    raw: np.ndarray, y: np.ndarray, columns: Sequence[Column], scaling: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Append synthetic rows from imbalanced-learn's SMOTE to the raw rows and their classes.

    SMOTE interpolates between scaled, one-hot rows. The new rows are then converted back to raw
    values, so that every model gets the same ones. A nominal value comes from the nearer parent.
    """
    from imblearn.over_sampling import SMOTE

    sizes = np.bincount(y)
    wanted = np.rint(sizes * class_weights(y, len(sizes))).astype(int)
    if not (target_sizes := {c: int(rows) for c, rows in enumerate(wanted) if rows > sizes[c]}):
        return raw, y
    encoding = for_distances(columns, scaling)
    X = encode_with_numpy(raw, encoding)
    places = encoding.places
    smote = SMOTE(sampling_strategy=target_sizes, random_state=seed, k_neighbors=_Neighbours())
    synthetic, labels = smote.fit_resample(X, y)
    synthetic = synthetic[len(y) :]
    values = np.empty((len(labels), len(columns)), order="F")
    values[: len(y)] = raw
    for j, column in enumerate(columns):
        if column.levels is not None:
            values[len(y) :, j] = column.levels[
                synthetic[:, places[j] : places[j + 1]].argmax(axis=1)
            ]
        else:  # exact where a row has a value of the training rows, as most do in flows
            seen, first = np.unique(X[:, places[j]], return_index=True)
            known = np.nan_to_num(raw[first, j], nan=column.profile.median)
            values[len(y) :, j] = np.interp(synthetic[:, places[j]], seen, known)
    return values, labels


class _Neighbours(BaseEstimator):
    """Our neighbour search, adapted for SMOTE. In a very small class, neighbours are repeated."""

    def __init__(self, n_neighbors: int = NEIGHBOURS + 1) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: np.ndarray) -> Self:
        self.index_ = NeighbourIndex(X, min(self.n_neighbors, len(X)))
        return self

    def kneighbors(self, X: np.ndarray, return_distance: bool = False) -> np.ndarray:
        found = self.index_.query(X)
        others = np.resize(np.arange(found.shape[1])[-NEIGHBOURS:], NEIGHBOURS)
        return found[:, [0, *others]]

    kneighbors_graph = kneighbors  # imbalanced-learn asks for the name, and never calls it
