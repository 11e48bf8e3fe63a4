"""Describe this machine and the libraries installed on it, for the record of a run."""

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from gpu_ids.backends import get_backend
from gpu_ids.results.facts import Hardware
from gpu_ids.version import __version__

_PACKAGES = """numpy scipy pandas pyarrow scikit-learn numba numba-cuda cupy cupy-cuda12x
cupy-cuda13x cuml cuml-cu12 cuml-cu13 xgboost
xgboost-cpu lightgbm imbalanced-learn dask distributed"""


def hardware(backends: Sequence[str] = ()) -> Hardware:
    """This machine's processor and system, and the device of each named backend."""
    devices = {name: get_backend(name).device().name for name in backends}
    return Hardware(_cpu(), os.cpu_count(), platform.platform(), devices)


def machine(device: str = "cpu") -> str:
    """One line that names the processor and any GPU, for the ``hardware`` column of the results."""
    host = f"{_cpu()}, {os.cpu_count()} cores"
    return host if device == "cpu" else f"{host}, {device}"


def versions() -> dict[str, str]:
    """The versions of gpu-ids, Python and each relevant library that is installed."""
    found = {"gpu-ids": __version__, "python": platform.python_version()}
    for package in _PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


@cache
def _cpu() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
