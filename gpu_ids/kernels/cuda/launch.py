"""Launch configurations (blocks, threads) that give each item a block, a warp or a thread."""

import math
import warnings

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.sizes import THREADS, WARPS

Shape = tuple[int | tuple[int, int], int]

# Small grids are normal here: the top of a tree, or the warm-up before a timing.
warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")


def block_each(items: int, device: Device, threads: int = THREADS) -> tuple[int, int]:
    """One block per item, up to the device's limit. The kernel loops over any further items."""
    return max(1, min(items, device.max_blocks)), threads


def warp_each(items: int, device: Device) -> tuple[int, int]:
    """Enough blocks for one warp per item."""
    return block_each(math.ceil(items / WARPS), device)


def thread_each(items: int, device: Device) -> tuple[int, int]:
    """Enough blocks for one thread per item."""
    return block_each(math.ceil(items / THREADS), device)


def thread_each_in_groups(items: int, groups: int, device: Device) -> Shape:
    """One thread per item along the grid's x axis, repeated for each group along y."""
    return (thread_each(items, device)[0], block_each(groups, device)[0]), THREADS


def columns_of(X: Array, device: Device) -> Array:
    """An (n, d) matrix as C-ordered (d, n) on the GPU. It is copied only if necessary."""
    return device.xp.ascontiguousarray(device.to_device(X).T)
