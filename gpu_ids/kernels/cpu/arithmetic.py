"""The shared arithmetic, compiled for the CPU."""

from gpu_ids.kernels import arithmetic
from gpu_ids.kernels.cpu.jit import inline

below = inline(arithmetic.below)
comes_before = inline(arithmetic.comes_before)
cut_pays = inline(arithmetic.cut_pays)
entropy = inline(arithmetic.entropy)
impurity = inline(arithmetic.impurity)
leaf_share = inline(arithmetic.leaf_share)
midpoint = inline(arithmetic.midpoint)
mix = inline(arithmetic.mix)
