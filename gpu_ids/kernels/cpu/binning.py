"""Columns to at most 256 ordered bins, for the histogram forest."""

import math
from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel
from gpu_ids.threads import in_parallel, spans

BINS = 256


class Bins(NamedTuple):
    codes: np.ndarray
    """(d, n) uint8."""
    low: np.ndarray
    """(d, 256) the least training value in each bin."""
    high: np.ndarray
    """(d, 256) the greatest."""
    used: np.ndarray
    """(d,) how many bins each column has."""


def transposed(X: np.ndarray) -> np.ndarray:
    """``X.T`` in C order, copied on all threads unless it already is."""
    if X.T.flags.c_contiguous:
        return X.T
    result = np.empty(X.shape[::-1], X.dtype)
    in_parallel(lambda part: _transpose(X, part.start, part.stop, result), spans(len(X), 8192))
    return result


def bin_columns(X: np.ndarray) -> Bins:
    """Bin an (n, d) float32 matrix. A column with up to 256 distinct values keeps them all."""
    columns = transposed(X)
    d = len(columns)
    low, high = np.full((2, d, BINS), np.inf, np.float32)
    bins = Bins(np.empty(columns.shape, np.uint8), low, high, np.empty(d, np.int64))

    def bin_column(j: int) -> None:
        values, counts = distinct_values(columns[j])
        ends = bin_ends(counts)
        used = bins.used[j] = len(ends)
        low[j, :used], high[j, :used] = values[np.append(0, ends[:-1] + 1)], values[ends]
        _encode(columns[j], high[j], int(used - 1).bit_length(), bins.codes[j])

    in_parallel(bin_column, range(d))
    return bins


def distinct_values(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column's distinct values, ascending, and how often each occurs."""
    ordered = np.sort(column)
    ends = np.append(np.flatnonzero(ordered[1:] != ordered[:-1]), len(ordered) - 1)
    return ordered[ends], np.diff(ends, prepend=-1)


def bins_for(rows: int) -> int:
    """How many bins a score may use. With more than √n, noise alone would look informative."""
    return min(BINS, max(2, math.isqrt(rows)))


def bin_ends(counts: np.ndarray, bins: int = BINS) -> np.ndarray:
    """The index of the last distinct value in each bin."""
    if len(counts) <= bins:
        return np.arange(len(counts))
    # Quantiles of the rows would spend most bins on a mostly-zero column's zero and lump its rare
    # values together. Square roots of the counts, capped at one bin's share, spread them out.
    mass = np.sqrt(counts)
    for _ in range(4):
        mass = np.minimum(mass, mass.sum() / bins)
    total = np.cumsum(mass)
    ends = np.searchsorted(total - mass / 2, total[-1] * np.arange(1, bins + 1) / bins) - 1
    return np.unique(ends[ends >= 0])


@kernel
def _transpose(X: np.ndarray, start: int, stop: int, result: np.ndarray) -> None:
    for first in range(start, stop, 64):
        block = X[first : min(first + 64, stop)]
        for j in range(X.shape[1]):
            target = result[j, first:]
            for i in range(len(block)):
                target[i] = block[i, j]


@kernel
def _encode(column: np.ndarray, high: np.ndarray, steps: int, codes: np.ndarray) -> None:
    """A binary search without branches, one step at a time over a block so that steps overlap."""
    for first in range(0, len(column), 1024):
        values, found = column[first : first + 1024], codes[first : first + 1024]
        for i in range(len(values)):
            found[i] = 0
        for step in range(steps - 1, -1, -1):
            stride = np.uint8(1 << step)
            middle = high[stride - 1 :]
            if step == steps - 1:
                edge = middle[0]
                for i in range(len(values)):
                    found[i] = stride if edge < values[i] else 0
            else:
                for i in range(len(values)):
                    found[i] += stride * (middle[found[i]] < values[i])
