"""The shared arithmetic, compiled for the CPU."""

from gpu_ids.kernels import arithmetic
from gpu_ids.kernels.cpu.jit import inline

below = inline(arithmetic.below)
comes_before = inline(arithmetic.comes_before)
impurity = inline(arithmetic.impurity)
mix = inline(arithmetic.mix)
