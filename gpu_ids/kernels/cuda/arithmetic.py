"""The shared arithmetic, compiled for the card."""

import warnings

from gpu_ids.kernels import arithmetic
from gpu_ids.kernels.cuda.jit import inline

# Hashing wraps around on purpose. Compiled code is silent about that; the simulator is not.
warnings.filterwarnings("ignore", "overflow encountered in scalar", module=arithmetic.__name__)

below = inline(arithmetic.below)
comes_before = inline(arithmetic.comes_before)
cut_pays = inline(arithmetic.cut_pays)
entropy = inline(arithmetic.entropy)
impurity = inline(arithmetic.impurity)
leaf_share = inline(arithmetic.leaf_share)
midpoint = inline(arithmetic.midpoint)
mix = inline(arithmetic.mix)
