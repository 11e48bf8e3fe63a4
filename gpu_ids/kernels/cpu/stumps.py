"""Weighted sums per distinct value of a column, from which boosting chooses its stumps."""

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel


@kernel
def add_by_code(codes: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    """Compute ``sums[codes[i]] += amounts[i]`` for each row i, in order.

    A run of equal codes is added up in registers, since most flow columns are mostly one value.
    """
    for k in range(0, amounts.shape[1], 2):
        other = min(k + 1, amounts.shape[1] - 1)
        code = codes[0]
        first = sums[codes[0], k]
        second = sums[codes[0], other]
        for i in range(len(codes)):
            if codes[i] != code:
                sums[code, k], sums[code, other] = first, second
                code = codes[i]
                first, second = sums[code, k], sums[code, other]
            first, second = first + amounts[i, k], second + amounts[i, other]
        sums[code, k], sums[code, other] = first, second
