"""The GPU's neighbour index: distinct rows in tiles of close ones, with bounding boxes."""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu.boxtree import cutting_planes
from gpu_ids.kernels.cuda.distinct import distinct_rows
from gpu_ids.kernels.cuda.jit import kernel
from gpu_ids.kernels.cuda.launch import thread_each
from gpu_ids.kernels.cuda.sizes import SIZES, WARP

ROUNDS = SIZES["tile_rounds"]
TILE = ROUNDS * WARP
"""The number of rows in a tile. ``WARP`` tiles make a *group*, which also has a bounding box."""
SAMPLING_STEP = 16
MAX_SAMPLE_ROWS = 1 << 16
"""Rows are ordered by a k-d tree that the host grows on a sample of at most this size."""
SAMPLE_ROWS_PER_LEAF = 4
FIRST, COPIES = range(2)
"""The two columns of ``Tiles.copies``."""


class Planes(NamedTuple):
    """A k-d tree's cuts, as returned by ``boxtree.cutting_planes``."""

    root: int
    children: Array
    planes: Array


class Tiles(NamedTuple):
    """The training rows in tile order, and the boxes that let a search skip them."""

    rows: Array
    """(d, whole tiles) the distinct rows; the last is repeated to fill its tile."""
    tile_boxes: Array
    """(2, d, tiles) lowest and highest values."""
    group_boxes: Array
    copies: Array
    """(distinct rows, 2) where each one's copies start in ``members``, and how many it has."""
    members: Array
    """The training rows' numbers, with the copies of each distinct row together and ascending."""
    leaf_starts: Array
    """Where each leaf of the planes begins among ``rows``."""


@kernel
def find_leaves(
    columns: Array, rows: Array, root: int, children: Array, planes: Array, leaves: Array
) -> None:
    count = len(children)  # of leaves, which are the first nodes
    for i in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
        node = root
        while node >= count:
            column = int(planes[node - count, 0])
            value = planes[node - count, 1]
            node = children[node - count, 1 if columns[column, rows[i]] > value else 0]
        leaves[i] = node


def leaves_of(columns: Array, rows: Array, planes: Planes, device: Device) -> Array:
    """The leaf of the k-d tree that each of these rows falls in."""
    leaves = device.xp.empty(len(rows), np.int32)
    find_leaves[thread_each(len(rows), device)](columns, rows, *planes, leaves)
    return leaves


def pad_last_axis(array: Array, multiple: int, device: Device) -> Array:
    """Pad the last axis to a multiple of ``multiple``, by repeating its last entry."""
    xp = device.xp
    count = array.shape[-1]
    return xp.take(array, xp.minimum(xp.arange(count + -count % multiple), count - 1), axis=-1)


def build_tiles(columns: Array, first_row: int, device: Device) -> tuple[Tiles, Planes]:
    """Index (d, n) float32 rows, the first of which is training row ``first_row``."""
    xp = device.xp
    d = len(columns)
    first, group, sizes = distinct_rows(columns, device)
    sampled = first[:: max(SAMPLING_STEP, math.ceil(len(first) / MAX_SAMPLE_ROWS))]
    sample = np.ascontiguousarray(device.to_host(xp.take(columns, sampled, axis=1)).T)
    root, *tree = cutting_planes(sample, SAMPLE_ROWS_PER_LEAF)
    planes = Planes(root, *map(device.to_device, tree))
    leaves = leaves_of(columns, first, planes, device)
    order = xp.argsort(leaves, kind="stable")
    rows = xp.take(columns, pad_last_axis(first[order], TILE, device), axis=1)

    by_tile = rows.reshape(d, -1, TILE)
    tile_boxes = xp.stack([by_tile.min(axis=2), by_tile.max(axis=2)])
    by_group = pad_last_axis(tile_boxes, WARP, device).reshape(2, d, -1, WARP)
    tiles = Tiles(
        rows,
        tile_boxes,
        xp.stack([by_group[0].min(axis=2), by_group[1].max(axis=2)]),
        xp.stack([xp.cumsum(sizes, dtype=np.int32) - sizes, sizes], axis=1)[order],
        xp.argsort(group, kind="stable") + first_row,
        xp.searchsorted(leaves[order], xp.arange(len(planes.children), dtype=np.int32)),
    )
    return tiles, planes
