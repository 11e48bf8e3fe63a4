"""The inner loop of k-means, the SOM and KNN: a tile of squared distances, kept in registers."""

from numba import cuda, uint64

from gpu_ids.device import Array
from gpu_ids.kernels.cuda.jit import inline

COLUMNS = 128
"""The number of the centres' or queries' columns that are in shared memory at once."""


@inline
def _add_column(column: Array, row: int, stride: int, points: Array, sums: Array) -> None:
    # Sum squared differences directly: the expanded form |x|² − 2x·c + |c|² cancels in float32
    # when flows are near-duplicates, which most are.
    for r in range(sums.shape[0]):
        value = column[uint64(row) + uint64(r * stride)]
        for p in range(sums.shape[1]):
            gap = value - points[p]
            sums[r, p] = cuda.fma(gap, gap, sums[r, p])


@inline
def add_squared_diffs(
    columns: Array, start: int, width: int, row: int, stride: int, staged: Array, sums: Array
) -> None:
    """sums[r, p] += Σⱼ (columns[start + j, row + r × stride] − staged[j, p])², over j < width.

    Four columns a pass, so that their loads overlap. Indices are unsigned, since Numba tests a
    signed one for a minus sign at every use.
    """
    j = 0
    while j + 4 <= width:
        _add_column(columns[uint64(start + j)], row, stride, staged[uint64(j)], sums)
        _add_column(columns[uint64(start + j + 1)], row, stride, staged[uint64(j + 1)], sums)
        _add_column(columns[uint64(start + j + 2)], row, stride, staged[uint64(j + 2)], sums)
        _add_column(columns[uint64(start + j + 3)], row, stride, staged[uint64(j + 3)], sums)
        j += 4
    while j < width:
        _add_column(columns[uint64(start + j)], row, stride, staged[uint64(j)], sums)
        j += 1
