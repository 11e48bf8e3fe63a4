"""Cut each column into at most 256 ordered bins, for the histogram forest."""

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel
from gpu_ids.kernels.edges import Bins, empty_bins, set_edges
from gpu_ids.threads import in_parallel, thread_count, transposed


def bin_columns(X: np.ndarray) -> Bins:
    """Bin an (n, d) float32 matrix. A column with up to 256 distinct values keeps them all."""
    bins = empty_bins(np.empty(X.shape[::-1], np.uint8))

    def bin_column(job: tuple[int, np.ndarray]) -> None:
        j, column = job
        set_edges(bins, j, column)
        _encode(column, bins.high[j], int(bins.used[j] - 1).bit_length(), bins.codes[j])

    step = max(32, 2 * thread_count())  # columns transposed at once, to spare a copy of it all
    for first in range(0, X.shape[1], step):
        in_parallel(bin_column, enumerate(transposed(X[:, first : first + step]), first))
    return bins


@kernel
def _encode(column: np.ndarray, high: np.ndarray, steps: int, codes: np.ndarray) -> None:
    """Find each value's bin by a branch-free binary search over the bins' upper ends, ``high``.

    Each step is applied to a whole block of values, so that the processor can overlap them.
    """
    for first in range(0, len(column), 1024):
        values = column[first : first + 1024]
        found = codes[first : first + 1024]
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
