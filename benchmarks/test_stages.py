"""Stage × backend × full or reduced features. Run by ``make bench``."""

import os

import pytest

from benchmarks.workload import STAGES, workload
from gpu_ids.backends import BACKENDS
from gpu_ids.threads import limit_threads, thread_count

ROWS = int(os.environ.get("GPU_IDS_BENCH_ROWS", "50000"))


@pytest.mark.parametrize("features", ["full", "reduced"])
@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("stage", STAGES)
def test_stage(benchmark, stage, name, features):
    if obstacle := BACKENDS[name].obstacle():
        pytest.skip(obstacle)
    work = workload(ROWS)
    call, device = work.call(
        stage, BACKENDS[name], work.reduced() if features == "reduced" else None
    )
    if device.simulated:
        pytest.skip("the simulator's time says nothing about a GPU")

    def to_the_end():
        result = call()
        device.synchronize()
        return result

    benchmark.group = stage
    benchmark.extra_info = {"rows": ROWS, "device": device.name, "threads": thread_count()}
    with limit_threads(thread_count()):
        assert benchmark.pedantic(to_the_end, rounds=3, warmup_rounds=1) is not None
