"""Numerical kernels, which take and return arrays: Numba for the CPU, Numba CUDA, and NumPy.

Shapes use n for training rows, m for rows to predict, d for columns and k for centres or
neighbours. Two kernels that implement the same stage give the same answer for the same seed.
"""
