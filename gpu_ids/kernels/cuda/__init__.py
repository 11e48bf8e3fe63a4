"""Numba kernels for CUDA cards. Matrices are column-major, so that a thread to a row coalesces."""

import numpy as np
from numba import config

from gpu_ids.kernels.cuda.simulator import share_memory_safely

# numba-cuda 0.30 refers to np.row_stack when it compiles, and NumPy 2.5 has removed that name.
vars(np).setdefault("row_stack", np.vstack)

if config.ENABLE_CUDASIM:
    share_memory_safely()
