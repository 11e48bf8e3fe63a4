"""Launch a kernel on the emulator, as the driver would on a card."""

import ctypes
import time
from functools import cache

import numpy as np
from numba.cuda.typing.typeof import typeof

from tests.emulator import build
from tests.emulator.arrays import counts, inside

FAULTS = (
    None,
    "a race",
    "an access out of bounds",
    "a read of shared memory that was never set",
    "a barrier that only some threads reach",
    "a warp primitive that only some lanes reach",
    "a warp primitive with a partial mask, which is not emulated",
)
launched = {}
"""The source of each kernel that has run, by the kernel and the types of its arguments."""


class KernelFault(AssertionError):
    pass


class Launch:
    def __init__(self, kernel, shape, arguments, checked):
        self.kernel, self.shape, self.given = kernel, shape, arguments
        grid, self.threads = shape
        self.grid = np.array([*np.atleast_1d(grid), 1, 1][:3], np.int32)
        assert self.grid.min() > 0 and self.grid[1:].max() < 1 << 16, f"no card takes {grid}"
        assert 0 < self.threads <= 1024 and self.threads % 32 == 0, "a block is whole warps"
        self.name, self.arguments, self.checked = kernel.__name__, inside(arguments), checked
        self.arrays = [own for own in self.arguments if isinstance(own, np.ndarray)]
        assert all(array.size for array in self.arrays), f"{self.name} was given an empty array"
        key = kernel, tuple(map(typeof, self.arguments))
        if key not in launched:
            launched[key] = build.source_of(*key)
        self.source = launched[key]

    def run(self, parameters=None):
        """``parameters`` is the address of those that the driver was given, if it was."""
        started = time.perf_counter()
        compiled = _compiled(self.source.entry, tuple(self.source.modules), self.checked)
        words = np.array([word for own in self.arguments for word in _words(own)], np.int64)
        pointers = words.ctypes.data + 8 * np.arange(len(words))
        spans = [(*np.lib.array_utils.byte_bounds(array), False) for array in self.arrays]
        spans = np.array([*spans, *((*span, True) for span in compiled.shared)], np.uint64)
        fault = build.runtime().emulator_launch(
            ctypes.c_void_p(compiled.address),
            ctypes.c_void_p(parameters) if parameters else pointers.ctypes,
            self.grid.ctypes,
            self.threads,
            spans.ctypes,
            len(spans),
        )
        counts.update(launches=1, card_s=time.perf_counter() - started)
        for name in ("accesses", "float64_operations"):
            counter = ctypes.c_int64.in_dll(build.runtime(), f"emulator_{name}")
            counts[name] += counter.value
            counter.value = 0
        if fault:
            raise KernelFault(f"{self.name} has {FAULTS[fault]}")


@cache
def _compiled(entry, modules, checked):
    return build.for_the_cpu(build.Source(entry, modules), checked)


def _words(argument):
    """An argument as Numba flattens it, in 64-bit words."""
    if isinstance(argument, np.ndarray):
        size, address = argument.size, argument.ctypes.data
        return [0, 0, size, argument.itemsize, address, *argument.shape, *argument.strides]
    return [int.from_bytes(np.asarray(argument).tobytes(), "little", signed=True)]
