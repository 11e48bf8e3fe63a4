"""The nodes of many trees at one depth, and the kernels that create, schedule and finish them.

A node is a row of int64: the fields below, then its weight in each class, then its left child's.
Its training rows are a range of packed *items* (see ``arithmetic``). That range is divided into
*chunks*, one for each warp, and in a large node also into *spans*, one for each block.
"""

import numpy as np
from numba import cuda, float32, int32, int64, uint64

from gpu_ids.device import Array
from gpu_ids.kernels.arithmetic import CLASS_BITS, ROW_BITS
from gpu_ids.kernels.cuda.arithmetic import impurity, leaf_share, midpoint, mix, random_below
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.sizes import SIZES, WARP
from gpu_ids.kernels.cuda.warp import (
    NONE,
    all_warps,
    count_lanes,
    count_one,
    from_lane,
    lanes_where,
    own_lane,
    own_warp,
    rank_among,
)

START, STOP, KEY, TREE = range(4)
"""A node's range of items, its random key, and the number of its tree."""
SUBSET = 4
"""The row of the subset table that lists the columns on which this tree may split."""
VARYING = 5
"""A random draw whose column varies in the node: any of the first √d, or else the first after."""
BEST = 6
"""The best cut so far, packed so that the minimum wins: its impurity (32 bits), its draw (16 bits),
and the occupied bins below and above it (8 bits each)."""
LEFT_END, RIGHT_START = 7, 8
"""While items are partitioned: where the left child's end, and the right child's start."""
HISTOGRAM = 9
"""A large node's place among the level's histograms, or -1."""
TOTALS = 10
"""The first of the node's weights per class."""

WIDTH, TRIES, FIRST_COLUMN = range(3)
"""A row of the subset table: its number of columns d, the ⌊√d⌋ that a node tries, the columns."""

NODES, MIXED, CHUNKS, SPANS, LARGE, SHARES = range(6)
"""A level's counters. ``SHARES`` counts the mixed leaves on the level above."""
COUNTERS = 6

COLUMN, THRESHOLD, TARGET = range(3)
"""A finished node is three int32, with the meanings that ``Tree`` gives them."""

CHUNK, SPAN = SIZES["chunk_rounds"] * WARP, SIZES["span"]


@inline
def drawn_column(node: Array, draw: int, subsets: Array) -> int:
    """One draw of the node's Fisher-Yates shuffle, found by undoing the swaps before it."""
    key = uint64(node[KEY])
    d = subsets[node[SUBSET], WIDTH]
    place = draw + random_below(mix(key, draw + 2), d - draw)
    for earlier in range(draw - 1, -1, -1):
        if earlier + random_below(mix(key, earlier + 2), d - earlier) == place:
            place = earlier
    return subsets[node[SUBSET], FIRST_COLUMN + place]


@inline
def tried_column(node: Array, slot: int, subsets: Array) -> int:
    """The column in one of the node's √d slots, or -1 if the slot is empty.

    A node tries its first √d draws or, if all of those are constant, the next draw that is not.
    """
    tries = subsets[node[SUBSET], TRIES]
    if node[VARYING] < tries:
        return drawn_column(node, slot, subsets) if slot < tries else -1
    if slot == 0 and node[VARYING] != NONE:
        return drawn_column(node, node[VARYING], subsets)
    return -1


@kernel
def bootstrap(keys: Array, group: Array, weights: Array) -> None:
    """Count each tree's draws in its row of ``weights``. The grid is draws × trees."""
    n = len(group)
    lane = own_lane()
    for tree in range(cuda.blockIdx.y, len(keys), cuda.gridDim.y):
        stream = mix(keys[tree], -1)
        for first in range(cuda.grid(1) - lane, n, cuda.gridsize(1)):
            drawn = int64(group[random_below(mix(stream, first + lane), n)])
            count_one(weights[tree], drawn if first + lane < n else -1)


