"""The sums that a boosted stump is chosen by."""

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel


@kernel
def add_by_code(codes: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    """sums[codes[i]] += amounts[i], in the rows' order. A run of one code is added up in
    registers, since most columns of flows are mostly one value."""
    for k in range(0, amounts.shape[1], 2):
        other = min(k + 1, amounts.shape[1] - 1)
        code, first, second = codes[0], sums[codes[0], k], sums[codes[0], other]
        for i in range(len(codes)):
            if codes[i] != code:
                sums[code, k], sums[code, other] = first, second
                code = codes[i]
                first, second = sums[code, k], sums[code, other]
            first, second = first + amounts[i, k], second + amounts[i, other]
        sums[code, k], sums[code, other] = first, second
