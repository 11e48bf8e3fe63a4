"""Encode raw columns as the float32 matrix that a model sees: fill, scale and one-hot encode."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.kernels.cpu.scaling import rescale
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.threads import ANY_NUMBER, in_parallel, spans

FLOAT32_MAX = float(np.finfo(np.float32).max)
DISTANCE_MAX = 1e16
"""Values for distance models are clipped to this, so that sums of squares stay finite."""
TILE_ROWS = 1 << 14
HOT = 0.5**0.5
"""The value of a one-hot 1. With √½, two different categories are at a squared distance of 1."""


@dataclass(frozen=True)
class Encoding:
    """How to encode a set of columns. ``scaling`` is None for models that split on raw values."""

    columns: Sequence[Column]
    scaling: str | None
    one_hot: bool

    @property
    def limit(self) -> float:
        """The largest absolute value in the encoded matrix. Larger values are clipped."""
        return DISTANCE_MAX if self.scaling else FLOAT32_MAX

    @cached_property
    def numeric(self) -> np.ndarray:
        """The positions of the numeric columns."""
        return np.flatnonzero([column.levels is None for column in self.columns])

    @cached_property
    def ranges(self) -> np.ndarray:
        """(3, numeric columns): the fill value, then what to subtract and what to divide by."""
        profiles = np.array([self.columns[j].profile[:3] for j in self.numeric]).reshape(-1, 3)
        low, high = signed_log(profiles.T[:2]) if self.scaling == "log" else profiles.T[:2]
        if self.scaling in (None, "none"):
            low, high = np.zeros_like(low), np.ones_like(low)
        return np.array([profiles[:, 2], low, np.where(high > low, high - low, 1)])

    @cached_property
    def places(self) -> np.ndarray:
        """(d + 1,) where each column starts in the encoded matrix, then that matrix's width."""
        widths = [
            len(c.levels) if self.one_hot and c.levels is not None else 1 for c in self.columns
        ]
        return np.cumsum([0, *widths])

    @cached_property
    def lookups(self) -> dict[int, np.ndarray]:
        """For each nominal column, a table from a code to its position among the training levels.

        A code that training never saw gives -1. So does the last entry, which stands for all higher
        codes.
        """
        lookups = {}
        for j, column in enumerate(self.columns):
            if column.levels is not None:
                lookups[j] = np.full(column.levels[-1] + 2, -1)
                lookups[j][column.levels] = np.arange(len(column.levels))
        return lookups


class Projection(NamedTuple):
    """A fitted PCA: it centres encoded rows and projects them onto (k, width) components."""

    mean: np.ndarray
    components: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        projected = HOST.by_rows(lambda rows: (rows - self.mean) @ self.components.T, X, X.shape[1])
        return projected.astype(np.float32)

    @staticmethod
    def encoding(columns: Sequence[Column], scaling: str) -> Encoding:
        return for_distances(columns, scaling)


def for_distances(columns: Sequence[Column], scaling: str) -> Encoding:
    """The encoding for models that measure distances: scaled numbers and one-hot nominals."""
    return Encoding(columns, scaling, one_hot=True)


def signed_log(values: np.ndarray) -> np.ndarray:
    """sign(x) × log(1 + |x|), which compresses heavy tails of either sign."""
    return np.copysign(np.log1p(np.abs(values)), values)


def encode_with_numpy(X: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Fill, encode and scale (n, d) rows, in tiles that fit in the cache."""
    n, numeric = len(X), len(encoding.numeric)
    # Distance models read along rows, and trees down columns.
    result = np.zeros((n, encoding.places[-1]), np.float32, "C" if encoding.one_hot else "F")
    if n * numeric <= HOST.batch_values:
        _encode_tile(X, encoding, result, (slice(0, n), slice(0, numeric)))
        return result
    parts = spans(n, max(TILE_ROWS, HOST.batch_values // X.shape[1]), ANY_NUMBER)
    blocks = spans(numeric, max(1, HOST.batch_values // max(1, parts[0].stop)), ANY_NUMBER)
    in_parallel(partial(_encode_tile, X, encoding, result), product(parts, blocks))
    return result


def _encode_tile(
    X: np.ndarray, encoding: Encoding, result: np.ndarray, tile: tuple[slice, slice]
) -> None:
    """Encode one tile: a range of rows by a block of the numeric columns.

    The tile with the first block also encodes those rows' nominal columns.
    """
    part, block = tile
    places, ranges = encoding.places, encoding.ranges
    out = result[part]
    columns = encoding.numeric[block]
    values = np.asfortranarray(X[part, columns], float)
    np.copyto(values, ranges[0, block], where=np.isnan(values))
    if encoding.scaling == "log":
        sizes = np.abs(values)
        np.copysign(np.log1p(sizes, out=sizes), values, out=values)
    rescale(values.T, ranges[1, block], ranges[2, block], encoding.limit, places[columns], out)
    if block.start > 0:
        return
    for j, lookup in encoding.lookups.items():
        level = lookup.take(X[part, [j]][:, 0].astype(np.int64), mode="clip")
        if encoding.one_hot:
            out[np.arange(len(out)), np.maximum(level, 0) + places[j]] = (level >= 0) * HOT
        else:
            out[:, j] = level
