"""A repair to Numba's simulator, without which a kernel there gives a wrong answer now and then."""

import sys
from typing import Any

import numpy as np


def share_memory_safely() -> None:
    """The simulator looks for a block's shared array and then makes it, with no lock between, so
    two threads can each get one of their own. ``setdefault`` does both in one step."""
    from numba.cuda.simulator.kernelapi import FakeCUDAShared

    def array(self: Any, shape: Any, dtype: Any) -> np.ndarray:
        caller = sys._getframe(1)
        fresh = np.empty(shape, str(dtype))
        return self._allocations.setdefault((caller.f_code, caller.f_lineno), fresh)

    FakeCUDAShared.array = array
