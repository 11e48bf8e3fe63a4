"""Find identical rows. Flows repeat, and work done once for a row serves all its copies."""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.hashing import mix
from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.threads import in_parallel, spans


class Distinct(NamedTuple):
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
    factors = np.random.default_rng(0).integers(1 << 32, size=width, dtype=np.uint32) | 1
    hashes = np.empty(n, np.uint64)
    in_parallel(lambda part: _hash(words[part], factors, hashes[part]), spans(n, 16384))
    slots = np.full(2 << n.bit_length(), -1, np.int32)
    first, size, group, copy = np.empty((4, n), np.int32)
    groups = _group(words, hashes, slots, first, size, group, copy)
    return Distinct(first[:groups], group, copy)


def take_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``matrix[rows]`` on all threads."""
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
def _group(
    words: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    first: np.ndarray,
    size: np.ndarray,
    group: np.ndarray,
    copy: np.ndarray,
) -> int:
    groups, mask = 0, len(slots) - 1
    for i in range(len(words)):
        slot = np.int64(hashes[i]) & mask
        found = slots[slot]
        while found >= 0:
            if hashes[first[found]] == hashes[i] and _same(words[first[found]], words[i]):
                break
            slot = (slot + 1) & mask
            found = slots[slot]
        if found < 0:
            found = slots[slot] = groups
            first[groups], size[groups] = i, 0
            groups += 1
        group[i], copy[i] = found, size[found]
        size[found] += 1
    return groups
