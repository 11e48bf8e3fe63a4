"""The one place where time is measured."""

import statistics
import time
import warnings
from collections.abc import Callable, Hashable
from typing import TypeVar

from numba.core import event

from gpu_ids.device import Device

SHORT = 0.05
"""A call under this many seconds is timed five times, and the median is kept."""

LONG = 5.0
"""On a card, a first call under this many seconds is thrown away, in case CuPy compiled in it."""

Value = TypeVar("Value")
_warm: set[Hashable] = set()


class Stopwatch:
    def __init__(self) -> None:
        self.compile_s = 0.0
        """Time kept out of the figures: compiling, loading cached kernels, first-call set-up."""

    def warm_up(self, key: Hashable, rehearsal: Callable[[], object]) -> None:
        """Run a tiny version of some work, once in each process."""
        if key not in _warm:
            started = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                rehearsal()
            self.compile_s += time.perf_counter() - started
            _warm.add(key)

    def time(self, call: Callable[[], Value], device: Device) -> tuple[Value, float]:
        """The result of a call that can be repeated, and its seconds with the device idle again."""
        # A path that the rehearsal missed may still compile. Numba says so; CuPy does not.
        with event.install_recorder("numba:compiler_lock") as compiling:
            value, seconds = _once(call, device)
        if compiling.buffer or (device.compiles_unseen and SHORT <= seconds < LONG):
            first = seconds
            del value
            value, seconds = _once(call, device)
            self.compile_s += max(0, first - seconds)
        if seconds < SHORT:
            seconds = statistics.median([seconds, *(_once(call, device)[1] for _ in range(4))])
        return value, seconds


def _once(call: Callable[[], Value], device: Device) -> tuple[Value, float]:
    device.synchronize()
    started = time.perf_counter()
    value = call()
    device.synchronize()
    return value, time.perf_counter() - started
