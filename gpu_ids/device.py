"""Where arrays live: the host, a CUDA card, or Numba's simulator of one."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_ids.threads import Item, Result, in_parallel, limit_blas

Array = Any
"""A NumPy array, or a CuPy array on a card."""

MOST_PINNED = 1 << 26
"""CuPy uploads through a pinned copy, which it keeps. Larger arrays are uploaded without one."""


class DeviceMemoryError(MemoryError):
    """The card is full."""


@dataclass(frozen=True)
class Device:
    """The host. Also stands in for a card under the simulator, whose arrays are NumPy's."""

    name: str = "cpu"
    batch_values: int = 1 << 17
    """How many values to work on at once: on the host, as many as stay in the cache."""
    compiles_unseen: bool = False
    """Whether any first call may hide a compilation."""
    memory: int = 1 << 62
    """The bytes that may be used. A matrix over a quarter of this stays on the host, and is
    streamed in parts; the rest is left for copies and temporaries."""
    most_blocks: int = (1 << 16) - 1
    """Along each axis of a grid, for the kernels that stride."""
    staging: int = 0
    """Bytes of the host's memory that stay pinned for uploads."""

    @property
    def simulated(self) -> bool:
        return self.name == "simulator"

    @property
    def xp(self) -> Any:
        """The array module."""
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
        """Give a card back the blocks that were freed. Returns the bytes that our arrays hold."""
        return 0

    def column_parts(self, columns: int, size: int) -> list[slice]:
        """The columns to work on at once, at ``size`` bytes each: here one, for the cache."""
        return [slice(j, j + 1) for j in range(columns)]

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Array work on each item, by as many threads as help here."""
        return in_parallel(task, items)

    def has(self, array: Array) -> bool:
        return isinstance(array, self.xp.ndarray)

    def holds(self, size: int) -> bool:
        return size <= self.memory // 4

    def place(self, array: Array) -> Array:
        """The array on the device if it fits there, and otherwise where it is."""
        return self.to_device(array) if self.holds(array.nbytes) else array

    def parts(self, count: int, size: int) -> list[slice]:
        """``range(count)`` in parts that fit, at ``size`` bytes an item."""
        step = max(1, count if self.holds(count * size) else self.memory // 8 // size)
        return [slice(first, min(first + step, count)) for first in range(0, count, step)]

    def by_rows(self, task: Callable[[Array], Array], X: Array, width: int) -> np.ndarray:
        """A task's answers for all rows, on the host. It may use ``width`` doubles a row."""
        step = max(1, min(4 * self.batch_values, self.memory // 256) // max(width, 1))

        def answer(first: int) -> np.ndarray:
            return self.to_host(task(self.to_device(X[first : first + step])))

        with limit_blas():
            return np.concatenate(self.each(answer, range(0, len(X), step)))

    def take(self, array: Array, index: Array) -> Array:
        """``array[index]``, wherever the two are."""
        return array[self.to_device(index) if self.has(array) else self.to_host(index)]

    @contextmanager
    def explaining_memory(self) -> Iterator[None]:
        """Turn each library's way of saying that the card is full into one clear error."""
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
    """The current CUDA card, through CuPy."""

    batch_values: int = 1 << 25
    compiles_unseen: bool = True
    staging: int = 4 * MOST_PINNED  # a buffer of each power of two, and as many again in flight

    @property
    def xp(self) -> Any:
        import cupy

        return cupy

    def to_device(self, array: Array) -> Array:
        if self.has(array):
            return array
        if array.nbytes <= MOST_PINNED:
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
        with suppress(Exception):  # a context that a failed cell has broken
            free, total = self.xp.cuda.runtime.memGetInfo()
            return total - free
        return 0

    def release_cached(self) -> int:
        pool = self.xp.get_default_memory_pool()
        with suppress(Exception):  # likewise
            pool.free_all_blocks()
        return pool.used_bytes()

    def column_parts(self, columns: int, size: int) -> list[slice]:
        return self.parts(columns, size)

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return [task(item) for item in items]


HOST = Device()
SIMULATOR = Device("simulator", most_blocks=1)  # each of its threads is a Python thread
