"""The stopwatch on a clock that the test moves."""

from types import SimpleNamespace

import numba
import pytest
from numba import njit
from numba.core import event

from gpu_ids.device import HOST
from gpu_ids.execution import stopwatch


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(stopwatch.disturbance, "is_disturbed", lambda *usage: False)
    monkeypatch.setattr(stopwatch, "_disturbed_work", [])
    return clock


def taking(clock, durations):
    def call():
        clock.now += durations.pop(0)

    return call


@pytest.mark.parametrize(
    ("fits", "durations", "expected"),
    [
        (1, [0.04, 0.01, 0.9, 0.02, 0.03], 0.03),
        (1, [0.06], 0.06),
        (5, [0.004, 0.001, 0.002], 0.002),
        (5, [0.006], 0.006),
    ],
)
def test_a_short_call_gets_the_median_of_several(clock, fits, durations, expected):
    left = list(durations)
    assert stopwatch.Stopwatch(fits=fits).time(taking(clock, left), HOST)[1] == pytest.approx(
        expected
    )
    assert not left


def test_work_queued_by_the_call_counts_and_earlier_work_does_not(clock):
    device = SimpleNamespace(synchronize=taking(clock, [100, 7]), compiles_lazily=False)
    assert stopwatch.Stopwatch().time(lambda: None, device)[1] == 7


def test_a_call_that_compiled_is_timed_again(clock):
    kernel, tick, watch = numba.njit(lambda: 1), taking(clock, [9, 2]), stopwatch.Stopwatch()
    assert watch.time(lambda: (tick(), kernel()), HOST)[1] == 2
    assert watch.compile_s == 7


@pytest.mark.parametrize(
    ("durations", "expected", "is_marked"),
    [([4, 0.3], 0.3, False), ([4, 3, 0.3], 0.3, False), ([4, 2, 3], 2, True), ([9], 9, True)],
)
def test_a_disturbed_call_is_taken_again(clock, monkeypatch, durations, expected, is_marked):
    monkeypatch.setattr(stopwatch.disturbance, "is_disturbed", lambda _, __, s, ___: s > 1)
    left, watch = list(durations), stopwatch.Stopwatch()
    assert watch.time(taking(clock, left), HOST)[1] == pytest.approx(expected)
    assert watch.is_disturbed == is_marked and not left


def test_a_machine_that_stays_busy_is_not_asked_again_until_it_is_quiet(clock, monkeypatch):
    monkeypatch.setattr(stopwatch.disturbance, "is_disturbed", lambda _, __, s, ___: s > 1)
    for durations in ([2, 2, 2], [2, 2, 2], [2], [2], [0.5], [2, 0.5]):
        stopwatch.Stopwatch().time(taking(clock, durations), HOST)
        assert not durations


def test_the_time_limits_clock_starts_again_after_compiling():
    pauses, reported = stopwatch._Pauses(), []
    pauses.report = reported.append
    with event.install_listener("numba:compiler_lock", pauses):
        njit(lambda value: value + 1)(1)
    assert reported[0] is True and reported[-1] is False
