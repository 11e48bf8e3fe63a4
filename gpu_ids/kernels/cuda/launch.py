"""Launch shapes, and matrices that may be too large for the card."""

import warnings
from collections.abc import Iterator

from gpu_ids.device import Array, Device

# Small grids are normal here: the top of a tree, or the rehearsal before a timing.
warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


def thread_each(items: int, device: Device) -> tuple[int, int]:
    """For a kernel whose threads stride over the items."""
    return block_each(-(-items // device.threads), device)


def block_each(items: int, device: Device) -> tuple[int, int]:
    """For a kernel whose blocks stride over the items."""
    return max(1, min(items, device.most_blocks)), device.threads


class Streamed:
    """An (n, d) matrix as (first row, (d, rows) columns on the card), pass after pass.

    One that fits is uploaded once, or not at all if it is there already.
    """

    def __init__(self, X: Array, device: Device, extra_bytes: int = 0) -> None:
        self._X, self._device = X, device
        self._parts = device.parts(len(X), X.shape[1] * X.itemsize + extra_bytes)
        self._resident = self._upload(self._parts[0]) if len(self._parts) == 1 else None

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        for part in self._parts:
            yield part.start, self._upload(part) if self._resident is None else self._resident

    def _upload(self, part: slice) -> Array:
        return self._device.xp.ascontiguousarray(self._device.to_device(self._X[part]).T)
