"""Choose the edges of a column's bins. The arithmetic is in integers, so all devices agree."""

import math
from typing import NamedTuple

import numpy as np

from gpu_ids.device import Array

BINS = 256
MASS_OF_ONE = 256
"""The fixed-point scale of a value's *mass*, which is the square root of its count."""
CAPPING_ROUNDS = 4
"""The number of times that masses are capped at one bin's share of the total."""


class Bins(NamedTuple):
    """A binned matrix, with the range of the training values in each bin."""

    codes: Array
    """(d, n) uint8: the bin of each value."""
    low: np.ndarray
    """(d, 256) the least training value in each bin."""
    high: np.ndarray
    """(d, 256) the greatest training value in each bin."""
    used: np.ndarray
    """(d,) how many bins each column has."""


def empty_bins(codes: Array) -> Bins:
    low, high = np.full((2, len(codes), BINS), np.inf, np.float32)
    return Bins(codes, low, high, np.empty(len(codes), np.int64))


def set_edges(bins: Bins, j: int, column: np.ndarray) -> None:
    """Choose the bins of column j, and record their ranges in ``bins``."""
    ordered = np.sort(column)
    is_edge = np.ones(len(ordered) + 1, bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    rows_below = np.flatnonzero(is_edge)
    edges = rows_below[np.append(0, bin_ends(np.diff(rows_below), BINS) + 1)]
    used = bins.used[j] = len(edges) - 1
    bins.low[j, :used], bins.high[j, :used] = ordered[edges[:-1]], ordered[edges[1:] - 1]


def bins_for(rows: int) -> int:
    """The number of bins for mutual information.

    With more than √n, noise would look informative.
    """
    return min(BINS, max(2, math.isqrt(rows)))


def bin_ends(counts: np.ndarray, bins: int) -> np.ndarray:
    """The index of the last distinct value in each bin, given how often each value occurs."""
    if len(counts) <= bins:
        return np.arange(len(counts))
    # Quantiles of the rows would spend most bins on a mostly-zero column's zero and lump its rare
    # values together. Square roots of the counts, capped at one bin's share, spread them out.
    mass = (np.sqrt(counts) * MASS_OF_ONE).astype(np.int64)
    for _ in range(CAPPING_ROUNDS):
        mass = np.minimum(mass, mass.sum() // bins)
    total = np.cumsum(mass)
    ends = np.searchsorted(total - mass // 2, total[-1] * np.arange(1, bins + 1) // bins) - 1
    return np.unique(ends[ends >= 0])
