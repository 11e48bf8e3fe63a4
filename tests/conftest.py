import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
    """Skip a test for want of something that CI must have, and so fail there."""
    if os.environ.get("GPU_IDS_NO_SKIPS"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("GPU_IDS_SHARED")
    if not folder or not Path(folder, "data").is_dir():
        lacking("GPU_IDS_SHARED, the folder of public flows and WEKA's outputs")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def nsl_kdd(shared):
    import gpu_ids

    return [gpu_ids.load(shared / f"data/nsl-kdd/KDD{part}+.txt") for part in ("Train", "Test")]
