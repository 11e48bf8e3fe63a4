"""Numba kernels for CUDA cards. Matrices are column-major, so that a thread to a row coalesces."""

import numpy as np

# numba-cuda 0.30 refers to np.row_stack when it compiles, and NumPy 2.5 has removed that name.
vars(np).setdefault("row_stack", np.vstack)
