"""The block and tile sizes that the kernels are compiled with. None changes a result."""

import os

from numba import config

from gpu_ids.errors import InputError

CHOICES = {
    "threads": (128, 256),  # threads in a block, for most kernels
    "column_threads": (512, 256),  # threads in a block that has a whole column to itself
    "chunk_rounds": (16, 8, 32),  # items of a tree's node for each lane of a warp
    "large_node": (512, 128, 2048),  # items above which a node is counted by whole blocks
    "span": (4096, 16_384),  # items of a large node for each block
    "queries": (8, 4, 16),  # queries that a warp searches for together
    "tile_rounds": (4, 2),  # training rows of a tile for each lane
    "centres": (32, 16),  # centres that a thread measures its rows against at once
    "distances": (64, 32),  # distances that a thread keeps in registers: rows × centres
}
"""The allowed values of each size, with the default first. ``make gpu-check`` times them all."""


def _chosen() -> dict[str, int]:
    """The default sizes, overridden by ``GPU_IDS_CUDA_SIZES``."""
    sizes = {name: choices[0] for name, choices in CHOICES.items()}
    for item in filter(None, os.environ.get("GPU_IDS_CUDA_SIZES", "").split(",")):
        name, _, value = map(str.strip, item.partition("="))
        if value not in map(str, CHOICES.get(name, ())):
            known = ", ".join(
                f"{key}={'/'.join(map(str, allowed))}" for key, allowed in CHOICES.items()
            )
            raise InputError(f"GPU_IDS_CUDA_SIZES has '{item}'. It takes {known}.")
        sizes[name] = int(value)
    if config.ENABLE_CUDASIM:  # it has no warp primitives, and each thread is a Python thread
        sizes |= {"threads": 1, "column_threads": 1, "centres": 8, "distances": 8}
    return sizes


SIZES = _chosen()
WARP = 1 if config.ENABLE_CUDASIM else 32
THREADS, COLUMN_THREADS = SIZES["threads"], SIZES["column_threads"]
WARPS, COLUMN_WARPS = THREADS // WARP, COLUMN_THREADS // WARP
