"""Numba kernels for the CPU. They release the GIL and run on ``gpu_ids.threads``."""
