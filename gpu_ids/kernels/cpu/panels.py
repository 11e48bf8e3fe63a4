"""Squared distances, four rows by sixteen points at a time."""

import numpy as np

from gpu_ids.kernels.cpu.jit import inline
from gpu_ids.kernels.cpu.simd import LANES, Lanes, add_squared_gap, load, splat, store, where_less


def pack(points: np.ndarray) -> np.ndarray:
    """(n, d) points as (⌈n / 16⌉, d, 16) float32 panels. Spare lanes lie infinitely far away."""
    n, d = points.shape
    whole, rest = divmod(n, LANES)
    panels = np.empty((whole + (rest > 0), d, LANES), np.float32)
    panels[:whole] = points[: n - rest].reshape(whole, LANES, d).transpose(0, 2, 1)
    if rest:
        panels[whole] = np.inf
        panels[whole, :, :rest] = points[n - rest :].T
    return panels


@inline
def tile(rows: np.ndarray, first: int, panel: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Distances from ``rows[first : first + 4]`` to a panel; the last row pads them."""
    last = len(rows) - 1
    row0, row1 = rows[first], rows[min(first + 1, last)]
    row2, row3 = rows[min(first + 2, last)], rows[min(first + 3, last)]
    sum0 = sum1 = sum2 = sum3 = splat(0.0)
    # Sum squared differences directly: the expanded form |x|² − 2x·c + |c|² cancels
    # in float32 when flows are near-duplicates, which most are.
    for j in range(rows.shape[1]):
        points = load(panel, j * LANES)
        sum0 = add_squared_gap(sum0, splat(row0[j]), points)
        sum1 = add_squared_gap(sum1, splat(row1[j]), points)
        sum2 = add_squared_gap(sum2, splat(row2[j]), points)
        sum3 = add_squared_gap(sum3, splat(row3[j]), points)
    return sum0, sum1, sum2, sum3


@inline
def keep_nearer(found: Lanes, label: Lanes, at: int, best: np.ndarray, winner: np.ndarray) -> None:
    """Update 16 running minima. They live in memory, to leave the registers to the sums."""
    known = load(best, at)
    store(winner, at, where_less(found, known, label, load(winner, at)))
    store(best, at, where_less(found, known, found, known))
