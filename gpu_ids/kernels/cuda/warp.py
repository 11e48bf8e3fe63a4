"""Collective operations of a warp or a block. Every thread in it must make each call."""

from typing import Any

from numba import cuda, int32, int64

from gpu_ids.device import Array
from gpu_ids.kernels.cuda.jit import inline
from gpu_ids.kernels.cuda.sizes import COLUMN_WARPS, WARP, WARPS

ALL_LANES = 0xFFFFFFFF
STEPS = WARP.bit_length() - 1
NONE = (1 << 63) - 1
"""The largest int64. It marks "no value", since any real value wins a minimum against it."""


@inline
def own_lane() -> int:
    """This thread's position in its warp."""
    return int64(cuda.threadIdx.x) & (WARP - 1)


@inline
def own_warp() -> int:
    """The number of this thread's warp in the grid."""
    return int64(cuda.grid(1)) >> STEPS


@inline
def all_warps() -> int:
    """The number of warps in the grid."""
    return int64(cuda.gridDim.x) * WARPS


# The simulator has none of these four primitives, and a warp of one lane needs none.


@inline
def from_lane(value: Any, lane: int) -> Any:
    """The ``value`` that another lane holds (a shuffle)."""
    return cuda.shfl_sync(ALL_LANES, value, lane) if WARP > 1 else value


@inline
def lanes_where(vote: bool) -> int:
    """A bit for each lane whose vote is true."""
    return int64(cuda.ballot_sync(ALL_LANES, vote)) & ALL_LANES if WARP > 1 else int64(vote)


@inline
def lanes_sharing(value: int) -> int:
    """A bit for each lane that holds the same ``value`` as this one."""
    return int64(cuda.match_any_sync(ALL_LANES, int64(value))) & ALL_LANES if WARP > 1 else 1


@inline
def sync_warp() -> None:
    if WARP > 1:
        cuda.syncwarp()


@inline
def first_lane(lanes: int) -> int:
    return int64(cuda.ffs(lanes)) - 1


@inline
def count_lanes(lanes: int) -> int:
    return int64(cuda.popc(lanes))


@inline
def rank_among(lanes: int) -> int:
    """How many of these lanes come before this one."""
    return count_lanes(lanes & ((1 << own_lane()) - 1))


@inline
def warp_sum(value: int) -> int:
    """The sum over all lanes, which must fit an int32."""
    total = int32(value)
    for step in range(STEPS):
        total = int32(total + from_lane(total, own_lane() ^ (1 << step)))
    return int64(total)


@inline
def warp_running_sum(value: int) -> int:
    """The sum over this lane and the earlier ones, which must fit an int32."""
    total = int32(value)
    lane = own_lane()
    for step in range(STEPS):
        earlier = from_lane(total, max(lane - (1 << step), 0))
        total = int32(total + earlier) if lane >= 1 << step else total
    return int64(total)


@inline
def warp_min(value: Any) -> Any:
    for step in range(STEPS):
        value = min(value, from_lane(value, own_lane() ^ (1 << step)))
    return value


@inline
def block_min(value: Any, of_warps: Array) -> Any:
    """The minimum over a block of ``COLUMN_WARPS`` warps.

    ``of_warps`` is shared memory with a place for each warp. It needs a barrier before reuse.
    """
    value = warp_min(value)
    if own_lane() == 0:
        of_warps[cuda.threadIdx.x >> STEPS] = value
    cuda.syncthreads()
    for warp in range(COLUMN_WARPS):
        value = min(value, of_warps[warp])
    return value


@inline
def count_one(counts: Array, cell: int) -> None:
    """Add 1 to ``counts[cell]``, unless cell is -1. Lanes with the same cell add only once."""
    peers = lanes_sharing(cell)
    if cell >= 0 and own_lane() == first_lane(peers):
        cuda.atomic.add(counts, cell, count_lanes(peers))
