"""Shortlist each query's neighbours in float32, without ever storing a distance matrix.

A query's *cutoff* is the squared distance to its k-th nearest row so far, plus an allowance for
rounding. No row beyond it can be a neighbour, so a box beyond it is skipped. Cutoffs and distances
are kept as the bits of a float32, which sort in the same order as the numbers.
"""

import numpy as np
from numba import cuda, float32, int32, int64, uint32

from gpu_ids.device import Array
from gpu_ids.kernels.cuda.distances import COLUMNS, add_squared_diffs
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.sizes import SIZES, WARP
from gpu_ids.kernels.cuda.tiles import COPIES, ROUNDS, TILE
from gpu_ids.kernels.cuda.warp import NONE, lanes_where, own_lane, sync_warp, warp_min

QUERIES = SIZES["queries"]
"""The size of a *packet*: close queries that one warp searches for together."""
PADDED = TILE + 1  # so that lanes which read different queries' distances use different banks


@inline
def bits_of(distance: float) -> int:
    return int64(float32(distance).view(np.int32))


@inline
def _stage(packet: Array, start: int, staged: Array) -> None:
    """Copy the packet's columns from ``start`` on into shared memory."""
    sync_warp()
    for at in range(own_lane(), min(COLUMNS, len(packet) - start) * QUERIES, WARP):
        staged[at // QUERIES, at % QUERIES] = packet[start + at // QUERIES, at % QUERIES]
    sync_warp()


@inline
def _measure_boxes(boxes: Array, first: int, packet: Array, staged: Array, sums: Array) -> None:
    """Measure each query's squared distance to a box, with one lane for each box."""
    box = uint32(min(first + own_lane(), boxes.shape[2] - 1))
    for q in range(QUERIES):
        sums[q] = 0
    for start in range(0, len(packet), COLUMNS):
        if len(packet) > COLUMNS:
            _stage(packet, start, staged)
        for j in range(int32(min(COLUMNS, len(packet) - start))):
            low, high = boxes[0, uint32(start + j), box], boxes[1, uint32(start + j), box]
            for q in range(QUERIES):
                value = staged[uint32(j), q]
                gap = value - min(max(value, low), high)
                sums[q] = cuda.fma(gap, gap, sums[q])


@inline
def _nearest_box(distances: Array, cutoff: Array, is_open: bool, steps_from_home: int) -> int:
    """The lane with the nearest unvisited box that is within some query's cutoff, or -1."""
    best = NONE
    for q in range(QUERIES):
        if is_open and bits_of(distances[q]) <= cutoff[q]:
            best = min(best, bits_of(distances[q]) << 32 | steps_from_home << 5 | own_lane())
    best = warp_min(best)
    return -1 if best == NONE else best & 31


@inline
def _measure_tile(rows: Array, tile: int, packet: Array, staged: Array, sums: Array) -> None:
    """Measure the squared distance from each query of the packet to each row of one tile."""
    for r in range(ROUNDS):
        for q in range(QUERIES):
            sums[r, q] = 0
    for start in range(0, len(packet), COLUMNS):
        if len(packet) > COLUMNS:
            _stage(packet, start, staged)
        width = min(COLUMNS, len(packet) - start)
        add_squared_diffs(rows, start, width, tile * TILE + own_lane(), WARP, staged, sums)


@inline
def _add_to_shortlist(
    entry: int, shortlists: Array, copies: Array, k: int, d: int, cutoff: int
) -> int:
    """Insert a packed distance and row into a sorted shortlist, and return the new cutoff."""
    place = len(shortlists) - 1
    if entry > shortlists[place]:
        return cutoff
    while place > 0 and entry < shortlists[place - 1]:
        shortlists[place] = shortlists[place - 1]
        place -= 1
    shortlists[place] = entry
    rows = 0
    for place in range(k):
        if shortlists[place] == NONE:
            break
        rows += copies[shortlists[place] & 0xFFFFFFFF, COPIES]
        if rows >= k:
            kth = int32(shortlists[place] >> 32).view(np.float32)
            rounding = float32(1) + float32(d + 16) * float32(2.0**-23)
            return min(cutoff, bits_of(cuda.fma(kth, rounding, float32(1e-36))))
    return cutoff


@inline
def _exchange_cutoffs(of_segment: Array, of_all_segments: Array) -> None:
    """Lower this segment's cutoffs and the global ones to the smaller of the two."""
    sync_warp()
    for q in range(own_lane(), QUERIES, WARP):
        of_segment[q] = min(of_segment[q], cuda.atomic.min(of_all_segments, q, of_segment[q]))
    sync_warp()


@kernel
def search(
    rows: Array,
    tile_boxes: Array,
    group_boxes: Array,
    copies: Array,
    queries: Array,
    homes: Array,
    k: int,
    cutoffs: Array,
    shortlists: Array,
) -> None:
    """Fill the (segments, queries, places) ``shortlists``, and lower the ``cutoffs``.

    The grid is packets × segments, with one warp for each pair. Groups of tiles are dealt to the
    segments in turn. A warp visits its groups and their tiles nearest first, starting from the
    packet's *home*: the place where its queries would lie among the training rows.
    """
    staged = cuda.shared.array((COLUMNS, QUERIES), float32)
    found = cuda.shared.array((QUERIES, PADDED), int32)
    cutoff = cuda.shared.array(QUERIES, int32)
    to_groups = cuda.local.array(QUERIES, float32)
    to_tiles = cuda.local.array(QUERIES, float32)
    sums = cuda.local.array((ROUNDS, QUERIES), float32)
    lane = own_lane()
    first_query = cuda.blockIdx.x * QUERIES
    segment = int64(cuda.blockIdx.y)
    tiles = tile_boxes.shape[2]
    groups = group_boxes.shape[2]
    packet = queries[:, first_query : first_query + QUERIES]
    shared_cutoff = cutoffs[first_query:]
    home, batches = homes[first_query] // TILE, (groups + WARP - 1) // WARP
    for q in range(lane, QUERIES, WARP):
        cutoff[q] = bits_of(np.inf)
    _stage(packet, 0, staged)

    for batch in range(batches):
        first_group = (home // (WARP * WARP) + batch) % batches * WARP
        group_is_open = (
            first_group + lane < groups and (first_group + lane) % cuda.gridDim.y == segment
        )
        if not lanes_where(group_is_open):
            continue
        _measure_boxes(group_boxes, first_group, packet, staged, to_groups)
        while True:
            _exchange_cutoffs(cutoff, shared_cutoff)
            steps = abs(first_group + lane - home // WARP)
            group = _nearest_box(to_groups, cutoff, group_is_open, steps)
            if group < 0:
                break
            group_is_open &= lane != group
            first_tile = (first_group + group) * WARP
            tile_is_open = first_tile + lane < tiles
            _measure_boxes(tile_boxes, first_tile, packet, staged, to_tiles)
            while True:
                tile = _nearest_box(to_tiles, cutoff, tile_is_open, abs(first_tile + lane - home))
                if tile < 0:
                    break
                tile_is_open &= lane != tile
                _measure_tile(rows, first_tile + tile, packet, staged, sums)
                is_near = False
                for q in range(QUERIES):
                    for r in range(ROUNDS):
                        is_near |= int32(bits_of(sums[r, q])) <= cutoff[q]
                if not lanes_where(is_near):
                    continue
                # Transpose the tile: from here a lane has one query, and all the rows.
                for q in range(QUERIES):
                    for r in range(ROUNDS):
                        found[q, r * WARP + lane] = bits_of(sums[r, q])
                sync_warp()
                first_row = (first_tile + tile) * TILE
                for q in range(lane, QUERIES, WARP):
                    shortlist = shortlists[segment, first_query + q]
                    query_cutoff = int64(cutoff[q])
                    for i in range(min(TILE, len(copies) - first_row)):
                        if found[q, i] <= query_cutoff:
                            entry = int64(found[q, i]) << 32 | first_row + i
                            query_cutoff = _add_to_shortlist(
                                entry, shortlist, copies, k, len(rows), query_cutoff
                            )
                    cutoff[q] = query_cutoff
                sync_warp()
