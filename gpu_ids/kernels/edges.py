"""Where a column's bins end, on any device. In integers, so that every device agrees."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpu_ids.device import Array, Device

BINS = 256


class Bins(NamedTuple):
    codes: Array
    """(d, n) uint8."""
    low: np.ndarray
    """(d, 256) the least training value in each bin."""
    high: np.ndarray
    """(d, 256) the greatest."""
    used: np.ndarray
    """(d,) how many bins each column has."""


def empty_bins(codes: Array) -> Bins:
    low, high = np.full((2, len(codes), BINS), np.inf, np.float32)
    return Bins(codes, low, high, np.empty(len(codes), np.int64))


def set_edges(bins: Bins, j: int, column: Array, device: Device) -> None:
    values, counts = distinct_values(column, device.xp)
    ends = bin_ends(counts, BINS, device.xp)
    used = bins.used[j] = len(ends)
    bins.low[j, :used] = device.to_host(values[device.xp.roll(ends + 1, 1) % len(values)])
    bins.high[j, :used] = device.to_host(values[ends])


def distinct_values(column: Array, xp: Any) -> tuple[Array, Array]:
    """A column's distinct values, ascending, and how often each occurs."""
    ordered = xp.sort(column)
    is_edge = xp.ones(len(ordered) + 1, bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    edges = xp.flatnonzero(is_edge)
    return ordered[edges[:-1]], edges[1:] - edges[:-1]


def bins_for(rows: int) -> int:
    """How many bins a score may use. With more than √n, noise alone would look informative."""
    return min(BINS, max(2, math.isqrt(rows)))


def bin_ends(counts: Array, bins: int, xp: Any = np) -> Array:
    """The index of the last distinct value in each bin."""
    if len(counts) <= bins:
        return xp.arange(len(counts))
    # Quantiles of the rows would spend most bins on a mostly-zero column's zero and lump its rare
    # values together. Square roots of the counts, capped at one bin's share, spread them out.
    mass = (xp.sqrt(counts) * 256).astype(np.int64)
    for _ in range(4):
        mass = xp.minimum(mass, mass.sum() // bins)
    total = xp.cumsum(mass)
    ends = xp.searchsorted(total - mass // 2, total[-1] * xp.arange(1, bins + 1) // bins) - 1
    return xp.unique(ends[ends >= 0])
