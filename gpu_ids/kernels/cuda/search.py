"""Nominate each query's neighbours, in float32 alone. No distance matrix is ever stored.

A query's *reach* is the squared distance of its k-th nearest row so far, with room for rounding.
Rows beyond it cannot be neighbours, and neither can those in a box beyond it. Reaches and
distances are kept as the bits of a float32, which sort as the numbers do.
"""

import numpy as np
from numba import cuda, float32, int32, int64, uint32

from gpu_ids.device import Array
from gpu_ids.kernels.cuda.distances import COLUMNS, add_squared_gaps
from gpu_ids.kernels.cuda.jit import inline, kernel
from gpu_ids.kernels.cuda.sizes import SIZES, WARP
from gpu_ids.kernels.cuda.tiles import COPIES, ROUNDS, TILE
from gpu_ids.kernels.cuda.warp import NONE, lanes_where, own_lane, sync_warp, warp_min

QUERIES = SIZES["queries"]
"""A *packet*: close queries that one warp searches for together."""
PADDED = TILE + 1  # so that lanes which read different queries' distances use different banks


@inline
def bits_of(distance: float) -> int:
    return int64(float32(distance).view(np.int32))


@inline
def _stage(packet: Array, start: int, staged: Array) -> None:
    sync_warp()
    for at in range(own_lane(), min(COLUMNS, len(packet) - start) * QUERIES, WARP):
        staged[at // QUERIES, at % QUERIES] = packet[start + at // QUERIES, at % QUERIES]
    sync_warp()


@inline
def _measure_boxes(boxes: Array, first: int, packet: Array, staged: Array, sums: Array) -> None:
    """A lane to a box: each query's squared distance to the nearest point in it."""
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
def _nearest_box(distances: Array, reach: Array, is_open: bool, steps_from_home: int) -> int:
    """The lane with the nearest open box that some query can reach, or -1."""
    best = NONE
    for q in range(QUERIES):
        if is_open and bits_of(distances[q]) <= reach[q]:
            best = min(best, bits_of(distances[q]) << 32 | steps_from_home << 5 | own_lane())
    best = warp_min(best)
    return -1 if best == NONE else best & 31


@inline
def _measure_tile(rows: Array, tile: int, packet: Array, staged: Array, sums: Array) -> None:
    for r in range(ROUNDS):
        for q in range(QUERIES):
            sums[r, q] = 0
    for start in range(0, len(packet), COLUMNS):
        if len(packet) > COLUMNS:
            _stage(packet, start, staged)
        width = min(COLUMNS, len(packet) - start)
        add_squared_gaps(rows, start, width, tile * TILE + own_lane(), WARP, staged, sums)


@inline
def _nominate(entry: int, nominees: Array, copies: Array, k: int, d: int, reach: int) -> int:
    """Enter a distance and its row in an ascending list. Returns the new reach."""
    place = len(nominees) - 1
    if entry > nominees[place]:
        return reach
    while place > 0 and entry < nominees[place - 1]:
        nominees[place] = nominees[place - 1]
        place -= 1
    nominees[place] = entry
    rows = 0
    for place in range(k):
        if nominees[place] == NONE:
            break
        rows += copies[nominees[place] & 0xFFFFFFFF, COPIES]
        if rows >= k:
            kth = int32(nominees[place] >> 32).view(np.float32)
            rounding = float32(1) + float32(d + 16) * float32(2.0**-23)
            return min(reach, bits_of(cuda.fma(kth, rounding, float32(1e-36))))
    return reach


@inline
def _share(of_segment: Array, of_all_segments: Array) -> None:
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
    reaches: Array,
    nominees: Array,
) -> None:
    """Fill the (segments, queries, places) ``nominees``, and lower the ``reaches``.

    The grid is packets × segments, of one warp each. A segment has every so-many-th group. It
    visits groups and their tiles nearest first, from the packet's place among the rows, its home.
    """
    staged = cuda.shared.array((COLUMNS, QUERIES), float32)
    found = cuda.shared.array((QUERIES, PADDED), int32)
    reach = cuda.shared.array(QUERIES, int32)
    to_groups = cuda.local.array(QUERIES, float32)
    to_tiles = cuda.local.array(QUERIES, float32)
    sums = cuda.local.array((ROUNDS, QUERIES), float32)
    lane, first_query = own_lane(), cuda.blockIdx.x * QUERIES
    segment, tiles, groups = int64(cuda.blockIdx.y), tile_boxes.shape[2], group_boxes.shape[2]
    packet, shared_reach = queries[:, first_query : first_query + QUERIES], reaches[first_query:]
    home, batches = homes[first_query] // TILE, (groups + WARP - 1) // WARP
    for q in range(lane, QUERIES, WARP):
        reach[q] = bits_of(np.inf)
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
            _share(reach, shared_reach)
            steps = abs(first_group + lane - home // WARP)
            group = _nearest_box(to_groups, reach, group_is_open, steps)
            if group < 0:
                break
            group_is_open &= lane != group
            first_tile = (first_group + group) * WARP
            tile_is_open = first_tile + lane < tiles
            _measure_boxes(tile_boxes, first_tile, packet, staged, to_tiles)
            while True:
                tile = _nearest_box(to_tiles, reach, tile_is_open, abs(first_tile + lane - home))
                if tile < 0:
                    break
                tile_is_open &= lane != tile
                _measure_tile(rows, first_tile + tile, packet, staged, sums)
                is_near = False
                for q in range(QUERIES):
                    for r in range(ROUNDS):
                        is_near |= int32(bits_of(sums[r, q])) <= reach[q]
                if not lanes_where(is_near):
                    continue
                # Turn the tile on its side: from here a lane has one query, and all the rows.
                for q in range(QUERIES):
                    for r in range(ROUNDS):
                        found[q, r * WARP + lane] = bits_of(sums[r, q])
                sync_warp()
                first_row = (first_tile + tile) * TILE
                for q in range(lane, QUERIES, WARP):
                    query_nominees, query_reach = (
                        nominees[segment, first_query + q],
                        int64(reach[q]),
                    )
                    for i in range(min(TILE, len(copies) - first_row)):
                        if found[q, i] <= query_reach:
                            entry = int64(found[q, i]) << 32 | first_row + i
                            query_reach = _nominate(
                                entry, query_nominees, copies, k, len(rows), query_reach
                            )
                    reach[q] = query_reach
                sync_warp()
