"""The step that k-means and the SOM share: find each row's nearest centre, sum rows per centre.

As on the CPU, each distinct row is measured once, and sums are only corrected for rows that move.
They are kept in fixed point, in two int64 each, so they do not depend on the order of the atomics,
and taking a row out undoes putting it in exactly.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32, int32, int64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.distances import COLUMNS, add_squared_gaps
from gpu_ids.kernels.cuda.distinct import distinct_rows
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.launch import block_each, columns_of, thread_each
from gpu_ids.kernels.cuda.sizes import SIZES, THREADS, WARP
from gpu_ids.kernels.cuda.warp import first_lane, lanes_where, own_lane

FEW_CENTRES = 8  # up to this many, the kernel waits for memory, and so takes a narrower tile
SPREAD = 1 << 17  # sums, in copies that different blocks add to, so that their atomics seldom meet


@cache
def nearest_centre(tile_rows: int, tile_centres: int) -> Any:
    """The kernel in which a thread keeps that many rows × centres of distances in registers."""

    def nearest_centre(columns: Array, centres: Array, labels: Array, distances: Array) -> None:
        """Of at least a block of (d, n) rows, among (d, k) centres. The lower wins a tie."""
        staged = cuda.shared.array((COLUMNS, tile_centres), float32)
        sums = cuda.local.array((tile_rows, tile_centres), float32)
        least = cuda.local.array(tile_rows, float32)
        winner = cuda.local.array(tile_rows, int32)
        (d, n), k, thread = columns.shape, centres.shape[1], int64(cuda.threadIdx.x)
        step = THREADS * tile_rows
        for block_row in range(cuda.blockIdx.x * step, n, cuda.gridDim.x * step):
            # The last block steps back to end on the last row, so that no load needs a test.
            own_row = min(block_row, n - step) + thread
            for r in range(tile_rows):
                least[r], winner[r] = np.inf, 0
            for first in range(0, k, tile_centres):
                for r in range(tile_rows):
                    for c in range(tile_centres):
                        sums[r, c] = 0
                for start in range(0, d, COLUMNS):
                    width = min(COLUMNS, d - start)
                    cuda.syncthreads()
                    for at in range(thread, width * tile_centres, THREADS):
                        j, c = at // tile_centres, at % tile_centres
                        # Past the last centre it is repeated, and then loses the tie.
                        staged[j, c] = centres[start + j, min(first + c, k - 1)]
                    cuda.syncthreads()
                    add_squared_gaps(columns, start, width, own_row, THREADS, staged, sums)
                for r in range(tile_rows):
                    for c in range(tile_centres):
                        if sums[r, c] < least[r]:
                            least[r], winner[r] = sums[r, c], first + c
            for r in range(tile_rows):
                row = own_row + r * THREADS
                if row >= block_row:
                    labels[row], distances[row] = winner[r], least[r]

    return kernel(nearest_centre)


@inline
def _add(totals: Array, centre: int, j: int, whole: int, fraction: int) -> None:
    cuda.atomic.add(totals, (0, centre, j), whole)
    if fraction:
        cuda.atomic.add(totals, (1, centre, j), fraction)


@kernel
def move_rows(
    columns: Array, weights: Array, before: Array, after: Array, scales: Array, totals: Array
) -> None:
    """Move the rows whose label has changed, in (copies, 2, k, d + 1) ``totals``. A last column of
    ones counts them. A warp takes them one at a time, a lane to a column."""
    (d, n), lane = columns.shape, own_lane()
    block_totals = totals[cuda.blockIdx.x % len(totals)]
    for first in range(cuda.grid(1) - lane, n, cuda.gridsize(1)):
        changed = lanes_where(first + lane < n and before[first + lane] != after[first + lane])
        while changed:
            row, changed = first + first_lane(changed), changed & (changed - 1)
            weight = int64(weights[row])
            for j in range(lane, d + 1, WARP):
                value = (columns[j, row] if j < d else float32(1)) * scales[0]
                if value:
                    whole = int64(value)
                    fraction = int64((value - float32(whole)) * scales[1])
                    _add(block_totals, after[row], j, weight * whole, weight * fraction)
                    if before[row] >= 0:
                        _add(block_totals, before[row], j, -weight * whole, -weight * fraction)


def _assign(columns: Array, centres: Array, device: Device) -> tuple[Array, Array]:
    xp, n = device.xp, columns.shape[1]
    tile_centres = FEW_CENTRES if len(centres) <= FEW_CENTRES else SIZES["centres"]
    tile_rows = min(4, SIZES["distances"] // tile_centres)
    step = THREADS * tile_rows
    if n < step:
        columns = xp.concatenate([columns, xp.zeros((len(columns), step - n), np.float32)], axis=1)
        columns = xp.ascontiguousarray(columns)
    labels, distances = xp.empty(max(n, step), np.int32), xp.empty(max(n, step), np.float32)
    by_column = device.to_device(centres).T.astype(np.float32, order="C")
    nearest_centre(tile_rows, tile_centres)[block_each(-(-n // step), device)](
        columns, by_column, labels, distances
    )
    return labels[:n], distances[:n]


class CudaPoints:
    """(n, d) float32 rows. The first call of ``sums`` arranges them for many assignments.

    Rows that do not fit on the card are uploaded in parts at each pass. Run stay on the card.
    """

    def __init__(self, X: Array, device: Device) -> None:
        self._device, self._group = device, None
        self._parts = [X[part] for part in device.parts(len(X), 4 * X.shape[1] + 16)]
        self._totals: Array = None

    def nearest(self, centres: Array) -> tuple[Array, Array]:
        """Each row's nearest centre (the lowest on ties), and the squared distance to it."""
        device = self._device
        found = [_assign(columns_of(rows, device), centres, device) for rows in self._parts]
        labels, distances = map(device.xp.concatenate, zip(*found, strict=True))
        if self._group is None:
            return labels, distances
        return labels[self._group], distances[self._group]

    def labels(self, centres: Array) -> Array:
        return self.nearest(centres)[0]

    def sums(self, centres: Array) -> tuple[Array, Array]:
        """The (k, d) sums and (k,) counts of the rows nearest to each of the same k centres."""
        device = self._device
        if self._totals is None:
            self._arrange(*centres.shape)
        for i, rows in enumerate(self._parts):
            columns, before = columns_of(rows, device), self._labels[i]
            self._labels[i] = _assign(columns, centres, device)[0]
            move_rows[thread_each(len(rows), device)](
                columns, self._weights[i], before, self._labels[i], self._scales, self._totals
            )
        totals = (self._totals.sum(axis=0) * self._units).sum(axis=0)
        return totals[:, :-1], totals[:, -1]

    def _arrange(self, k: int, d: int) -> None:
        device, xp, n = self._device, self._device.xp, sum(map(len, self._parts))
        if len(self._parts) > 1:
            self._weights = [xp.ones(len(rows), np.int32) for rows in self._parts]
        else:
            columns = columns_of(self._parts[0], device)
            first, self._group, copies = distinct_rows(columns, device)
            distinct = xp.take(columns, first, axis=1) if len(first) < n else columns
            self._parts, self._weights = [distinct.T], [copies]
        self._labels = [xp.full(len(rows), -1, np.int32) for rows in self._parts]
        copies = max(1, min(16, min(SPREAD, device.memory >> 8) // (k * (d + 1))))
        self._totals = xp.zeros((copies, 2, k, d + 1), np.int64)

        # Powers of two, as large as let n of the largest value, or of any fraction, be added up.
        largest = max(float(abs(rows).max()) for rows in self._parts)
        room = 62 - n.bit_length()
        scales = np.array([2.0 ** (room - math.frexp(max(largest, 1))[1]), 2.0**room])
        self._scales = device.to_device(scales.astype(np.float32))
        self._units = device.to_device(1 / scales.cumprod().reshape(2, 1, 1))
