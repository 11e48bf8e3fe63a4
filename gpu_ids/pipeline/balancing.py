"""Even out the classes of a fold's training rows without dropping any."""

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
    """What makes each class weigh as much as the largest, whose weight is 1.

    Among several attack classes, a tiny one is weighed as if it had ``TINY_CLASS`` rows: a few odd
    flows must not claim the benign ones around them.
    """
    sizes = np.bincount(y, minlength=classes)
    least = min(TINY_CLASS, sizes.max()) if np.count_nonzero(sizes) > 2 else 1
    return sizes.max() / np.maximum(sizes, least)


def repeated_rows(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Row numbers, each about as often as its class's weight. A class's total is exact."""
    copies = np.empty(len(y), np.int64)
    for c, weight in enumerate(weights):
        rows = np.flatnonzero(y == c)
        copies[rows] = np.diff(np.rint(np.arange(len(rows) + 1) * weight))
    return np.repeat(np.arange(len(y)), copies)


def oversampled(
    raw: np.ndarray, y: np.ndarray, columns: Sequence[Column], scaling: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The raw rows and their classes, followed by those that imbalanced-learn's SMOTE makes.

    It works on the rows as a distance model sees them. Its rows are then turned back into raw
    values, so that every model meets the same ones. A nominal value is the nearer parent's.
    """
    from imblearn.over_sampling import SMOTE

    sizes = np.bincount(y)
    wanted = np.rint(sizes * class_weights(y, len(sizes))).astype(int)
    if not (growing := {c: int(rows) for c, rows in enumerate(wanted) if rows > sizes[c]}):
        return raw, y
    encoding = for_distances(columns, scaling)
    X, places = encode_with_numpy(raw, encoding), encoding.places
    smote = SMOTE(sampling_strategy=growing, random_state=seed, k_neighbors=_Neighbours())
    made, labels = smote.fit_resample(X, y)
    made, values = made[len(y) :], np.empty((len(labels), len(columns)), order="F")
    values[: len(y)] = raw
    for j, column in enumerate(columns):
        if column.levels is not None:
            values[len(y) :, j] = column.levels[made[:, places[j] : places[j + 1]].argmax(axis=1)]
        else:  # exact where a row has a value of the training rows, as most do in flows
            seen, first = np.unique(X[:, places[j]], return_index=True)
            known = np.nan_to_num(raw[first, j], nan=column.profile.median)
            values[len(y) :, j] = np.interp(made[:, places[j]], seen, known)
    return values, labels


class _Neighbours(BaseEstimator):
    """Our search, for SMOTE. A class with too few rows has its neighbours repeated."""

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
