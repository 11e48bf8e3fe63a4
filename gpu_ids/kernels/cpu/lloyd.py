"""The assignment step of Lloyd's algorithm (k-means) and of the SOM, a leaf of rows at a time.

A leaf's bounding box rules out most centres at once, and the columns that are constant in the leaf
are measured once for all its rows. Cluster sums are updated only for rows that change cluster.

This adds up a distance in a different order from scoring and from the CUDA kernel, which go column
by column. Where rounding could change the winner, the rows are measured again in column order. So a
row has the same nearest centre in any leaf and on any device.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.boxtree import BLOCK, BoxTree
from gpu_ids.kernels.cpu.distinct import distinct_rows
from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.kernels.cpu.panels import keep_nearer
from gpu_ids.kernels.cpu.simd import (
    LANES,
    Lanes,
    add_product,
    add_squared_diff,
    at_most,
    load,
    lowest_bit,
    opaque,
    splat,
    store,
    where_less,
)


class State(NamedTuple):
    """Each distinct row's weight, centre and squared distance, in the tree's order."""

    weights: np.ndarray
    labels: np.ndarray
    """The row's centre, or -1 before the first assignment."""
    distances: np.ndarray


class Work(NamedTuple):
    """One thread's running cluster sums and counts, and its scratch arrays."""

    sums: np.ndarray
    counts: np.ndarray
    moved: np.ndarray
    shared: np.ndarray
    """Each centre's squared distance over the leaf's constant columns."""
    to_middle: np.ndarray
    """Each centre's squared distance to the middle of the leaf's box."""
    rivals: np.ndarray
    """The centres that could be the nearest for some row of the leaf."""
    best: np.ndarray
    second: np.ndarray
    winner: np.ndarray


def new_work(k: int, d: int) -> Work:
    shared, to_middle = np.empty((2, k + BLOCK), np.float32)
    best, second, winner = np.empty((3, BLOCK), np.float32)
    rivals = np.empty(k + 1, np.uint32)
    sums = np.zeros((k, d))
    counts, moved = np.zeros((2, k))
    return Work(sums, counts, moved, shared, to_middle, rivals, best, second, winner)


def by_column(centres: np.ndarray) -> np.ndarray:
    """Transpose the centres to (d, k rounded up to whole blocks) float32.

    Padding lies infinitely far away. So do copies of an earlier centre, which could only tie.
    """
    k, d = centres.shape
    first = distinct_rows(centres).first
    columns = np.full((d, math.ceil(k / BLOCK) * BLOCK), np.inf, np.float32)
    columns[:, first] = centres[first].T
    return columns


@inline
def _rounding(d: int) -> np.float32:
    """A bound on the relative difference between two float32 sums of the same d squares."""
    return np.float32((d + 16) * 2.0**-22)


@inline
def _measure_box(
    box: np.ndarray, columns: np.ndarray, width: int, centres: np.ndarray, work: Work
) -> None:
    """Each centre's distance over the constant columns, and to the middle of the box."""
    for first in range(0, centres.shape[1], BLOCK):
        lower = upper = splat(0.0)
        for j in columns[width:]:
            value = splat(box[0, j])
            lower = add_squared_diff(lower, value, load(centres[j], first))
            upper = add_squared_diff(upper, value, load(centres[j], first + LANES))
        store(work.shared, first, lower)
        store(work.shared, first + LANES, upper)
        for j in columns[:width]:
            value = splat(np.float32(0.5) * (box[0, j] + box[1, j]))
            lower = add_squared_diff(lower, value, load(centres[j], first))
            upper = add_squared_diff(upper, value, load(centres[j], first + LANES))
        store(work.to_middle, first, lower)
        store(work.to_middle, first + LANES, upper)


@inline
def _rivals(box: np.ndarray, varying: np.ndarray, centres: np.ndarray, work: Work) -> int:
    """List the centres that could be nearest somewhere in the box, and return how many.

    A centre is out if the one nearest the middle beats it even in the corner that favours it most.
    """
    k = len(work.counts)
    leader = 0
    count = 0
    for c in range(k):
        if work.to_middle[c] < work.to_middle[leader]:
            leader = c
    farthest = work.shared[leader]
    for j in varying:
        farthest += max(centres[j, leader] - box[0, j], box[1, j] - centres[j, leader]) ** 2
    handicap = work.shared[leader] + np.float32(2) * _rounding(len(centres)) * farthest
    for first in range(0, k, LANES):
        theirs = load(work.shared, first)
        leaders = splat(handicap)
        for j in varying:
            others = load(centres[j], first)
            leading = splat(centres[j, leader])
            corner = where_less(leading, others, splat(box[1, j]), splat(box[0, j]))
            theirs = add_squared_diff(theirs, corner, others)
            leaders = add_squared_diff(leaders, corner, leading)
        lanes = at_most(theirs, leaders)
        while lanes:
            work.rivals[count] = first + lowest_bit(lanes)
            count += 1
            lanes &= lanes - 1
    work.rivals[count] = work.rivals[count - 1]  # they are taken in pairs
    return count


