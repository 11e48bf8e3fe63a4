"""Where arrays live: the host, a CUDA card, or Numba's simulator of one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gpu_ids.threads import Item, Result, in_parallel

Array = Any
"""A NumPy array, or a CuPy array on a card."""


@dataclass(frozen=True)
class Device:
    """The host. Also stands in for a card under the simulator, whose arrays are NumPy's."""

    name: str = "cpu"
    order: Literal["C", "F"] = "C"
    """How models here want a matrix: CPU threads read along rows, GPU threads down columns."""
    batch_values: int = 1 << 17
    """How many values to work on at once: on the host, as many as stay in the cache."""
    compiles_unseen: bool = False
    """Whether any first call may hide a compilation."""

    @property
    def simulated(self) -> bool:
        return self.name == "simulator"

    @property
    def xp(self) -> Any:
        """The array module."""
        return np

    def to_device(self, array: np.ndarray) -> Array:
        return array

    def to_host(self, array: Array) -> np.ndarray:
        return array

    def synchronize(self) -> None:
        """Wait until all queued work is done."""

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Array work on each item, by as many threads as help here."""
        return in_parallel(task, items)


@dataclass(frozen=True)
class CudaDevice(Device):
    """The current CUDA card, through CuPy."""

    order: Literal["C", "F"] = "F"
    batch_values: int = 1 << 25
    compiles_unseen: bool = True

    @property
    def xp(self) -> Any:
        import cupy

        return cupy

    def to_device(self, array: np.ndarray) -> Array:
        return self.xp.asarray(array)

    def to_host(self, array: Array) -> np.ndarray:
        return self.xp.asnumpy(array)

    def synchronize(self) -> None:
        self.xp.cuda.runtime.deviceSynchronize()

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return [task(item) for item in items]


HOST = Device()
SIMULATOR = Device("simulator", "F")


def move(array: Array, source: Device, target: Device) -> Array:
    return array if source == target else target.to_device(source.to_host(array))
