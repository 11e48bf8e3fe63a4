"""The one place where time is measured."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from numba.core import event

from gpu_ids.device import HOST, Device
from gpu_ids.execution import disturbance
from gpu_ids.execution.notes import noting

SHORT = 0.05
"""A call under this many seconds is timed five times, and the median is kept."""

ENOUGH_FITS = 5
"""So many fits are the samples: only a call under a tenth of ``SHORT`` is then repeated, and
only twice. Cold caches can slow such a call by half."""

LONG = 5.0
"""On a card, the first call of a kind, if under this, is thrown away: CuPy may have compiled."""

RETAKES = 2
"""Of a disturbed call under ``LONG``. After as many calls that stayed disturbed, the machine is
taken to be busy, and none is made until a call is quiet again."""
Value = TypeVar("Value")
_warm: set[Hashable] = set()
_busy: list[Hashable] = []
"""The work whose calls stayed disturbed, since the last long one that was not."""


class Stopwatch:
    def __init__(self, work: Hashable = None, fits: int = 1) -> None:
        """``work`` names what is timed, such as a model on a backend, whatever the fold. ``fits``
        is in how many it is timed; with 0, calls are only made."""
        self._work, self._fits = work, fits
        self.compile_s = 0.0
        """Time kept out of the figures: compiling, loading cached kernels, first-call set-up."""
        self.is_disturbed = False
        """Whether any of its figures was slowed by other work on the machine."""

    def warm_up(self, rehearsal: Callable[[], object]) -> None:
        """Run a tiny version of the work, once in each process. So few rows may be too few for it,
        and a failure says nothing of the real work."""
        if self._work not in _warm:
            started = time.perf_counter()
            with off_the_clock(), noting(), suppress(Exception):
                rehearsal()
            self.compile_s += time.perf_counter() - started
            _warm.add(self._work)

    def time(self, call: Callable[[], Value], device: Device) -> tuple[Value, float]:
        """The result of a call that can be repeated, and its seconds with the device idle again."""
        if not self._fits:
            return call(), math.nan
        # A path that the rehearsal missed may still compile. Numba says so; CuPy does not.
        with event.install_recorder("numba:compiler_lock") as compiling:
            value, seconds, is_disturbed = _watched(call, device)
        kind = self._work, getattr(call, "__code__", None)
        is_new = device.compiles_unseen and kind not in _warm
        _warm.add(kind)
        if compiling.buffer or (is_new and SHORT <= seconds < LONG):
            first, value = seconds, None  # type: ignore[assignment]
            value, seconds, is_disturbed = _watched(call, device)
            self.compile_s += max(0, first - seconds)
        for _ in range(RETAKES if len(_busy) < RETAKES else 0):
            if is_disturbed and seconds < LONG:
                with off_the_clock():
                    value = None  # type: ignore[assignment]
                    value, again, is_disturbed = _watched(call, device)
                seconds = min(seconds, again)
        if is_disturbed:
            self.is_disturbed, _busy[RETAKES:] = True, [self._work]
        elif seconds > SHORT:
            _busy.clear()
        limit, repeats = (SHORT, 4) if self._fits < ENOUGH_FITS else (SHORT / 10, 2)
        if seconds < limit:
            seconds = statistics.median([seconds, *(once(call, device)[1] for _ in range(repeats))])
        return value, seconds


def _watched(call: Callable[[], Value], device: Device) -> tuple[Value, float, bool]:
    before = disturbance.usage()
    value, seconds = once(call, device)
    is_long = seconds > disturbance.LEAST
    return (
        value,
        seconds,
        is_long and disturbance.is_disturbed(before, disturbance.usage(), seconds, device is HOST),
    )


def repeated(
    calls: Iterator[Callable[[], object]], device: Device, seconds: float, fewest: int, most: int
) -> list[float]:
    """The time of each call that fits in about that many seconds, less any that compiled."""
    times: list[float] = []
    while len(times) < fewest or (sum(times) < seconds and len(times) < most):
        with event.install_recorder("numba:compiler_lock") as compiling:
            taken = once(next(calls), device)[1]
        times += [] if compiling.buffer else [taken]
    return times


class _Pauses(event.Listener):
    """Counts what a time limit should not: compiling, on any thread, and other overheads."""

    def __init__(self) -> None:
        self.tell: Callable[[bool], None] = lambda paused: None
        self._depth, self._lock = 0, threading.Lock()

    def on_start(self, _: object = None) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self.tell(True)

    def on_end(self, _: object = None) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self.tell(False)


_pauses = _Pauses()


def report_pauses(tell: Callable[[bool], None]) -> None:
    _pauses.tell = tell
    event.register("numba:compiler_lock", _pauses)


@contextmanager
def off_the_clock() -> Iterator[None]:
    _pauses.on_start()
    try:
        yield
    finally:
        _pauses.on_end()


def once(call: Callable[[], Value], device: Device) -> tuple[Value, float]:
    device.synchronize()
    started = time.perf_counter()
    value = call()
    device.synchronize()
    return value, time.perf_counter() - started