@inline
def _keep_two(found: Lanes, centre: int, at: int, work: Work) -> None:
    """Update sixteen rows' nearest and second-nearest distances with those to one more centre."""
    best, second = load(work.best, at), load(work.second, at)
    loser = where_less(found, best, best, found)
    store(work.second, at, where_less(loser, second, loser, second))
    keep_nearer(found, splat(centre), at, work.best, work.winner)


@inline
def _nearest_rival(
    block: np.ndarray, varying: np.ndarray, centres: np.ndarray, count: int, work: Work
) -> bool:
    """Assign a block of rows. Returns False if rounding could have changed any row's winner."""
    for i in range(BLOCK):
        work.best[i] = work.second[i] = np.inf
    for pair in range(0, count, 2):
        a, b = work.rivals[pair], work.rivals[pair + 1]
        centre_a, centre_b = centres[a], centres[b]
        lower_a = upper_a = splat(work.shared[a])
        lower_b = upper_b = splat(work.shared[b] if a != b else np.float32(np.inf))
        j = 0
        while j < len(varying):
            lower, upper = load(block, j * BLOCK), load(block, j * BLOCK + LANES)
            column = varying[np.uint64(j)]
            value = splat(centre_a[column])
            lower_a = add_squared_diff(lower_a, value, lower)
            upper_a = add_squared_diff(upper_a, value, upper)
            value = splat(centre_b[column])
            lower_b = add_squared_diff(lower_b, value, lower)
            upper_b = add_squared_diff(upper_b, value, upper)
            j = opaque(j + 1)  # unrolled, this loop runs out of registers
        _keep_two(lower_a, a, 0, work)
        _keep_two(upper_a, a, LANES, work)
        _keep_two(lower_b, b, 0, work)
        _keep_two(upper_b, b, LANES, work)
    close = 0
    rounding = splat(_rounding(centres.shape[1]))
    for at in (0, LANES):
        best = load(work.best, at)
        close |= at_most(load(work.second, at), add_product(best, best, rounding))
    return close == 0


@inline
def _nearest_in_order(
    block: np.ndarray,
    box: np.ndarray,
    varying: np.ndarray,
    centres: np.ndarray,
    count: int,
    work: Work,
) -> None:
    """Assign a block of rows, adding up each distance in column order."""
    for i in range(BLOCK):
        work.best[i] = np.inf
    for rival in work.rivals[:count]:
        lower = upper = splat(0.0)
        stored = 0
        for j in range(centres.shape[1]):
            lower_values = upper_values = splat(box[0, j])
            if stored < len(varying) and varying[stored] == j:
                lower_values = load(block, stored * BLOCK)
                upper_values = load(block, stored * BLOCK + LANES)
                stored += 1
            lower = add_squared_diff(lower, splat(centres[rival, j]), lower_values)
            upper = add_squared_diff(upper, splat(centres[rival, j]), upper_values)
        keep_nearer(lower, splat(rival), 0, work.best, work.winner)
        keep_nearer(upper, splat(rival), LANES, work.best, work.winner)


@inline
def _add_row(lane: np.ndarray, varying: np.ndarray, weight: float, centre: int, work: Work) -> None:
    """Add one row's varying columns to a centre's sums. A negative weight removes it."""
    total = work.sums[centre]
    work.moved[centre] += weight
    for j in range(len(varying)):
        total[varying[j]] += weight * lane[j * BLOCK]


@kernel
def assign(
    tree: BoxTree,
    first: int,
    stop: int,
    centres: np.ndarray,
    columns: np.ndarray,
    in_order: bool,
    state: State,
    work: Work,
) -> None:
    """Relabel the rows of some leaves, given the centres both by row and ``by_column``.

    With ``in_order``, every distance is added up column by column.
    """
    for leaf in range(first, stop):
        box, width = tree.boxes[leaf], tree.widths[leaf]
        varying, constant = tree.varying[leaf, :width], tree.varying[leaf, width:]
        _measure_box(box, tree.varying[leaf], width, columns, work)
        count = _rivals(box, varying, columns, work)
        start, end = tree.starts[leaf], tree.starts[leaf + 1]
        for at in range(start, end, BLOCK):
            block = tree.values[tree.offsets[leaf] + (at - start) * width :]
            if in_order or not _nearest_rival(block, varying, centres, count, work):
                _nearest_in_order(block, box, varying, centres, count, work)
            labels, distances = state.labels[at:end], state.distances[at:end]
            changed = 0
            for i in range(min(BLOCK, len(labels))):
                distances[i] = work.best[i]
                changed |= np.int64(labels[i] != work.winner[i]) << i
            while changed:
                i = lowest_bit(changed)
                changed &= changed - 1
                if labels[i] >= 0:
                    _add_row(block[i:], varying, -state.weights[at + i], labels[i], work)
                labels[i] = work.winner[i]
                _add_row(block[i:], varying, state.weights[at + i], labels[i], work)
        for c in range(len(work.moved)):
            if work.moved[c]:
                for j in constant:
                    work.sums[c, j] += work.moved[c] * box[0, j]
                work.counts[c] += work.moved[c]
                work.moved[c] = 0
