"""The functions of ``kernels.arithmetic``, compiled for the CPU."""

from gpu_ids.kernels import arithmetic
from gpu_ids.kernels.cpu.jit import inline

random_below = inline(arithmetic.random_below)
comes_before = inline(arithmetic.comes_before)
passes_mdl_test = inline(arithmetic.passes_mdl_test)
entropy = inline(arithmetic.entropy)
impurity = inline(arithmetic.impurity)
leaf_share = inline(arithmetic.leaf_share)
midpoint = inline(arithmetic.midpoint)
mix = inline(arithmetic.mix)
