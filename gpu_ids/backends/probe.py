"""Is there a GPU, and what else do the GPU backends need?"""

import importlib
import os
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache

from numba import config

from gpu_ids.device import SIMULATOR, CudaDevice, Device
from gpu_ids.errors import InputError


def simulated() -> bool:
    return bool(config.ENABLE_CUDASIM)


@cache
def card() -> Device:
    """The device that CUDA stages run on."""
    if simulated():
        return replace(SIMULATOR, memory=_allowed_memory() or SIMULATOR.memory)
    import cupy

    runtime = cupy.cuda.runtime
    name = runtime.getDeviceProperties(runtime.getDevice())["name"]
    return CudaDevice(name.decode(), memory=_allowed_memory() or runtime.memGetInfo()[0] * 9 // 10)


def _allowed_memory() -> int | None:
    if (text := os.environ.get("GPU_IDS_DEVICE_MIB")) is None:
        return None
    with suppress(ValueError, OverflowError):
        if (allowed := int(float(text) * 2**20)) > 0:
            return allowed
    raise InputError(f"GPU_IDS_DEVICE_MIB must be a positive number of MiB, not '{text}'.")


@cache
def cuda_obstacle() -> str | None:
    _allowed_memory()
    if simulated():
        return None
    return _cannot_import("cupy", "cuda") or _no_answer() or _cannot_import("numba_cuda", "cuda")


@cache
def rapids_obstacle() -> str | None:
    if simulated():
        return "RAPIDS needs a real GPU, not the simulator. Unset NUMBA_ENABLE_CUDASIM."
    # The wheels import without a GPU, and slowly, so the card is asked first.
    return (
        _cannot_import("cupy", "rapids")
        or cuda_obstacle()
        or _cannot_import("cudf", "rapids")
        or _cannot_import("cuml", "rapids")
    )


def _cannot_import(module: str, extra: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            importlib.import_module(module)
    except Exception as error:  # a broken CUDA install raises all sorts
        absent = isinstance(error, ModuleNotFoundError) and error.name == module
        cause = "is not installed" if absent else f"fails to load ({_first_line(error)})"
        return (
            f"{module} {cause}. On a machine with an NVIDIA GPU, run "
            f"pip install '.[{extra}13]' in the source folder ('.[{extra}12]' for CUDA 12)."
        )
    return None


def _no_answer() -> str | None:
    try:
        device = card()
        device.to_host(device.xp.arange(2) + 1)
    except Exception as error:
        return f"no GPU answers ({_first_line(error)}). Check the card and driver with nvidia-smi."
    return None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
