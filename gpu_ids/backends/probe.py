"""Find out whether the GPU backends can run here, and if not, why.

An *obstacle* is a message that gives the cause and the remedy, or None if there is no problem.
"""

import importlib
import os
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache

from numba import config

from gpu_ids.device import SIMULATOR, CudaDevice, Device
from gpu_ids.errors import InputError

OLDEST_CAPABILITY = 7, 0
"""The lowest compute capability with the ``match`` instruction, which most kernels use."""


def simulated() -> bool:
    """Whether Numba's CUDA simulator is switched on."""
    return bool(config.ENABLE_CUDASIM)


@cache
def card() -> Device:
    """The device that CUDA stages run on."""
    if simulated():
        return replace(SIMULATOR, memory=_allowed_memory() or SIMULATOR.memory)
    import cupy

    _restore_pool()
    runtime = cupy.cuda.runtime
    name = runtime.getDeviceProperties(runtime.getDevice())["name"]
    return CudaDevice(name.decode(), memory=_allowed_memory() or runtime.memGetInfo()[0] * 9 // 10)


def _allowed_memory() -> int | None:
    """The GPU memory budget in bytes from ``GPU_IDS_DEVICE_MIB``, if that is set."""
    if (text := os.environ.get("GPU_IDS_DEVICE_MIB")) is None:
        return None
    with suppress(ValueError, OverflowError):
        if (allowed := int(float(text) * 2**20)) > 0:
            return allowed
    raise InputError(f"GPU_IDS_DEVICE_MIB must be a positive number of MiB, not '{text}'.")


@cache
def cuda_obstacle() -> str | None:
    """Why the ``cuda`` backend cannot run here, or None if it can."""
    _allowed_memory()  # raises if the setting is invalid
    if simulated():
        return None
    return (
        _cannot_import("cupy", "cuda")
        or _too_old()
        or _no_answer()
        or _cannot_import("numba_cuda", "cuda")
        or _no_kernel()
    )


@cache
def rapids_obstacle() -> str | None:
    """Why the ``rapids`` backend cannot run here, or None if it can."""
    if simulated():
        return "RAPIDS needs a real GPU, not the simulator. Unset NUMBA_ENABLE_CUDASIM."
    # The wheels import without a GPU, and slowly, so the card is asked first.
    obstacle = _cannot_import("cupy", "rapids") or cuda_obstacle()
    if not obstacle:
        obstacle = _cannot_import("cuml", "rapids")
        _restore_pool()
    return obstacle


def _restore_pool() -> None:
    """Give CuPy its memory pool back after cuML has been imported.

    That import makes CuPy allocate through RAPIDS' memory manager (RMM), which by default has no
    pool, so each array would cost a cudaMalloc. A user's own RMM set-up is left alone.
    """
    import cupy

    if getattr(cupy.cuda.get_allocator(), "__name__", "") == "rmm_cupy_allocator":
        import rmm

        if isinstance(rmm.mr.get_current_device_resource(), rmm.mr.CudaMemoryResource):
            cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)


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


def xgboost_obstacle() -> str | None:
    """Why the installed XGBoost cannot use the card, or None if it can."""
    if simulated():
        return "XGBoost needs a real GPU, not the simulator"
    import cupy
    import xgboost

    build = xgboost.build_info()
    if not build["USE_CUDA"]:
        return (
            "this XGBoost was built without CUDA. Run pip uninstall xgboost-cpu, then pip install "
            "xgboost"
        )
    built_for = build["CUDA_VERSION"][0]
    driver = cupy.cuda.runtime.driverGetVersion() // 1000
    if built_for > driver:
        return (
            f"this XGBoost was built for CUDA {built_for}, and the driver has CUDA {driver}. "
            f"Run pip uninstall xgboost, then pip install xgboost-cu{driver}"
        )
    return None


def _too_old() -> str | None:
    """Report a GPU that is too old. One that does not respond is left to ``_no_answer``."""
    import cupy

    try:
        found = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except Exception:
        return None
    if (found["major"], found["minor"]) >= OLDEST_CAPABILITY:
        return None
    return (
        f"{found['name'].decode()} has compute capability {found['major']}.{found['minor']}, and "
        "our kernels need 7.0 or later for its warp match instruction. Use a Volta or newer card."
    )


def _no_answer() -> str | None:
    """Report a GPU on which a trivial CuPy call fails."""
    try:
        device = card()
        device.to_host(device.xp.arange(2) + 1)
    except Exception as error:
        return f"no GPU answers ({_first_line(error)}). Check the card and driver with nvidia-smi."
    return None


def _no_kernel() -> str | None:
    """Report that Numba cannot run a kernel although CuPy works, as when NVVM is missing."""
    try:
        from gpu_ids.kernels.cuda.probe import try_a_kernel

        try_a_kernel(card())
    except InputError:
        raise
    except Exception as error:
        return (
            f"Numba cannot run a kernel ({_first_line(error)}). Run pip install '.[cuda13]' in "
            "the source folder ('.[cuda12]' for CUDA 12)."
        )
    return None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
