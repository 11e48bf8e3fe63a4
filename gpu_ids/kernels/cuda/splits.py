"""Kernels that find and apply the best split of each node in a level, as the CPU would.

``codes`` is a slab of the binned rows that starts at ``first_column``. Work on any other column is
left for the launch with that column's slab.

In flows, most rows of a node share one bin, so their atomic additions would queue. The bin of the
node's first row, the *pivot*, is therefore not counted: it gets the total less the other bins.
"""

import numpy as np
from numba import cuda, float32, int32, int64

from gpu_ids.device import Array
from gpu_ids.kernels.arithmetic import MAX_CLASSES, MAX_ROWS, ROW_BITS, WEIGHT_SHIFT
from gpu_ids.kernels.cuda.arithmetic import impurity
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.levels import (
    BEST,
    CHUNK,
    HISTOGRAM,
    LEFT_END,
    RIGHT_START,
    SPAN,
    START,
    STOP,
    SUBSET,
    TOTALS,
    TRIES,
    VARYING,
    WIDTH,
    drawn_column,
    tried_column,
)
from gpu_ids.kernels.cuda.sizes import THREADS, WARP, WARPS
from gpu_ids.kernels.cuda.warp import (
    NONE,
    STEPS,
    all_warps,
    count_lanes,
    first_lane,
    from_lane,
    lanes_where,
    own_lane,
    own_warp,
    rank_among,
    sync_warp,
    warp_min,
    warp_running_sum,
    warp_sum,
)
from gpu_ids.kernels.edges import BINS

HISTOGRAMS = 32  # (column, class) histograms that a block counts in one pass
CELLS = HISTOGRAMS * BINS
LANE_BINS = BINS // WARP
PADDED = BINS + BINS // 32
LOOKAHEAD = 8  # items that are loaded together before checking whether a column has varied


@inline
def _row(item: int) -> int:
    return item & (MAX_ROWS - 1)


@inline
def _class(item: int) -> int:
    return item >> ROW_BITS & (MAX_CLASSES - 1)


@inline
def _banked(code: int) -> int:
    """Where a bin's count is kept, so that lanes which read runs of bins use different banks."""
    return code + (code >> 5)


@kernel
def find_varying(
    codes: Array, first_column: int, subsets: Array, items: Array, chunks: Array, nodes: Array
) -> None:
    """Set each node's ``VARYING``, with a warp for each chunk and a lane for each draw.

    A few items are usually enough to show that a column varies.
    """
    lane = own_lane()
    for job in range(own_warp(), len(chunks), all_warps()):
        node = nodes[chunks[job, 0]]
        start = chunks[job, 1]
        d, tries = subsets[node[SUBSET], WIDTH], subsets[node[SUBSET], TRIES]
        stop = min(start + CHUNK, node[STOP])
        first = 0
        varied = 0
        while first < d and not varied:
            count = min(WARP, (tries if first < tries else d) - first)
            column = (
                drawn_column(node, first + lane, subsets) - first_column if lane < count else -1
            )
            enough = -1 if first < tries else 1
            differs = False
            at = start
            while at < stop and not varied & enough:
                if 0 <= column < codes.shape[1]:
                    pivot = codes[_row(items[node[START]]), column]
                    for i in range(LOOKAHEAD):
                        differs |= codes[_row(items[min(at + i, stop - 1)]), column] != pivot
                varied = lanes_where(differs)
                at = at + LOOKAHEAD
            if varied and lane == 0:
                cuda.atomic.min(node, VARYING, first + first_lane(varied))
            first += count


