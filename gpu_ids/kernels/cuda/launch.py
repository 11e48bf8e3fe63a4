"""Launch shapes."""

import warnings

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.sizes import THREADS, WARPS

Shape = tuple[int | tuple[int, int], int]

# Small grids are normal here: the top of a tree, or the rehearsal before a timing.
warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


def block_each(items: int, device: Device, threads: int = THREADS) -> tuple[int, int]:
    """For a kernel whose blocks stride over the items."""
    return max(1, min(items, device.most_blocks)), threads


def warp_each(items: int, device: Device) -> tuple[int, int]:
    return block_each(-(-items // WARPS), device)


def thread_each(items: int, device: Device) -> tuple[int, int]:
    return block_each(-(-items // THREADS), device)


def thread_each_in_groups(items: int, groups: int, device: Device) -> Shape:
    """The grid's second axis strides over the groups."""
    return (thread_each(items, device)[0], block_each(groups, device)[0]), THREADS


def columns_of(X: Array, device: Device) -> Array:
    """An (n, d) matrix as (d, n) on the card. One that is there, column-major, is not copied."""
    return device.xp.ascontiguousarray(device.to_device(X).T)