@kernel
def fill_roots(weights: Array, labels: Array, nodes: Array, items: Array) -> None:
    """Give each root the rows of its bootstrap sample.

    Neighbouring warps take different trees, so that their atomic operations do not collide. With
    more trees than samples, the samples are reused in turn.
    """
    trees = len(nodes)
    samples, rows = weights.shape
    lane = own_lane()
    for job in range(own_warp(), trees * ((rows + WARP - 1) // WARP), all_warps()):
        tree, row = job % trees, job // trees * WARP + lane
        weight = int64(weights[tree % samples, row]) if row < rows else 0
        drawn = lanes_where(weight > 0)
        place = 0
        if lane == 0:
            place = cuda.atomic.add(nodes, (tree, STOP), count_lanes(drawn))
        place = from_lane(place, 0) + rank_among(drawn)
        if weight:
            items[place] = (weight << CLASS_BITS | int64(labels[row])) << ROW_BITS | row
            cuda.atomic.add(nodes, (tree, TOTALS + int64(labels[row])), weight)


@inline
def _list_jobs(
    node: Array, number: int, size: int, counters: Array, kind: int, jobs: Array
) -> None:
    """Divide a node's items into ranges of ``size``, and append those to ``jobs``."""
    count = (node[STOP] - node[START] + size - 1) // size
    first = cuda.atomic.add(counters, kind, count)
    for job in range(count):
        jobs[first + job, 0], jobs[first + job, 1] = number, node[START] + job * size


@inline
def _classes_present(node: Array, classes: int) -> int:
    present = 0
    for c in range(classes):
        present += 1 if node[TOTALS + c] else 0
    return present


@kernel
def plan_level(
    nodes: Array, may_split: bool, large: int, counters: Array, chunks: Array, spans: Array
) -> None:
    """List the chunks and spans of the nodes that have more than one class."""
    classes = (nodes.shape[1] - TOTALS) // 2
    for number in range(cuda.grid(1), counters[NODES], cuda.gridsize(1)):
        node = nodes[number]
        node[VARYING] = node[BEST] = NONE
        node[LEFT_END], node[RIGHT_START], node[HISTOGRAM] = node[START], node[STOP], -1
        for c in range(classes):
            node[TOTALS + classes + c] = 0
        if _classes_present(node, classes) > 1:
            cuda.atomic.add(counters, MIXED, 1)
            if may_split:
                _list_jobs(node, number, CHUNK, counters, CHUNKS, chunks)
            if may_split and node[STOP] - node[START] > large:
                node[HISTOGRAM] = cuda.atomic.add(counters, LARGE, 1)
                _list_jobs(node, number, SPAN, counters, SPANS, spans)


@inline
def _make_children(node: Array, classes: int, left: Array, right: Array) -> None:
    left[START], left[STOP] = node[START], node[LEFT_END]
    right[START], right[STOP] = node[LEFT_END], node[STOP]
    left[KEY], right[KEY] = int64(mix(uint64(node[KEY]), 0)), int64(mix(uint64(node[KEY]), 1))
    left[TREE] = right[TREE] = node[TREE]
    left[SUBSET] = right[SUBSET] = node[SUBSET]
    for c in range(classes):
        left[TOTALS + c] = node[TOTALS + classes + c]
        right[TOTALS + c] = node[TOTALS + c] - node[TOTALS + classes + c]


@kernel
def finish_level(
    nodes: Array,
    subsets: Array,
    ends: Array,
    first_child: int,
    first_share: int,
    prior: float,
    finished: Array,
    shares: Array,
    gains: Array,
    children: Array,
    counters: Array,
) -> None:
    """Make each node a leaf, or a split with two children on the next level.

    Gains are multiples of 2⁻²³ below 2²⁶, so their float64 sums are exact in any order.
    """
    classes = shares.shape[1]
    for number in range(cuda.grid(1), len(nodes), cuda.gridsize(1)):
        node = nodes[number]
        record = finished[number]
        weight = squares = 0
        record[COLUMN], record[THRESHOLD] = -1, 0
        for c in range(classes):
            weight += node[TOTALS + c]
            squares += node[TOTALS + c] * node[TOTALS + c]
            if node[TOTALS + c]:
                record[TARGET] = c
        if node[BEST] != NONE:
            column = tried_column(node, node[BEST] >> 16 & 0xFFFF, subsets)
            before, after = node[BEST] >> 8 & 255, node[BEST] & 255
            threshold = midpoint(ends[1, column, before], ends[0, column, after])
            child = cuda.atomic.add(counters, NODES, 2)
            record[COLUMN], record[TARGET] = column, first_child + child
            record[THRESHOLD] = float32(threshold).view(np.int32)
            removed = impurity(weight, squares) - int32(node[BEST] >> 32).view(np.float32)
            if removed > 0:
                cuda.atomic.add(gains, (node[TREE], column), np.float64(removed))
            _make_children(node, classes, children[child], children[child + 1])
        elif _classes_present(node, classes) > 1 or (prior > 0 and record[TARGET] > 0):
            leaf = cuda.atomic.add(counters, SHARES, 1)
            record[TARGET] = classes + first_share + leaf
            for c in range(classes):
                shares[leaf, c] = leaf_share(c, node[TOTALS + c], weight, prior)
