"""The devices that hold arrays: the host (CPU), a CUDA GPU, or Numba's simulator of a GPU.

A ``Device`` moves arrays, knows its memory budget, and cuts work into parts that fit.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_ids.threads import Item, Result, in_parallel, limit_blas

Array = Any
"""A NumPy array on the host, or a CuPy array on a GPU."""

MAX_PINNED_BYTES = 1 << 26
"""The largest array that is uploaded through a pinned buffer, which CuPy never frees."""


class DeviceMemoryError(MemoryError):
    """The GPU has run out of memory."""


@dataclass(frozen=True)
class Device:
    """The host. It also stands in for a GPU under the simulator, whose arrays are NumPy's."""

    name: str = "cpu"
    batch_values: int = 1 << 17
    """The number of values to work on at once. On the host, that many fit in the cache."""
    compiles_lazily: bool = False
    """Whether the first call of any operation on this device may include compiling it."""
    memory: int = 1 << 62
    """The memory budget in bytes. A matrix over a quarter of it stays on the host and is streamed
    in parts, which leaves the rest for copies and temporaries."""
    max_blocks: int = (1 << 16) - 1
    """The limit on thread blocks along each axis of a CUDA grid. Kernels loop over the rest."""
    staging: int = 0
    """Bytes of the host's memory that stay pinned for uploads."""

    @property
    def simulated(self) -> bool:
        return self.name == "simulator"

    @property
    def xp(self) -> Any:
        """The array module: NumPy on the host, CuPy on a GPU."""
        return np

    def to_device(self, array: Array) -> Array:
        return array

    def to_host(self, array: Array) -> np.ndarray:
        return array

    def synchronize(self) -> None:
        """Wait until all queued work is done."""

    def memory_used(self) -> int:
        """Bytes in use on a card, by any process."""
        return 0

    def release_cached(self) -> int:
        """Return freed memory to the GPU's driver, and count the bytes that our arrays hold."""
        return 0

    def column_parts(self, columns: int, size: int) -> list[slice]:
        """Group columns of ``size`` bytes into batches. The host takes one at a time."""
        return [slice(j, j + 1) for j in range(columns)]

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run ``task`` on each item: on all threads on the host, and in turn on a GPU."""
        return in_parallel(task, items)

    def has(self, array: Array) -> bool:
        """Whether the array is already on this device."""
        return isinstance(array, self.xp.ndarray)

    def holds(self, size: int) -> bool:
        """Whether an array of ``size`` bytes is small enough to keep on this device."""
        return size <= self.memory // 4

    def place(self, array: Array) -> Array:
        """Move the array to this device if it fits, and otherwise leave it where it is."""
        return self.to_device(array) if self.holds(array.nbytes) else array

    def parts(self, count: int, size: int) -> list[slice]:
        """Cut ``range(count)`` into slices that fit on the device, at ``size`` bytes per item."""
        step = max(1, count if self.holds(count * size) else self.memory // 8 // size)
        return [slice(first, min(first + step, count)) for first in range(0, count, step)]

    def by_rows(self, task: Callable[[Array], Array], X: Array, width: int) -> np.ndarray:
        """Apply ``task`` to batches of rows, and join the results on the host.

        Batches are sized for a task that needs ``width`` float64 values per row.
        """
        step = max(1, min(4 * self.batch_values, self.memory // 256) // max(width, 1))

        def run_batch(first: int) -> np.ndarray:
            return self.to_host(task(self.to_device(X[first : first + step])))

        with limit_blas():
            return np.concatenate(self.each(run_batch, range(0, len(X), step)))

    def take(self, array: Array, index: Array) -> Array:
        """Return ``array[index]``, first moving the index to wherever the array is."""
        return array[self.to_device(index) if self.has(array) else self.to_host(index)]

    @contextmanager
    def explaining_memory(self) -> Iterator[None]:
        """Turn each GPU library's out-of-memory error into a ``DeviceMemoryError``."""
        try:
            yield
        except Exception as error:
            if self is HOST or not re.search("(?i)out.?of.?memory|bad_alloc", repr(error)):
                raise
            raise DeviceMemoryError(
                f"{self.name} ran out of memory. Set GPU_IDS_DEVICE_MIB below the present "
                f"{self.memory >> 20:,} so that more is streamed, or use --backend cpu. ({error})"
            ) from None


@dataclass(frozen=True)
class CudaDevice(Device):
    """The current CUDA GPU, through CuPy."""

    batch_values: int = 1 << 25
    compiles_lazily: bool = True
    staging: int = (
        4 * MAX_PINNED_BYTES
    )  # a buffer of each power of two, and as many again in flight

    @property
    def xp(self) -> Any:
        import cupy

        return cupy

    def to_device(self, array: Array) -> Array:
        if self.has(array):
            return array
        if array.nbytes <= MAX_PINNED_BYTES:
            return self.xp.asarray(array)
        order = "F" if array.strides[0] < array.strides[-1] else "C"
        uploaded = self.xp.empty(array.shape, array.dtype, order)
        uploaded.set(array)
        return uploaded

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array, order="A") if self.has(array) else array

    def synchronize(self) -> None:
        self.xp.cuda.runtime.deviceSynchronize()

    def memory_used(self) -> int:
        with suppress(Exception):  # a failed fit may have broken the CUDA context
            free, total = self.xp.cuda.runtime.memGetInfo()
            return total - free
        return 0

    def release_cached(self) -> int:
        pool = self.xp.get_default_memory_pool()
        with suppress(Exception):  # the CUDA context may be broken here too
            pool.free_all_blocks()
        return pool.used_bytes()

    def column_parts(self, columns: int, size: int) -> list[slice]:
        return self.parts(columns, size)

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return [task(item) for item in items]


HOST = Device()
SIMULATOR = Device("simulator", max_blocks=1)  # each of its threads is a Python thread
