"""Time a call fairly: without compilation, with the device idle, and again if it was disturbed."""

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
"""With this many fits, their mean already evens out the noise. Only a call under a tenth of
``SHORT`` is then repeated, and only twice. Cold caches can slow such a call by half."""

LONG = 5.0
"""A call over this many seconds is not timed again for a disturbance, or in case CuPy compiled."""

RETAKES = 2
"""The most times that a disturbed call is timed again. Once this many calls have stayed disturbed,
the machine counts as busy, and nothing is timed again until a call is undisturbed."""
Value = TypeVar("Value")
_warm: set[Hashable] = set()
"""The work, and the calls within it, that this process has already run once."""
_disturbed_work: list[Hashable] = []
"""The work whose calls stayed disturbed, since the last call over ``SHORT`` that was not."""


class Stopwatch:
    """Times the calls of one unit of work."""

    def __init__(self, work: Hashable = None, fits: int = 1) -> None:
        """``work`` names what is timed, such as a model on a backend, whatever the fold.

        ``fits`` is the number of fits in which that work is timed. With 0, calls are made untimed.
        """
        self._work = work
        self._fits = fits
        self.compile_s = 0.0
        """Time kept out of the figures: compiling, loading cached kernels, first-call set-up."""
        self.is_disturbed = False
        """Whether other work on the machine slowed any of the calls."""

    def warm_up(self, small_call: Callable[[], object]) -> None:
        """Run a tiny version of the work once in each process, so that it compiles untimed.

        Errors are ignored: the few rows may be too few, which says nothing of the real work.
        """
        if self._work not in _warm:
            started = time.perf_counter()
            with off_the_clock(), noting(), suppress(Exception):
                small_call()
            self.compile_s += time.perf_counter() - started
            _warm.add(self._work)

    def time(self, call: Callable[[], Value], device: Device) -> tuple[Value, float]:
        """The call's result and its time in seconds. The call must be safe to repeat."""
        if not self._fits:
            return call(), math.nan

        # A path that the warm-up missed may still compile. Numba reports that; CuPy does not.
        with event.install_recorder("numba:compiler_lock") as compiling:
            value, seconds, is_disturbed = _time_and_check(call, device)
        call_site = self._work, getattr(call, "__code__", None)
        may_have_compiled = device.compiles_lazily and call_site not in _warm
        _warm.add(call_site)
        if compiling.buffer or (may_have_compiled and SHORT <= seconds < LONG):
            with_compiling = seconds
            del value  # two results might not fit in memory
            value, seconds, is_disturbed = _time_and_check(call, device)
            self.compile_s += max(0, with_compiling - seconds)

        retakes = RETAKES if len(_disturbed_work) < RETAKES else 0
        while retakes and is_disturbed and seconds < LONG:
            retakes -= 1
            with off_the_clock():
                del value
                value, again, is_disturbed = _time_and_check(call, device)
            seconds = min(seconds, again)
        if is_disturbed:
            self.is_disturbed = True
            if len(_disturbed_work) < RETAKES:
                _disturbed_work.append(self._work)
        elif seconds > SHORT:
            _disturbed_work.clear()

        return value, self._median_if_short(call, device, seconds)

    def _median_if_short(self, call: Callable[[], object], device: Device, seconds: float) -> float:
        """One timing of a short call is mostly noise, so take the median of several."""
        limit, repeats = (SHORT, 4) if self._fits < ENOUGH_FITS else (SHORT / 10, 2)
        if seconds >= limit:
            return seconds
        return statistics.median([seconds, *(time_call(call, device)[1] for _ in range(repeats))])


def _time_and_check(call: Callable[[], Value], device: Device) -> tuple[Value, float, bool]:
    """The call's result, its seconds, and whether other work on the machine slowed it."""
    before = disturbance.usage()
    value, seconds = time_call(call, device)
    if seconds <= disturbance.LEAST:
        return value, seconds, False
    after = disturbance.usage()
    return value, seconds, disturbance.is_disturbed(before, after, seconds, device is HOST)


def time_repeatedly(
    calls: Iterator[Callable[[], object]], device: Device, seconds: float, fewest: int, most: int
) -> list[float]:
    """Time calls for about ``seconds`` in all, leaving out any call that compiled."""
    times: list[float] = []
    while len(times) < fewest or (sum(times) < seconds and len(times) < most):
        with event.install_recorder("numba:compiler_lock") as compiling:
            taken = time_call(next(calls), device)[1]
        if not compiling.buffer:
            times.append(taken)
    return times


class _Pauses(event.Listener):
    """Tracks the nested spans that a time limit does not count, such as compiling on any thread."""

    def __init__(self) -> None:
        self.report: Callable[[bool], None] = lambda paused: None
        self._depth = 0
        self._lock = threading.Lock()

    def on_start(self, _: object = None) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self.report(True)

    def on_end(self, _: object = None) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self.report(False)


_pauses = _Pauses()


def report_pauses(notify: Callable[[bool], None]) -> None:
    """Call ``notify(True)`` when the time limit's clock stops, and ``notify(False)`` after."""
    _pauses.report = notify
    event.register("numba:compiler_lock", _pauses)


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Do not count this block towards the unit's time limit."""
    _pauses.on_start()
    try:
        yield
    finally:
        _pauses.on_end()


def time_call(call: Callable[[], Value], device: Device) -> tuple[Value, float]:
    """Make the call once, waiting for the device before and after. Return its result and
    seconds."""
    device.synchronize()
    started = time.perf_counter()
    value = call()
    device.synchronize()
    return value, time.perf_counter() - started
