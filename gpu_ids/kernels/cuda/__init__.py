"""Numba kernels for CUDA GPUs.

A *warp* is 32 threads that run in step, and a *lane* is one of them. Matrices are column-major, so
that neighbouring threads, which take neighbouring rows, read neighbouring addresses.
"""

import numpy as np

# numba-cuda 0.30 refers to np.row_stack when it compiles, and NumPy 2.5 has removed that name.
vars(np).setdefault("row_stack", np.vstack)
