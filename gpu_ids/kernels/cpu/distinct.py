"""Find identical rows. Flows repeat, and work done once for a row serves all its copies."""

from functools import cache
from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.arithmetic import mix, random_below
from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.kernels.cpu.simd import fetch_row
from gpu_ids.threads import in_parallel, spans, thread_count


class Distinct(NamedTuple):
    """A matrix's groups of identical rows."""

    first: np.ndarray
    """(groups,) the first row of each group, ascending."""
    group: np.ndarray
    """(n,) each row's group."""
    copy: np.ndarray
    """(n,) how many identical rows come before this one."""


def distinct_rows(matrix: np.ndarray) -> Distinct:
    """Group the bit-identical rows of a C-ordered matrix whose rows are whole 32-bit words."""
    words = matrix.view(np.uint32)
    n, width = words.shape
    hashes = np.empty(n, np.uint64)
    parts = spans(n, 4096, 2 * thread_count())
    in_parallel(lambda part: _hash(words[part], _factors(width), hashes[part]), parts)

    # Identical rows have one hash, so each thread can take the rows of some hashes for itself.
    shards = min(thread_count(), len(parts))
    leader = np.empty(n, np.int32)

    def find_leaders(shard: int) -> None:
        rows = np.empty(n + 1, np.uint32)
        rows = rows[: _rows_of_shard(hashes, shard, shards, rows)]
        found = np.empty(len(rows), np.int32)
        _leaders(words, hashes, rows, np.full(2 << len(rows).bit_length(), -1, np.int32), found)
        leader[rows] = found

    in_parallel(find_leaders, range(shards))
    first, size, group, copy = np.empty((4, n), np.int32)
    return Distinct(first[: _number(leader, first, size, group, copy)], group, copy)


@cache
def _factors(width: int) -> np.ndarray:
    """Fixed random odd multipliers for the hash, one for each word of a row."""
    return np.random.default_rng(0).integers(1 << 32, size=width, dtype=np.uint32) | 1


def take_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Compute ``matrix[rows]`` on all threads."""
    taken = np.empty((len(rows), matrix.shape[1]), matrix.dtype)
    parts = spans(len(rows), 8192)
    in_parallel(lambda part: np.take(matrix, rows[part], 0, taken[part], "clip"), parts)
    return taken


@kernel
def _hash(words: np.ndarray, factors: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(words)):
        total = np.uint64(0)
        for j in range(words.shape[1]):
            total += np.uint64(words[i, j]) * np.uint64(factors[j])
        hashes[i] = mix(total, 0)


@inline
def _same(a: np.ndarray, b: np.ndarray) -> bool:
    differences = np.uint32(0)
    for j in range(len(a)):
        differences = np.uint32(differences | (a[j] ^ b[j]))
    return bool(differences == 0)


@kernel
def _rows_of_shard(hashes: np.ndarray, shard: int, shards: int, rows: np.ndarray) -> int:
    """List in ``rows`` those whose hash falls in this shard, and return how many there are."""
    count = 0
    for i in range(len(hashes)):
        rows[count] = i
        count += random_below(hashes[i], shards) == shard
    return count


@kernel
def _leaders(
    words: np.ndarray, hashes: np.ndarray, rows: np.ndarray, slots: np.ndarray, leaders: np.ndarray
) -> None:
    """Find each row's *leader*, the first row that equals it, in the hash table ``slots``."""
    mask = len(slots) - 1
    for i in range(len(rows)):
        row = rows[i]
        slot = np.int64(hashes[row]) & mask
        while True:
            if slots[slot] < 0:
                slots[slot] = row
                break
            if hashes[slots[slot]] == hashes[row]:
                fetch_row(words[rows[min(i + 8, len(rows) - 1)]])
                if _same(words[slots[slot]], words[row]):
                    break
            slot = (slot + 1) & mask
        leaders[i] = slots[slot]


@kernel
def _number(
    leader: np.ndarray, first: np.ndarray, size: np.ndarray, group: np.ndarray, copy: np.ndarray
) -> int:
    """Number the groups in the order of their leaders, and return how many there are."""
    groups = 0
    for i in range(len(leader)):
        group[i], first[groups], size[groups] = groups, i, 0
        groups += leader[i] == i
        row_group = group[i] = group[leader[i]]
        copy[i] = size[row_group]
        size[row_group] += 1
    return groups
