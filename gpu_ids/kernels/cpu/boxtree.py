"""A k-d tree with a bounding box at each node, for searches that can skip whole boxes of rows."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.kernels.cpu.simd import LANES, fetch_row, prefetch
from gpu_ids.threads import in_parallel, spans, thread_count

BLOCK = 2 * LANES
"""A leaf's rows are stored in blocks of this many."""
MAX_DEPTH = 128
_SAMPLE = 24  # rows that choose a node's split
_UNCUT = -1


class BoxTree(NamedTuple):
    """The tree's arrays. Nodes below ``leaves`` are leaves; node leaves + j has ``children[j]``."""

    root: int
    children: np.ndarray
    boxes: np.ndarray
    """(nodes, 2, d rounded up to 16) each column's lowest and highest value under each node."""
    order: np.ndarray
    """Row numbers, leaf by leaf."""
    starts: np.ndarray
    """(leaves + 1,) where each leaf begins in ``order``."""
    varying: np.ndarray
    """(leaves, d) column numbers, with those that vary within the leaf first. In flows, few do."""
    widths: np.ndarray
    """(leaves,) the number of columns that vary within each leaf."""
    values: np.ndarray
    """Each leaf's varying columns, as (blocks, width, BLOCK)."""
    offsets: np.ndarray
    """(leaves,) where each leaf begins in ``values``."""


