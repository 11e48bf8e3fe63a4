"""Fixtures that the whole test suite shares."""

import math
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from gpu_ids.cli import main, running
from gpu_ids.execution import stopwatch
from gpu_ids.study import latency
from tests.helpers import planted

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def lacking(what):
    """Skip a test because something is missing. In CI, where nothing may be missing, fail it."""
    if os.environ.get("GPU_IDS_NO_SKIPS"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    """The folder of public flows and of WEKA's reference outputs."""
    folder = os.environ.get("GPU_IDS_SHARED")
    if not folder or not Path(folder, "data").is_dir():
        lacking("GPU_IDS_SHARED, the folder of public flows and WEKA's outputs")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def compilers():
    """Require the compilers that the GPU emulator needs."""
    if not (find_spec("numba_cuda") and shutil.which("g++")):
        lacking("g++, and numba-cuda from the dev extra")


@pytest.fixture(scope="session")
def nsl_kdd(shared):
    """NSL-KDD's training set and test set."""
    import gpu_ids

    return [gpu_ids.load(shared / f"data/nsl-kdd/KDD{part}+.txt") for part in ("Train", "Test")]


@pytest.fixture
def time_once(monkeypatch):
    """Time each fit only once, for tests that do not look at the times."""
    monkeypatch.setattr(stopwatch, "SHORT", 0)
    monkeypatch.setattr(stopwatch.disturbance, "LEAST", math.inf)  # tests share their cores
    monkeypatch.setattr(latency, "SLOWEST", 0)


@pytest.fixture
def no_charts(monkeypatch):
    """Skip drawing charts, which takes seconds that only the report's own tests need to spend."""
    monkeypatch.setattr("gpu_ids.report.charts.canvas._render", lambda chart, folder: "")
    monkeypatch.setattr("gpu_ids.report.charts.canvas.MOST_PROCESSES", 1)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys, time_once, no_charts):
    """A function that runs the command in this process, and returns its status, stdout and stderr.

    It runs in a folder that holds ``flows.csv``, with no second process and no charts.
    ``tests/cli/test_as_shipped.py`` runs the commands with nothing switched off.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(running, "ISOLATE", False)  # so that what a test patches is what runs
    monkeypatch.setenv("COLUMNS", "200")
    planted().assign(src_ip="10.0.0.1").to_csv("flows.csv", index=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpu-ids", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
