"""The shared arithmetic, compiled for the card."""

import warnings

from numba import cuda

from gpu_ids.kernels import arithmetic

# Hashing wraps around on purpose. Compiled code is silent about that; the simulator is not.
warnings.filterwarnings("ignore", "overflow encountered in scalar", module=arithmetic.__name__)

below = cuda.jit(device=True)(arithmetic.below)
comes_before = cuda.jit(device=True)(arithmetic.comes_before)
impurity = cuda.jit(device=True)(arithmetic.impurity)
mix = cuda.jit(device=True)(arithmetic.mix)
