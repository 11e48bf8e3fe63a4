"""The step that k-means and the SOM share: find each row's nearest centre, sum rows per centre.

The kernels work in tiles, so any number of columns and centres fits. None uses atomics: every sum
is taken in a fixed order, so a seed gives the same centres each time. Rows are counted by summing
one more column, of ones.
"""

import numpy as np
from numba import cuda, float32, int32

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.launch import Streamed

WARP = 32
WARPS = 4
THREADS = WARP * WARPS
PADDED = THREADS + 1  # so that no two lanes of a warp share a memory bank
CENTRES = 8  # distances that a thread keeps in registers
COLUMNS = 128  # columns of those centres in shared memory
SUMMED = 128  # centres whose sums a block of sum_by_centre keeps in shared memory
FUSED = 1536  # sums that a warp of assign_and_sum keeps there
BLOCKS = 1024  # enough to fill a card
BLOCK_ROWS = 4096  # few enough that a block's float32 sums stay accurate


@cuda.jit(device=True)
def _nearest(columns: Array, centres: Array, row: int, tile: Array) -> tuple[int, float]:
    """Called by a whole block; a thread with no row passes -1. Ties go to the lower centre."""
    sums = cuda.local.array(CENTRES, float32)
    k, d = centres.shape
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
            if row >= 0:
                for j in range(width):
                    value = columns[start + j, row]
                    for c in range(CENTRES):
                        gap = value - tile[j, c]
                        sums[c] += gap * gap
        for c in range(CENTRES):
            if sums[c] < best:
                best, label = sums[c], first + c
    return label, best


@cuda.jit(device=True)
def _stage(columns: Array, column: int, row: int, staged: Array) -> None:
    """Turn a tile on its side: a thread reads along its row, and will then sum down a column."""
    d = columns.shape[0]
    cuda.syncthreads()
    if row >= 0:
        for j in range(column, min(column + WARP, d + 1)):
            staged[j - column, cuda.threadIdx.x] = columns[j, row] if j < d else float32(1)
    cuda.syncthreads()


@cuda.jit
def nearest_centre(columns: Array, centres: Array, labels: Array, distances: Array) -> None:
    """A thread to a row of the (d, n) ``columns``."""
    tile = cuda.shared.array((COLUMNS, CENTRES), float32)
    row = cuda.grid(1) if cuda.grid(1) < columns.shape[1] else -1
    label, distance = _nearest(columns, centres, row, tile)
    if row >= 0:
        labels[row], distances[row] = label, distance


@cuda.jit
def sum_by_centre(columns: Array, labels: Array, block_rows: int, partial: Array) -> None:
    """Fill (row blocks, k, d + 1) ``partial``. Each sum has one thread, which walks the rows.

    The grid is row blocks × tiles of columns × tiles of centres.
    """
    staged = cuda.shared.array((WARP, PADDED), float32)
    sums = cuda.shared.array((SUMMED, WARP), float32)
    lane, warp = cuda.threadIdx.x % WARP, cuda.threadIdx.x // WARP
    start = cuda.blockIdx.x * block_rows
    stop = min(start + block_rows, columns.shape[1])
    column, centre = cuda.blockIdx.y * WARP, cuda.blockIdx.z * SUMMED
    owned, has_column = min(SUMMED, partial.shape[1] - centre), column + lane < partial.shape[2]
    for c in range(warp, owned, WARPS):
        sums[c, lane] = 0
    for first in range(start, stop, THREADS):
        row = first + cuda.threadIdx.x
        _stage(columns, column, row if row < stop else -1, staged)
        if has_column:
            for i in range(min(THREADS, stop - first)):
                c = labels[first + i] - centre
                if 0 <= c < owned and c % WARPS == warp:
                    sums[c, lane] += staged[lane, i]
    if has_column:
        for c in range(warp, owned, WARPS):
            partial[cuda.blockIdx.x, centre + c, column + lane] = sums[c, lane]


@cuda.jit
def assign_and_sum(columns: Array, centres: Array, block_rows: int, partial: Array) -> None:
    """Both steps at once, for up to ``FUSED`` sums: a row is summed while it is still cached."""
    tile = cuda.shared.array((COLUMNS, CENTRES), float32)
    staged = cuda.shared.array((WARP, PADDED), float32)
    labels = cuda.shared.array(THREADS, int32)
    sums = cuda.shared.array((WARPS, FUSED), float32)
    lane, warp = cuda.threadIdx.x % WARP, cuda.threadIdx.x // WARP
    _, k, width = partial.shape
    start = cuda.blockIdx.x * block_rows
    stop = min(start + block_rows, columns.shape[1])
    for at in range(lane, k * width, WARP):
        sums[warp, at] = 0
    for first in range(start, stop, THREADS):
        row = first + cuda.threadIdx.x if first + cuda.threadIdx.x < stop else -1
        labels[cuda.threadIdx.x] = _nearest(columns, centres, row, tile)[0]
        for column in range(0, width, WARP):
            _stage(columns, column, row, staged)
            if column + lane < width:
                for i in range(warp * WARP, min((warp + 1) * WARP, stop - first)):
                    sums[warp, labels[i] * width + column + lane] += staged[lane, i]
    cuda.syncthreads()
    for at in range(cuda.threadIdx.x, k * width, THREADS):
        total = float32(0)
        for other in range(WARPS):
            total += sums[other, at]
        partial[cuda.blockIdx.x, at // width, at % width] = total


class Points:
    """(n, d) float32 rows. If they fit on the card, only centres and their sums travel."""

    def __init__(self, X: Array, device: Device) -> None:
        self._device, self._rows = device, Streamed(X, device, extra_bytes=8)

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, and the squared distance to it."""
        uploaded = self._upload(centres)
        found = [list(map(self._device.to_host, self._assign(c, uploaded))) for _, c in self._rows]
        labels, distances = map(np.concatenate, zip(*found, strict=True))
        return labels, distances

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (k, d) sums and (k,) counts of the rows nearest to each centre."""
        xp, uploaded, (k, d) = self._device.xp, self._upload(centres), centres.shape
        totals = xp.zeros((k, d + 1), np.float64)
        room = max(1, min(self._device.memory // 8, 1 << 28) // (4 * k * (d + 1)))
        for _, columns in self._rows:
            n = columns.shape[1]
            blocks = min(max(BLOCKS, -(-n // BLOCK_ROWS)), room)
            block_rows = -(-n // (blocks * THREADS)) * THREADS
            partial = xp.empty((-(-n // block_rows), k, d + 1), np.float32)
            if k * (d + 1) <= FUSED:
                assign_and_sum[len(partial), THREADS](columns, uploaded, block_rows, partial)
            else:
                labels, _ = self._assign(columns, uploaded)
                grid = len(partial), d // WARP + 1, -(-k // SUMMED)
                sum_by_centre[grid, THREADS](columns, labels, block_rows, partial)
            totals += partial.sum(axis=0, dtype=np.float64)
        found = self._device.to_host(totals)
        return found[:, :-1], found[:, -1]

    def _upload(self, centres: np.ndarray) -> Array:
        return self._device.to_device(np.ascontiguousarray(centres, np.float32))

    def _assign(self, columns: Array, centres: Array) -> tuple[Array, Array]:
        xp, n = self._device.xp, columns.shape[1]
        labels, distances = xp.empty(n, np.int32), xp.empty(n, np.float32)
        nearest_centre[-(-n // THREADS), THREADS](columns, centres, labels, distances)
        return labels, distances
