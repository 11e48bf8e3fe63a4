"""What the checks share: their settings, and how they time a call."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gpu_ids.device import Device
from gpu_ids.execution.stopwatch import Stopwatch

Figures = Iterator[dict[str, Any]]
"""Each has ``passed``: whether it ran and its answer was right, or None if it could not run."""


class Settings(NamedTuple):
    flows: Path | None = None
    """A file of real flows."""
    most_rows: int | None = None

    def rows(self, wanted: int) -> int:
        return min(wanted, self.most_rows or wanted)


def timed(call: Callable[[], Any], device: Device) -> tuple[Any, float]:
    """On a card after a first call, in which CuPy may compile; Numba's compiling is seen anyway."""
    if device.compiles_lazily:
        call()
    return Stopwatch().time(call, device)
