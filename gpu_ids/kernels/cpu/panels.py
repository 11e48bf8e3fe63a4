"""Squared distances from four rows to sixteen points at a time, in vector registers.

A *panel* holds sixteen points column by column, and a *tile* is the 4 × 16 block of results.
"""

from typing import Any

import numpy as np

from gpu_ids.kernels.cpu.jit import inline
from gpu_ids.kernels.cpu.simd import (
    LANES,
    Lanes,
    add_squared_diff,
    load,
    opaque,
    splat,
    store,
    where_less,
)

Tile = tuple[Lanes, Lanes, Lanes, Lanes]


def pack(points: np.ndarray) -> np.ndarray:
    """(n, d) points as (⌈n / 16⌉, d, 16) float32 panels. Spare lanes lie infinitely far away."""
    n, d = points.shape
    full, rest = divmod(n, LANES)
    panels = np.empty((full + (rest > 0), d, LANES), np.float32)
    panels[:full] = points[: n - rest].reshape(full, LANES, d).transpose(0, 2, 1)
    if rest:
        panels[full] = np.inf
        panels[full, :, :rest] = points[n - rest :].T
    return panels


@inline
def tile(rows: np.ndarray, first: int, panel: np.ndarray) -> Tile:
    """Squared distances from ``rows[first : first + 4]`` to a panel; the last row pads them."""
    # Sum squared differences directly: the expanded form |x|² − 2x·c + |c|² cancels
    # in float32 when flows are near-duplicates, which most are.
    return fold_tile(add_squared_diff, splat(0.0), rows, first, panel)


@inline
def fold_tile(step: Any, start: Lanes, rows: np.ndarray, first: int, panel: np.ndarray) -> Tile:
    """Accumulate ``total = step(total, row value, point values)`` over the columns of 4 rows."""
    last = len(rows) - 1
    row0, row1 = rows[first], rows[min(first + 1, last)]
    row2, row3 = rows[min(first + 2, last)], rows[min(first + 3, last)]
    sum0 = sum1 = sum2 = sum3 = start
    j = np.uint64(0)
    while j < np.uint64(rows.shape[1]):  # Numba compares mixed signs as floats
        points = load(panel, np.int64(j) * LANES)
        sum0 = step(sum0, splat(row0[j]), points)
        sum1 = step(sum1, splat(row1[j]), points)
        sum2 = step(sum2, splat(row2[j]), points)
        sum3 = step(sum3, splat(row3[j]), points)
        j = np.uint64(opaque(j + np.uint64(1)))  # unrolled, this loop runs out of registers
    return sum0, sum1, sum2, sum3


@inline
def keep_nearer(found: Lanes, label: Lanes, at: int, best: np.ndarray, winner: np.ndarray) -> None:
    """Update 16 running minima. They live in memory, to leave the registers to the sums."""
    known = load(best, at)
    store(winner, at, where_less(found, known, label, load(winner, at)))
    store(best, at, where_less(found, known, found, known))