def build(X: np.ndarray, rows: np.ndarray, leaf_rows: int) -> BoxTree:
    """Index the given rows of a C-ordered float32 matrix."""
    order, depth, _ = spatial_order(X, rows, leaf_rows)
    cuts = np.flatnonzero(depth != _UNCUT)
    starts = np.concatenate([[0], cuts, [len(order)]])
    leaves = len(cuts) + 1
    d = X.shape[1]
    boxes = np.zeros((2 * leaves - 1, 2, math.ceil(d / LANES) * LANES), np.float32)
    varying, widths = np.empty((leaves, d), np.uint32), np.empty(leaves, np.int64)
    blocks = np.append(0, np.cumsum((np.diff(starts) + BLOCK - 1) // BLOCK))
    # Room for the widest case. Each part packs its leaves at the start of its share, and the
    # pages that stay untouched cost nothing.
    values = np.empty(blocks[-1] * BLOCK * d, np.float32)
    offsets = blocks[:-1] * BLOCK * d
    tree = BoxTree(
        0, np.empty((leaves, 2), np.int64), boxes, order, starts, varying, widths, values, offsets
    )
    in_parallel(
        lambda part: _fill(X, tree, part.start, part.stop), spans(leaves, 16, 2 * thread_count())
    )
    return tree._replace(
        root=_link(depth[cuts], tree.children, boxes, np.empty(MAX_DEPTH, np.int64))
    )


def cutting_planes(X: np.ndarray, leaf_rows: int) -> tuple[int, np.ndarray, np.ndarray]:
    """Build the tree without boxes. Returns its root, ``children`` and each cut's plane."""
    _, depth, planes = spatial_order(X, np.arange(len(X)), leaf_rows)
    cuts = np.flatnonzero(depth != _UNCUT)
    children = np.zeros((len(cuts) + 1, 2), np.int64)
    no_boxes = np.empty((2 * len(cuts) + 1, 2, 0), np.float32)
    root = _link(depth[cuts], children, no_boxes, np.empty(MAX_DEPTH, np.int64))
    return root, children, np.pad(planes[cuts], ((0, 1), (0, 0)))


def spatial_order(
    X: np.ndarray, rows: np.ndarray, leaf_rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Reorder ``rows`` so that close ones are adjacent, by recursive splitting.

    Returns the order, the tree depth of the cut before each position (or -1), and that cut's plane:
    its column, and the value up to which rows went left. The cuts alone define the tree, so threads
    can split separate ranges without sharing anything.
    """
    order = rows.astype(np.uint32)
    spare = np.empty(len(rows), np.uint32)
    depth = np.full(len(rows), _UNCUT, np.int16)
    planes = np.empty((len(rows), 2), np.float32)

    def split(levels: int, node: np.ndarray) -> np.ndarray:
        stack, left = np.empty((2, MAX_DEPTH + 1, 3), np.int64)
        stack[0] = node
        moments = np.empty((2, X.shape[1]), np.float32)
        last = node[2] + levels
        return left[: _split(X, order, spare, depth, planes, last, leaf_rows, stack, left, moments)]

    nodes = np.array([[0, len(rows), 0]])
    # Large inputs are split in stages, each of which makes more ranges for the threads to share.
    stages = (1, 4, MAX_DEPTH) if len(rows) > 4096 else (MAX_DEPTH,)
    for levels in stages:
        largest_first = nodes[np.argsort(nodes[:, 0] - nodes[:, 1])]
        nodes = np.concatenate([nodes[:0], *in_parallel(partial(split, levels), largest_first)])
    return order, depth, planes


@inline
def _widest(X: np.ndarray, rows: np.ndarray, moments: np.ndarray) -> tuple[int, float]:
    """The column with the most variance in a sample of ``rows``, and its mean there."""
    total = moments[0]
    squares = moments[1]
    origin = X[rows[0]]
    for s in range(_SAMPLE):
        fetch_row(X[rows[(2 * s + 1) * len(rows) // (2 * _SAMPLE)]])
    for j in range(len(origin)):
        total[j] = squares[j] = 0
    for s in range(_SAMPLE):
        row = X[rows[(2 * s + 1) * len(rows) // (2 * _SAMPLE)]]
        for j in range(len(origin)):
            gap = row[j] - origin[j]
            total[j] += gap
            squares[j] += gap * gap
    column = 0
    largest = -1.0
    for j in range(len(origin)):
        spread = squares[j] - total[j] * (total[j] * np.float32(1 / _SAMPLE))
        if spread > largest:
            column, largest = j, spread
    return column, origin[column] + total[column] / _SAMPLE


@kernel
def _split(
    X: np.ndarray,
    order: np.ndarray,
    spare: np.ndarray,
    depth: np.ndarray,
    planes: np.ndarray,
    last_level: int,
    leaf_rows: int,
    stack: np.ndarray,
    done: np.ndarray,
    moments: np.ndarray,
) -> int:
    """Split ``stack[0]`` down to ``last_level``. Ranges still too big for a leaf go to ``done``."""
    top, finished = 1, 0
    while top:
        top -= 1
        start, stop, level = stack[top, 0], stack[top, 1], stack[top, 2]
        if stop - start <= leaf_rows:
            continue
        if level == last_level:
            done[finished, 0], done[finished, 1], done[finished, 2] = start, stop, level
            finished += 1
            continue
        rows = order[start:stop]
        rest = spare[start:stop]
        column, mean = _widest(X, rows, moments)
        values = X[:, column]
        low = np.uint64(0)
        high = np.uint64(0)
        for i in range(len(rows)):
            row = rows[i]
            prefetch(X, rows[min(i + 24, len(rows) - 1)] * X.shape[1] + column)
            is_low = np.uint64(values[row] <= mean)
            rows[low] = rest[high] = row
            low += is_low
            high += np.uint64(1) - is_low
        for i in range(high):
            rows[low + np.uint64(i)] = rest[i]
        # Any cut is correct; halving bounds the depth where values cannot separate the rows.
        halve = low == 0 or high == 0 or level >= MAX_DEPTH - 34
        cut = (start + stop) // 2 if halve else start + np.int64(low)
        depth[cut], planes[cut, 0], planes[cut, 1] = level, column, mean
        stack[top, 0], stack[top, 1], stack[top, 2] = cut, stop, level + 1
        stack[top + 1, 0], stack[top + 1, 1], stack[top + 1, 2] = start, cut, level + 1
        top += 2
    return finished


@inline
def _bound(X: np.ndarray, rows: np.ndarray, box: np.ndarray, varying: np.ndarray) -> int:
    """Set a leaf's box and list its columns, the varying ones first. Returns how many vary."""
    d = X.shape[1]
    low = box[0]
    high = box[1]
    for j in range(d):
        low[j] = np.inf
        high[j] = -np.inf
    for i in range(len(rows)):
        fetch_row(X[rows[min(i + 6, len(rows) - 1)]])
        row = X[rows[i]]
        for j in range(d):
            value = row[j]
            least = low[j]
            most = high[j]
            low[j] = value if value < least else least
            high[j] = value if value > most else most
    width = 0
    for j in range(d):
        varying[width] = varying[d - 1 - (j - width)] = j
        width += low[j] < high[j]
    return width


@kernel
def _link(depths: np.ndarray, children: np.ndarray, boxes: np.ndarray, pending: np.ndarray) -> int:
    """Join leaves from left to right, deepest cuts first, and return the root."""
    leaves = len(depths) + 1
    top = 0
    node = 0
    for leaf in range(leaves):
        node = leaf
        while top and (leaf == leaves - 1 or depths[pending[top - 1]] > depths[leaf]):
            top -= 1
            cut = pending[top]
            children[cut, 1] = node
            left = boxes[children[cut, 0]]
            right = boxes[node]
            node = leaves + cut
            for j in range(boxes.shape[2]):
                boxes[node, 0, j] = min(left[0, j], right[0, j])
                boxes[node, 1, j] = max(left[1, j], right[1, j])
        children[leaf, 0], pending[top] = node, leaf
        top += 1
    return node


@kernel
def _fill(X: np.ndarray, tree: BoxTree, first: int, stop: int) -> None:
    """Compute the boxes of leaves ``first:stop``, and pack their varying columns into
    ``values``."""
    at = tree.offsets[first]
    for leaf in range(first, stop):
        rows = tree.order[tree.starts[leaf] : tree.starts[leaf + 1]]
        width = _bound(X, rows, tree.boxes[leaf], tree.varying[leaf])
        tree.widths[leaf] = width
        tree.offsets[leaf] = at
        columns = tree.varying[leaf, :width]
        for start in range(0, len(rows), BLOCK):
            for i in range(BLOCK):  # spare lanes repeat the last row
                row = X[rows[min(start + i, len(rows) - 1)]]
                lane = tree.values[at + i :]
                for j in range(len(columns)):
                    lane[j * BLOCK] = row[columns[j]]
            at += BLOCK * width
