"""The functions of ``kernels.arithmetic``, compiled for the GPU."""

import warnings

from gpu_ids.kernels import arithmetic
from gpu_ids.kernels.cuda.jit import inline

# Hashing wraps around on purpose. Compiled code is silent about that; the simulator is not.
warnings.filterwarnings("ignore", "overflow encountered in scalar", module=arithmetic.__name__)

random_below = inline(arithmetic.random_below)
comes_before = inline(arithmetic.comes_before)
passes_mdl_test = inline(arithmetic.passes_mdl_test)
entropy = inline(arithmetic.entropy)
impurity = inline(arithmetic.impurity)
leaf_share = inline(arithmetic.leaf_share)
midpoint = inline(arithmetic.midpoint)
mix = inline(arithmetic.mix)