@kernel
def count_large(
    codes: Array,
    first_column: int,
    subsets: Array,
    items: Array,
    spans: Array,
    nodes: Array,
    histograms: Array,
) -> None:
    """Add each span to the (large nodes, tries, classes, bins) ``histograms``, a block each.

    A thread keeps to one column, so that neighbouring threads read the same row.
    """
    counts = cuda.shared.array(CELLS, int32)
    thread = int64(cuda.threadIdx.x)
    _, tries, classes, _ = histograms.shape
    pass_classes = min(classes, HISTOGRAMS)
    slots = min(HISTOGRAMS // pass_classes, tries, THREADS)
    slot, rank, stride = thread % slots, thread // slots, THREADS // slots
    for job in range(cuda.blockIdx.x, len(spans), cuda.gridDim.x):
        node = nodes[spans[job, 0]]
        start = spans[job, 1]
        for first_slot in range(0, tries, slots):
            column = -1
            if first_slot + slot < tries and rank < stride:
                column = tried_column(node, first_slot + slot, subsets) - first_column
            for first_class in range(0, classes, pass_classes):
                for at in range(thread, slots * pass_classes * BINS, THREADS):
                    counts[at] = 0
                cuda.syncthreads()
                if 0 <= column < codes.shape[1]:
                    pivot = codes[_row(items[node[START]]), column]
                    for i in range(start + rank, min(start + SPAN, node[STOP]), stride):
                        item = items[i]
                        c = _class(item) - first_class
                        code = codes[_row(item), column]
                        if code != pivot and 0 <= c < pass_classes:
                            cell = (slot * pass_classes + c) * BINS + int64(code)
                            cuda.atomic.add(counts, cell, int32(item >> WEIGHT_SHIFT))
                cuda.syncthreads()
                for at in range(thread, slots * pass_classes * BINS, THREADS):
                    if counts[at]:
                        own_slot, c = (
                            first_slot + at // BINS // pass_classes,
                            at // BINS % pass_classes,
                        )
                        place = node[HISTOGRAM], own_slot, first_class + c, at % BINS
                        cuda.atomic.add(histograms, place, counts[at])


@inline
def _count_class(
    codes: Array, pivot: int, items: Array, node: Array, c: int, counted: Array, counts: Array
) -> None:
    """Load one class's weight per bin into ``counts``, using a whole warp.

    A large node copies its histogram ``counted``. A small one counts its items.
    """
    sync_warp()
    for code in range(own_lane(), len(counted), WARP):
        counts[_banked(code)] = counted[code] if node[HISTOGRAM] >= 0 else 0
    sync_warp()
    if node[HISTOGRAM] < 0:
        for i in range(node[START] + own_lane(), node[STOP], WARP):
            item = items[i]
            code = int64(codes[_row(item)]) if _class(item) == c else pivot
            if code != pivot:
                cuda.atomic.add(counts, _banked(code), int32(item >> WEIGHT_SHIFT))
        sync_warp()


@kernel
def find_cuts(
    codes: Array,
    first_column: int,
    subsets: Array,
    used: Array,
    items: Array,
    histograms: Array,
    nodes: Array,
) -> None:
    """Find the best cut of each column that a node tries, a warp each, and update ``BEST``.

    Each lane takes a run of the bins. For each bin it keeps the weight up to that bin, and the sums
    of squared class weights to the left and to the right, from which the Gini impurity follows.
    """
    of_warps = cuda.shared.array((WARPS, PADDED), int32)
    left = cuda.local.array(LANE_BINS, int32)
    squares = cuda.local.array((2, LANE_BINS), int64)
    counts = of_warps[cuda.threadIdx.x >> STEPS]
    lane = own_lane()
    _, tries, classes, _ = histograms.shape
    for job in range(own_warp(), len(nodes) * tries, all_warps()):
        node = nodes[job // tries]
        slot = job % tries
        column = tried_column(node, slot, subsets)
        if not 0 <= column - first_column < codes.shape[1] or used[column] == 1:
            continue
        own_codes = codes[:, column - first_column]
        run = (used[column] + WARP - 1) >> STEPS
        pivot = int64(own_codes[_row(items[node[START]])])
        weight = 0
        for i in range(LANE_BINS):
            left[i] = squares[0, i] = squares[1, i] = 0
        for c in range(classes):
            total = node[TOTALS + c]
            if total == 0:
                continue
            counted = histograms[max(node[HISTOGRAM], 0), slot, c, : run * WARP]
            _count_class(own_codes, pivot, items, node, c, counted, counts)
            lane_sum = 0
            for i in range(run):
                lane_sum += counts[_banked(lane * run + i)]
            running = warp_running_sum(lane_sum)
            in_pivot, running = total - from_lane(int32(running), WARP - 1), running - lane_sum
            for i in range(LANE_BINS):
                if i < run:
                    running += counts[_banked(lane * run + i)]
                    upto = int32(running + (in_pivot if lane * run + i >= pivot else 0))
                    left[i] += upto
                    squares[0, i] += int64(upto) * int64(upto)
                    squares[1, i] += int64(int32(total - upto)) * int64(int32(total - upto))
            weight += total

        best = NONE  # an impurity's bits, then the weight on the left: ties go to the lower cut
        for i in range(LANE_BINS):
            rows = int64(left[i])
            if 0 < rows < weight:
                score = impurity(rows, squares[0, i]) + impurity(weight - rows, squares[1, i])
                best = min(best, int64(float32(score).view(np.int32)) << 32 | rows)
        best = warp_min(best)
        if best == NONE:
            continue
        # Pack the numbers of the occupied bins below and above the cut, by counting earlier bins.
        cut_bins = 0
        for i in range(LANE_BINS):
            if i < run:
                cut_bins += 256 if left[i] < best & 0xFFFFFFFF else 0
                cut_bins += 1 if left[i] <= best & 0xFFFFFFFF else 0
        cut_bins = warp_sum(cut_bins)
        if lane == 0:
            cuda.atomic.min(node, BEST, best >> 32 << 32 | slot << 16 | cut_bins)


@kernel
def partition(
    codes: Array,
    first_column: int,
    subsets: Array,
    items: Array,
    chunks: Array,
    nodes: Array,
    moved: Array,
) -> None:
    """Copy each split node's items to ``moved``: the left child's first, the right child's last.

    A warp takes each chunk. The order within a child does not affect any count.
    """
    lane = own_lane()
    classes = (nodes.shape[1] - TOTALS) // 2
    for job in range(own_warp(), len(chunks), all_warps()):
        node = nodes[chunks[job, 0]]
        start = chunks[job, 1]
        if node[BEST] == NONE:
            continue
        column = tried_column(node, node[BEST] >> 16 & 0xFFFF, subsets) - first_column
        if not 0 <= column < codes.shape[1]:
            continue
        chunk_items = items[start : min(start + CHUNK, node[STOP])]
        goes_left = 0  # a bit for each of this lane's items
        for i in range(lane, len(chunk_items), WARP):
            if int64(codes[_row(chunk_items[i]), column]) <= node[BEST] >> 8 & 255:
                goes_left |= 1 << (i >> STEPS)

        for c in range(classes):
            if node[TOTALS + c]:
                weight = 0
                for i in range(lane, len(chunk_items), WARP):
                    if goes_left >> (i >> STEPS) & 1 and _class(chunk_items[i]) == c:
                        weight += chunk_items[i] >> WEIGHT_SHIFT
                weight = warp_sum(weight)
                if lane == 0 and weight:
                    cuda.atomic.add(node, TOTALS + classes + c, weight)

        lefts = warp_sum(count_lanes(goes_left))
        left = 0
        right = 0
        if lane == 0:
            left = cuda.atomic.add(node, LEFT_END, lefts)
            rights = len(chunk_items) - lefts
            right = cuda.atomic.add(node, RIGHT_START, -rights) - rights
        left, right = from_lane(left, 0), from_lane(right, 0)
        for first in range(0, len(chunk_items), WARP):
            is_left = goes_left >> (first >> STEPS) & 1 == 1
            lanes = lanes_where(is_left)
            if first + lane < len(chunk_items):
                place = left + rank_among(lanes) if is_left else right + lane - rank_among(lanes)
                moved[place] = chunk_items[first + lane]
            left, right = left + count_lanes(lanes), right + WARP - count_lanes(lanes)
