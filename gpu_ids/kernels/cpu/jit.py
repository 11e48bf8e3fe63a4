"""How CPU kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

# Kernels never allocate; their callers do. That lets us turn reference counting off, whose atomic
# updates to shared arrays would otherwise make threads wait on each other.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}

# Numba checks a cached kernel against its own file only. These files are compiled into other
# files' kernels, so their hash is added to every kernel's name.
_SHARED = "jit.py simd.py panels.py branches.py tree.py voting.py ../arithmetic.py".split()
_SHARED += ["../../packets/accumulate.py", "../../packets/state.py"]
_STAMP = hashlib.sha256(
    b"".join((Path(__file__).parent / name).read_bytes() for name in _SHARED)
).hexdigest()[:8]


class _QuickCache(FunctionCache):
    """Numba's cache, without its preparations for compiling, which a cached kernel does not need.

    They import SciPy's linear algebra and all of Numba's NumPy support, which takes 0.2 s.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and cache the machine code on disk.

    Numba caches beside the source or, where that is read-only, in the user's cache folder.
    """
    function.__qualname__ += f"_{_STAMP}"
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither folder can be written: compile in every process
        compiled._cache = _QuickCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into the kernels that call it."""
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )


def vectorised_sum(function: Callable[..., Any]) -> Any:
    """Compile a helper whose floating-point sums may be reordered, so that they vectorise."""
    return njit(fastmath={"reassoc", "contract"}, **_OPTIONS)(function)
