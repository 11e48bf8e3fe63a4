"""Kernels that grow many trees by one level. They make the choices that the CPU's trees make.

A *cut* is one int64: its column, then the occupied bins before and after it, a byte each.
``codes`` is a slab of the binned columns that starts at ``first_column``; a job on another column
is left for that column's slab.
"""

import numpy as np
from numba import cuda, float32, int32, int64

from gpu_ids.device import Array
from gpu_ids.kernels.arithmetic import MAX_CLASSES, MAX_ROWS, ROW_BITS, WEIGHT_SHIFT
from gpu_ids.kernels.cuda.arithmetic import below, impurity, mix
from gpu_ids.kernels.edges import BINS

CLASSES = 8  # counted in one pass; more take more passes
PADDED = BINS + 1  # so that the classes' running totals use different memory banks
TALLIES = MAX_CLASSES + 1


@cuda.jit
def bootstrap(keys: Array, items: Array) -> None:
    """Add the draws of each tree's sample to the weights of its row of (trees, n) ``items``."""
    trees, n = items.shape
    for at in range(cuda.grid(1), trees * n, cuda.gridsize(1)):
        row = below(mix(mix(keys[at // n], -1), at % n), n)
        cuda.atomic.add(items, (at // n, row), 1 << WEIGHT_SHIFT)


@cuda.jit(device=True)
def _drawn_column(key: np.uint64, draw: int, d: int) -> int:
    """One draw of a Fisher-Yates shuffle, found by undoing the swaps before it."""
    place = draw + below(mix(key, draw + 2), d - draw)
    for earlier in range(draw - 1, -1, -1):
        if earlier + below(mix(key, earlier + 2), d - earlier) == place:
            place = earlier
    return place


@cuda.jit(device=True)
def _running_counts(
    column: Array, used: int, items: Array, first: int, kinds: int, counts: Array
) -> None:
    """For some classes, the weight of the items in each bin and those below it."""
    thread, threads = cuda.threadIdx.x, cuda.blockDim.x
    cuda.syncthreads()
    for at in range(thread, kinds * used, threads):
        counts[at // used, at % used] = 0
    cuda.syncthreads()
    for i in range(thread, len(items), threads):
        item = items[i]
        c = (item >> ROW_BITS & (MAX_CLASSES - 1)) - first
        if 0 <= c < kinds:
            code = column[item & (MAX_ROWS - 1)]
            cuda.atomic.add(counts, (c, int64(code)), int32(item >> WEIGHT_SHIFT))
    cuda.syncthreads()
    for c in range(thread, kinds, threads):
        total = 0
        for code in range(used):
            total += counts[c, code]
            counts[c, code] = total
    cuda.syncthreads()


@cuda.jit
def find_cuts(
    codes: Array,
    first_column: int,
    used: Array,
    classes: int,
    items: Array,
    ranges: Array,
    keys: Array,
    first_draw: int,
    scores: Array,
    cuts: Array,
) -> None:
    """A block to each node and draw: the column's least impurity, unless it is constant there."""
    counts = cuda.shared.array((CLASSES, PADDED), int32)
    sums = cuda.shared.array((3, BINS), int64)  # rows on the left, and both sides' squared counts
    impurities = cuda.shared.array(BINS, float32)
    thread, threads, (nodes, draws) = cuda.threadIdx.x, cuda.blockDim.x, scores.shape
    for job in range(cuda.blockIdx.x, nodes * draws, cuda.gridDim.x):
        node, draw = job // draws, job % draws
        column = _drawn_column(keys[node], first_draw + draw, len(used))
        bins = used[column]
        if bins == 1 or not 0 <= column - first_column < len(codes):
            continue
        own = items[ranges[node, 0] : ranges[node, 1]]
        for first in range(0, classes, CLASSES):
            kinds = min(CLASSES, classes - first)
            _running_counts(codes[column - first_column], bins, own, first, kinds, counts)
            for code in range(thread, bins, threads):
                if first == 0:
                    sums[0, code] = sums[1, code] = sums[2, code] = 0
                for c in range(kinds):
                    left = int64(counts[c, code])
                    right = counts[c, bins - 1] - left
                    sums[0, code] += left
                    sums[1, code] += left * left
                    sums[2, code] += right * right
        cuda.syncthreads()
        for code in range(thread, bins, threads):
            left, right = sums[0, code], sums[0, bins - 1] - sums[0, code]
            impurities[code] = float32(np.inf)
            if left > 0 and right > 0:
                impurities[code] = impurity(left, sums[1, code]) + impurity(right, sums[2, code])
        cuda.syncthreads()
        if thread == 0:
            before = 0  # an empty bin repeats the score before it, so the first best is occupied
            for code in range(1, bins):
                if impurities[code] < impurities[before]:
                    before = code
            after = before
            while after < bins - 1 and sums[0, after] == sums[0, before]:
                after += 1
            scores[node, draw] = impurities[before]
            cuts[node, draw] = column << 16 | before << 8 | after


@cuda.jit
def partition(
    codes: Array,
    first_column: int,
    items: Array,
    ranges: Array,
    cuts: Array,
    moved: Array,
    tallies: Array,
) -> None:
    """A block to each node: its left child's items go to the front of its range in ``moved``, the
    right child's to the back, and those without weight nowhere. Their order changes no count.

    (nodes, 2, classes + 1) ``tallies`` gets each child's weight per class, then its items.
    """
    shared = cuda.shared.array((2, TALLIES), int32)
    thread, threads, (nodes, _, width) = cuda.threadIdx.x, cuda.blockDim.x, tallies.shape
    for node in range(cuda.blockIdx.x, nodes, cuda.gridDim.x):
        column, last_left = (cuts[node] >> 16) - first_column, cuts[node] >> 8 & 255
        if not 0 <= column < len(codes):
            continue
        start, stop = ranges[node, 0], ranges[node, 1]
        for at in range(thread, 2 * width, threads):
            shared[at // width, at % width] = 0
        cuda.syncthreads()
        for i in range(start + thread, stop, threads):
            item = items[i]
            if item >> WEIGHT_SHIFT:
                side = 1 if codes[column, item & (MAX_ROWS - 1)] > last_left else 0
                c = item >> ROW_BITS & (MAX_CLASSES - 1)
                cuda.atomic.add(shared, (side, c), int32(item >> WEIGHT_SHIFT))
                place = cuda.atomic.add(shared, (side, width - 1), 1)
                moved[stop - 1 - place if side else start + place] = item
        cuda.syncthreads()
        for at in range(thread, 2 * width, threads):
            tallies[node, at // width, at % width] = shared[at // width, at % width]
