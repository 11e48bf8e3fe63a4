"""How CUDA kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import config, cuda

from gpu_ids.kernels.cuda.sizes import SIZES

# Numba checks a cached kernel against its own file only, and ours share helpers and sizes.
_SOURCES = sorted(file for folder in Path(__file__).parents[:2] for file in folder.glob("*.py"))
_STAMP = hashlib.sha256(repr(SIZES).encode() + b"".join(map(Path.read_bytes, _SOURCES)))

if config.ENABLE_CUDASIM:
    from numba.cuda.simulator.kernelapi import FakeCUDAModule

    # A simulated block has one thread, which would wait milliseconds for itself at each barrier.
    FakeCUDAModule.syncthreads = lambda self: None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel on its first launch, and cache the machine code on disk."""
    function.__qualname__ += f"_{_STAMP.hexdigest()[:8]}"
    compiled = cuda.jit(function)
    if not config.ENABLE_CUDASIM:
        with suppress(RuntimeError):  # no folder can be written: compile in every process
            compiled.enable_caching()
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into its callers, so that their local arrays stay in registers."""
    options = {} if config.ENABLE_CUDASIM else {"forceinline": True}
    return cuda.jit(device=True, **options)(function)
