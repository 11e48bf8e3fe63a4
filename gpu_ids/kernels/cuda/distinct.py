"""Find identical rows. Flows repeat, and work done once for a row serves all its copies."""

from typing import NamedTuple

import numpy as np
from numba import cuda, int64, uint64

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.arithmetic import mix, random_below
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.launch import thread_each
from gpu_ids.kernels.cuda.warp import count_one, own_lane


class DistinctOnCard(NamedTuple):
    """A matrix's groups of identical rows, as arrays on the GPU."""

    first: Array
    """(groups,) the first row of each group, ascending."""
    group: Array
    """(n,) int32: each row's group."""
    copies: Array
    """(groups,) int32: the rows in each."""


@inline
def _same(words: Array, row: int, other: int) -> bool:
    for j in range(len(words)):  # noqa: SIM110 (Numba has no generators)
        if words[j, row] != words[j, other]:
            return False
    return True


@inline
def _claim_slot(words: Array, row: int, leaders: Array) -> int:
    """Find the row's slot in an open-addressing hash table, and return it.

    A slot holds its *leader*, which changes only to an earlier row that is identical.
    """
    key = uint64(0)
    for j in range(len(words)):
        key = mix(key, int64(words[j, row]))
    slot = random_below(key, len(leaders))
    while True:
        leader = cuda.atomic.cas(leaders, slot, -1, row)
        if leader < 0:
            return slot
        if _same(words, row, leader):
            if row < leader:
                cuda.atomic.min(leaders, slot, row)
            return slot
        slot = slot + 1 if slot + 1 < len(leaders) else 0


@kernel
def find_equal_rows(words: Array, leaders: Array, sizes: Array, slots: Array) -> None:
    """Give equal rows of the (width, n) ``words`` one slot, with their first row and count."""
    n = len(slots)
    lane = own_lane()
    for first in range(cuda.grid(1) - lane, n, cuda.gridsize(1)):
        row = first + lane
        slot = -1
        if row < n:
            slot = slots[row] = _claim_slot(words, row, leaders)
        count_one(sizes, slot)


def distinct_rows(words: Array, device: Device) -> DistinctOnCard:
    """Group the bit-identical rows of a (width, n) matrix of 32-bit values."""
    xp = device.xp
    n = words.shape[1]
    leaders = xp.full(2 * n, -1, np.int32)
    sizes = xp.zeros(2 * n, np.int32)
    slots = xp.empty(n, np.int32)
    find_equal_rows[thread_each(n, device)](words.view(np.uint32), leaders, sizes, slots)
    leader = leaders[slots]
    is_first = leader == xp.arange(n, dtype=np.int32)
    first = xp.flatnonzero(is_first)
    return DistinctOnCard(
        first, (xp.cumsum(is_first, dtype=np.int32) - 1)[leader], sizes[slots[first]]
    )
