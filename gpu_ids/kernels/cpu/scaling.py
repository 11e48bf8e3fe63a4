"""The last step of encoding: min-max scale, clip and transpose, in one pass."""

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel

ROWS = 128
"""The rows to process at a time, so that the result stays in the cache in either layout."""


@kernel
def rescale(
    values: np.ndarray,
    low: np.ndarray,
    span: np.ndarray,
    limit: float,
    targets: np.ndarray,
    result: np.ndarray,
) -> None:
    """result[i, targets[j]] = (values[j, i] − low[j]) / span[j], clipped to ±limit."""
    for first in range(0, len(result), ROWS):
        for j in range(len(values)):
            column = values[j, first : first + ROWS]
            out = result[first : first + ROWS, targets[j]]
            least = low[j]
            width = span[j]
            for i in range(len(column)):
                out[i] = min(max((column[i] - least) / width, -limit), limit)
