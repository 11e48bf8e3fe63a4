"""The step that k-means and the SOM share: find each row's nearest centre, sum rows per centre.

Both kernels work in tiles, so any number of columns and centres fits. Neither uses atomics: every
sum is taken in a fixed order, so a seed gives the same centres each time.
"""

import numpy as np
from numba import cuda, float32

from gpu_ids.device import Array, Device

THREADS = 128
CENTRES = 8  # distances that a thread keeps in registers
COLUMNS = 128  # columns of those centres in shared memory

WARP = 32
WARPS = 4
SUMMED = 128  # centres whose sums a block keeps in shared memory
STAGED = 128  # rows that it stages there at a time
PADDED = STAGED + 1  # so that no two lanes of a warp share a memory bank
BLOCK_ROWS = 4096  # few enough that a block's float32 sums stay accurate
PARTIAL_VALUES = 1 << 26  # at most this many partial sums are held at once


@cuda.jit
def nearest_centre(columns: Array, centres: Array, labels: Array, distances: Array) -> None:
    """A thread to a row of the (d, n) ``columns``. Ties go to the lower centre."""
    tile = cuda.shared.array((COLUMNS, CENTRES), float32)
    sums = cuda.local.array(CENTRES, float32)
    d, n = columns.shape
    k, row = centres.shape[0], cuda.grid(1)
    best, label = float32(np.inf), 0
    for first in range(0, k, CENTRES):
        for c in range(CENTRES):
            sums[c] = 0
        for start in range(0, d, COLUMNS):
            width = min(COLUMNS, d - start)
            cuda.syncthreads()
            for at in range(cuda.threadIdx.x, width * CENTRES, THREADS):
                # Past the last centre it is repeated, and then loses the tie.
                centre = min(first + at % CENTRES, k - 1)
                tile[at // CENTRES, at % CENTRES] = centres[centre, start + at // CENTRES]
            cuda.syncthreads()
            if row < n:
                for j in range(width):
                    value = columns[start + j, row]
                    for c in range(CENTRES):
                        gap = value - tile[j, c]
                        sums[c] += gap * gap
        for c in range(CENTRES):
            if sums[c] < best:
                best, label = sums[c], first + c
    if row < n:
        labels[row], distances[row] = label, best


@cuda.jit
def sum_by_centre(columns: Array, labels: Array, first_row: int, partial: Array) -> None:
    """Fill (row blocks, k, d) ``partial``. Each sum belongs to one thread, which walks the rows.

    The grid is row blocks × tiles of columns × tiles of centres.
    """
    staged = cuda.shared.array((WARP, PADDED), float32)
    sums = cuda.shared.array((SUMMED, WARP), float32)
    d, n = columns.shape
    lane, warp = cuda.threadIdx.x, cuda.threadIdx.y
    start = first_row + cuda.blockIdx.x * BLOCK_ROWS
    column, centre = cuda.blockIdx.y * WARP, cuda.blockIdx.z * SUMMED
    width, owned = min(WARP, d - column), min(SUMMED, partial.shape[1] - centre)
    for c in range(warp, owned, WARPS):
        sums[c, lane] = 0
    stop = min(start + BLOCK_ROWS, n)
    for first in range(start, stop, STAGED):
        rows = min(STAGED, stop - first)
        cuda.syncthreads()
        for j in range(warp, width, WARPS):
            for i in range(lane, rows, WARP):
                staged[j, i] = columns[column + j, first + i]
        cuda.syncthreads()
        if lane < width:
            for i in range(rows):
                c = labels[first + i] - centre
                if 0 <= c < owned and c % WARPS == warp:
                    sums[c, lane] += staged[lane, i]
    if lane < width:
        for c in range(warp, owned, WARPS):
            partial[cuda.blockIdx.x, centre + c, column + lane] = sums[c, lane]


class Points:
    """(n, d) float32 rows on a card. They stay there; only centres and their sums travel."""

    def __init__(self, X: Array, device: Device) -> None:
        self._device, self._columns = device, device.xp.ascontiguousarray(X.T)

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, and the squared distance to it."""
        labels, distances = self._assign(centres)
        return self._device.to_host(labels), self._device.to_host(distances)

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (k, d) sums and (k,) counts of the rows nearest to each centre."""
        xp, (k, d), n = self._device.xp, centres.shape, self._columns.shape[1]
        labels, _ = self._assign(centres)
        sums = xp.zeros((k, d), np.float64)
        batch = max(1, PARTIAL_VALUES // (k * d)) * BLOCK_ROWS
        for first in range(0, n, batch):
            blocks = -(-min(batch, n - first) // BLOCK_ROWS)
            partial = xp.empty((blocks, k, d), np.float32)
            grid = blocks, -(-d // WARP), -(-k // SUMMED)
            sum_by_centre[grid, (WARP, WARPS)](self._columns, labels, first, partial)
            sums += partial.sum(axis=0, dtype=np.float64)
        return self._device.to_host(sums), self._device.to_host(xp.bincount(labels, minlength=k))

    def _assign(self, centres: np.ndarray) -> tuple[Array, Array]:
        xp, n = self._device.xp, self._columns.shape[1]
        labels, distances = xp.empty(n, np.int32), xp.empty(n, np.float32)
        uploaded = self._device.to_device(np.ascontiguousarray(centres, np.float32))
        nearest_centre[-(-n // THREADS), THREADS](self._columns, uploaded, labels, distances)
        return labels, distances
