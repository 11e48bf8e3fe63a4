"""The step that k-means and the SOM share: find each row's nearest centre, sum rows per centre.

As on the CPU, each distinct row is measured once, and sums are updated only for rows that change
cluster. Each sum is two int64 in fixed point. So it does not depend on the order of the atomic
additions, and removing a row exactly undoes adding it.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32, int32, int64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.distances import COLUMNS, add_squared_diffs
from gpu_ids.kernels.cuda.distinct import distinct_rows
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.launch import block_each, columns_of, thread_each
from gpu_ids.kernels.cuda.sizes import SIZES, THREADS, WARP
from gpu_ids.kernels.cuda.warp import first_lane, lanes_where, own_lane

FEW_CENTRES = 8  # up to this many, the kernel is limited by memory, and so uses a narrower tile
SPREAD = 1 << 17  # the total size of the sums' copies; more copies mean fewer atomic collisions


@cache
def nearest_centre(tile_rows: int, tile_centres: int) -> Any:
    """Build the kernel in which a thread keeps that many rows × centres in registers."""

    def nearest_centre(columns: Array, centres: Array, labels: Array, distances: Array) -> None:
        """Assign (d, n) rows, at least a block's worth, to (d, k) centres. Ties go lower."""
        staged = cuda.shared.array((COLUMNS, tile_centres), float32)
        sums = cuda.local.array((tile_rows, tile_centres), float32)
        least = cuda.local.array(tile_rows, float32)
        winner = cuda.local.array(tile_rows, int32)
        d, n = columns.shape
        k = centres.shape[1]
        thread = int64(cuda.threadIdx.x)
        step = THREADS * tile_rows
        for block_row in range(cuda.blockIdx.x * step, n, cuda.gridDim.x * step):
            # The last block steps back to end on the last row, so that no load needs a test.
            own_row = min(block_row, n - step) + thread
            for r in range(tile_rows):
                least[r] = np.inf
                winner[r] = 0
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
                    add_squared_diffs(columns, start, width, own_row, THREADS, staged, sums)
                for r in range(tile_rows):
                    for c in range(tile_centres):
                        if sums[r, c] < least[r]:
                            least[r] = sums[r, c]
                            winner[r] = first + c
            for r in range(tile_rows):
                row = own_row + r * THREADS
                if row >= block_row:
                    labels[row] = winner[r]
                    distances[row] = least[r]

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
    """Move each row whose label has changed from its old cluster's sums to its new one's.

    ``totals`` is (copies, 2, k, d + 1): whole and fractional parts, and a last column that counts
    the rows. A warp moves one row at a time, with a lane for each column.
    """
    d, n = columns.shape
    lane = own_lane()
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
    """Each of the (d, n) rows' nearest centre, and the squared distance to it."""
    xp = device.xp
    n = columns.shape[1]
    tile_centres = FEW_CENTRES if len(centres) <= FEW_CENTRES else SIZES["centres"]
    tile_rows = min(4, SIZES["distances"] // tile_centres)
    step = THREADS * tile_rows
    if n < step:
        columns = xp.concatenate([columns, xp.zeros((len(columns), step - n), np.float32)], axis=1)
        columns = xp.ascontiguousarray(columns)
    labels, distances = xp.empty(max(n, step), np.int32), xp.empty(max(n, step), np.float32)
    by_column = device.to_device(centres).T.astype(np.float32, order="C")
    nearest_centre(tile_rows, tile_centres)[block_each(math.ceil(n / step), device)](
        columns, by_column, labels, distances
    )
    return labels[:n], distances[:n]


class CudaPoints:
    """(n, d) float32 rows. The first call of ``sums`` arranges them for many assignments.

    Rows that do not fit on the card are uploaded in parts at each pass. Results stay on the card.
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
            columns = columns_of(rows, device)
            before = self._labels[i]
            self._labels[i] = _assign(columns, centres, device)[0]
            move_rows[thread_each(len(rows), device)](
                columns, self._weights[i], before, self._labels[i], self._scales, self._totals
            )
        totals = (self._totals.sum(axis=0) * self._units).sum(axis=0)
        return totals[:, :-1], totals[:, -1]

    def _arrange(self, k: int, d: int) -> None:
        """Merge identical rows, and set up the fixed-point sums for k centres."""
        device = self._device
        xp = self._device.xp
        n = sum(map(len, self._parts))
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

        # The scales are the largest powers of two at which the sum of n rows cannot overflow.
        largest = max(float(abs(rows).max()) for rows in self._parts)
        room = 62 - n.bit_length()
        scales = np.array([2.0 ** (room - math.frexp(max(largest, 1))[1]), 2.0**room])
        self._scales = device.to_device(scales.astype(np.float32))
        self._units = device.to_device(1 / scales.cumprod().reshape(2, 1, 1))
