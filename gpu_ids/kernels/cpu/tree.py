"""Grow one decision tree on binned rows, splitting by Gini impurity.

Every random draw is keyed by the node's path from the root. So a tree does not depend on the order
in which its nodes are grown, and the GPU can grow the same tree level by level.
"""

from typing import NamedTuple

import numpy as np

from gpu_ids.kernels.arithmetic import CLASS_BITS, MAX_CLASSES, MAX_ROWS, ROW_BITS, WEIGHT_SHIFT
from gpu_ids.kernels.cpu.arithmetic import impurity, leaf_share, midpoint, mix, random_below
from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.kernels.cpu.simd import lowest_bit, nonzero_bits
from gpu_ids.kernels.edges import BINS, Bins

_GROUP = 4  # columns counted in one pass over a node's rows
_STACK = ROW_BITS + 2  # the smaller child is grown first, so few nodes ever wait


class Tree(NamedTuple):
    """A binary tree in the compact form used for scoring. Pure leaves store only their class."""

    column: np.ndarray
    """(nodes,) the column that a node tests, or -1 at a leaf."""
    threshold: np.ndarray
    """(nodes,) values up to this go left."""
    target: np.ndarray
    """(nodes,) the left child, whose sibling follows it. At a leaf: its class if it is pure,
    else the number of classes plus its row in ``shares``."""
    shares: np.ndarray
    """(mixed leaves, classes) the class probabilities of the leaves that are not pure."""
    gains: np.ndarray
    """(d,) the Gini impurity that each column removed, in rows."""


class Workspace(NamedTuple):
    """Scratch arrays for one thread, reused from tree to tree."""

    tree: Tree
    weights: np.ndarray
    items: np.ndarray
    spare: np.ndarray
    ranges: np.ndarray  # for each node on the stack: start, stop, depth, node
    keys: np.ndarray
    totals: np.ndarray  # each stacked node's weight per class
    constant: np.ndarray  # the columns known to be constant in each stacked node
    histogram: np.ndarray  # by class, column of the group and bin; all zero between nodes
    shuffled: np.ndarray
    drawn: np.ndarray
    present: np.ndarray
    left: np.ndarray
    best_left: np.ndarray
    prior: float  # the pseudo-count of benign rows that is added to each leaf


def workspace(d: int, rows: int, classes: int, prior: float = 0.0) -> Workspace:
    tree = Tree(
        np.empty(2 * rows, np.int32),
        np.empty(2 * rows, np.float32),
        np.empty(2 * rows, np.int32),
        np.empty((rows, classes), np.float32),
        np.empty(d),
    )
    return Workspace(
        tree=tree,
        weights=np.empty(rows, np.int32),
        items=np.empty(rows + 1, np.int64),
        spare=np.empty(rows + 1, np.int64),
        ranges=np.empty((_STACK, 4), np.int64),
        keys=np.empty(_STACK, np.uint64),
        totals=np.empty((_STACK, classes), np.int64),
        constant=np.empty((_STACK, d), np.bool_),
        histogram=np.zeros(classes * _GROUP * BINS, np.int32),
        shuffled=np.arange(d),
        drawn=np.empty(d, np.int64),
        present=np.empty(classes, np.uint32),
        left=np.empty(classes, np.int64),
        best_left=np.empty(classes, np.int64),
        prior=prior,
    )


def grow(
    bins: Bins,
    labels: np.ndarray,
    group: np.ndarray,
    key: np.uint64,
    tries: int,
    depth: int,
    work: Workspace,
) -> Tree:
    """Grow a tree on a bootstrap sample of the training rows.

    ``group`` maps those to binned rows.
    """
    work.weights[:] = 0
    draw_bootstrap(group, key, work.weights)
    return grow_weighted(bins, labels, key, tries, depth, work)


def grow_weighted(
    bins: Bins, labels: np.ndarray, key: np.uint64, tries: int, depth: int, work: Workspace
) -> Tree:
    """Grow a tree on the binned rows, weighted by ``work.weights``, and return a copy of it."""
    nodes, mixed = grow_in_place(bins, labels, work.weights, key, tries, depth, work)
    lengths = (nodes, nodes, nodes, mixed, None)
    return Tree(*(part[:length].copy() for part, length in zip(work.tree, lengths, strict=True)))


def leaf_order(
    bins: Bins, labels: np.ndarray, tries: int, depth: int, work: Workspace
) -> np.ndarray:
    """Grow a tree on all rows, and return the row numbers in the order of its leaves."""
    work.weights[:] = 1
    grow_in_place(bins, labels, work.weights, np.uint64(0), tries, depth, work)
    return work.items[: len(labels)] & (MAX_ROWS - 1)


@kernel
def draw_bootstrap(group: np.ndarray, key: np.uint64, weights: np.ndarray) -> None:
    """Draw ``len(group)`` rows from ``group`` with replacement, and count each row's draws."""
    stream = mix(key, -1)
    n = len(group)
    for draw in range(n):
        weights[np.uint32(group[np.uint64(random_below(mix(stream, draw), n))])] += 1


@kernel
def grow_in_place(
    bins: Bins,
    labels: np.ndarray,
    weights: np.ndarray,
    key: np.uint64,
    tries: int,
    depth: int,
    work: Workspace,
) -> tuple[int, int]:
    """Grow ``work.tree`` on the weighted rows. Returns how many nodes and mixed leaves it has."""
    for c in range(work.totals.shape[1]):
        work.totals[0, c] = 0
    for j in range(len(bins.used)):
        work.tree.gains[j] = 0
        work.constant[0, j] = bins.used[j] == 1
    count = 0
    for row in range(len(labels)):
        weight = np.int64(weights[row])
        label = labels[row]
        work.items[count] = (weight << CLASS_BITS | label) << ROW_BITS | row
        work.totals[0, label] += weight
        count += weight > 0
    return _grow(bins, count, key, tries, depth, work)


@inline
def _count(codes: np.ndarray, columns: np.ndarray, items: np.ndarray, flat: np.ndarray) -> None:
    """Add up weights by class and bin for one to four columns, in one pass."""
    last = len(columns) - 1
    a, b = codes[columns[0]], codes[columns[min(1, last)]]
    c, d = codes[columns[min(2, last)]], codes[columns[last]]
    for i in range(len(items)):
        item = items[i]
        row, weight = item & (MAX_ROWS - 1), item >> WEIGHT_SHIFT
        at = (item >> ROW_BITS & (MAX_CLASSES - 1)) * (_GROUP * BINS)
        flat[at + a[row]] += weight
        if last >= 1:
            flat[at + BINS + b[row]] += weight
        if last >= 2:
            flat[at + 2 * BINS + c[row]] += weight
        if last >= 3:
            flat[at + 3 * BINS + d[row]] += weight


@inline
def _scan(
    slot: int, used: int, classes: np.ndarray, totals: np.ndarray, best: float, work: Workspace
) -> tuple[float, int, int]:
    """Try each cut of one counted column, and clear its counts.

    Returns the least impurity so far (-1 if the column is constant) and, if a cut beat ``best``,
    the bins on either side of it.
    """
    histogram, left = work.histogram, work.left
    n_left = n_right = left_squares = right_squares = 0
    for c in classes:
        left[c] = 0
        n_right += totals[c]
        right_squares += totals[c] * totals[c]
    previous = before = after = -1
    varies = False
    for base in range(0, used, 64):
        filled = 0
        for c in classes:
            filled |= nonzero_bits(histogram, (c * _GROUP + slot) * BINS + base)
        while filled:
            code = base + lowest_bit(filled)
            filled &= filled - 1
            if n_left:
                varies = True
                score = impurity(n_left, left_squares) + impurity(n_right, right_squares)
                if score < best:
                    best, before, after = score, previous, code
                    for c in classes:
                        work.best_left[c] = left[c]
            for c in classes:
                at = np.uint64((c * _GROUP + slot) * BINS + code)
                moved = np.int64(histogram[at])
                histogram[at] = 0
                left_squares += moved * (2 * left[c] + moved)
                right_squares -= moved * (2 * (totals[c] - left[c]) - moved)
                left[c] += moved
                n_left += moved
                n_right -= moved
            previous = code
    return best if varies else np.float32(-1), before, after


@inline
def _best_split(
    bins: Bins, items: np.ndarray, classes: np.ndarray, top: int, tries: int, work: Workspace
) -> tuple[float, int, int, int]:
    """The best cut among ``tries`` random columns; more are drawn while all are constant."""
    shuffled = work.shuffled
    constant = work.constant[top]
    d = len(work.shuffled)
    best = np.float32(np.inf)
    column = -1
    before = -1
    after = -1
    for j in range(d):
        shuffled[j] = j
    draws = 0
    while draws < d and column < 0:
        count = 0
        while draws < d and (draws < tries or count == 0):
            pick = draws + random_below(mix(work.keys[top], draws + 2), d - draws)
            work.drawn[count] = shuffled[pick]
            count += not constant[shuffled[pick]]
            shuffled[pick] = shuffled[draws]
            draws += 1
        for first in range(0, count, _GROUP):
            columns = work.drawn[first : min(first + _GROUP, count)]
            _count(bins.codes, columns, items, work.histogram)
            for slot in range(len(columns)):
                j = columns[slot]
                score, low, high = _scan(slot, bins.used[j], classes, work.totals[top], best, work)
                constant[j] = score < 0
                if low >= 0:
                    best = score
                    column = j
                    before = low
                    after = high
    return best, column, before, after


@inline
def _partition(codes: np.ndarray, last_left: int, items: np.ndarray, spare: np.ndarray) -> int:
    """Move the left child's items to the front. Both children keep their order, for the cache."""
    left = np.uint64(0)
    for i in range(len(items)):
        item = items[i]
        items[left] = spare[np.uint64(i) - left] = item
        left += np.uint64(codes[item & (MAX_ROWS - 1)] <= last_left)
    right = items[left:]
    for i in range(len(right)):
        right[i] = spare[i]
    return int(left)


@kernel
def _grow(
    bins: Bins, count: int, key: np.uint64, tries: int, max_depth: int, work: Workspace
) -> tuple[int, int]:
    """Grow the tree depth first from ``count`` items.

    Returns its numbers of nodes and mixed leaves.
    """
    tree, ranges, totals = work.tree, work.ranges, work.totals
    n_classes = totals.shape[1]
    ranges[0, 0] = 0
    ranges[0, 1] = count
    ranges[0, 2] = 0
    ranges[0, 3] = 0
    work.keys[0] = key
    top, nodes, mixed = 0, 1, 0
    while top >= 0:
        start = ranges[top, 0]
        stop = ranges[top, 1]
        depth = ranges[top, 2]
        node = ranges[top, 3]
        n_present = weight = squares = 0
        for c in range(n_classes):
            work.present[n_present] = c
            n_present += totals[top, c] > 0
            weight += totals[top, c]
            squares += totals[top, c] * totals[top, c]
        items = work.items[start:stop]
        classes = work.present[:n_present]
        column = -1
        if n_present > 1 and depth < max_depth:
            score, column, before, after = _best_split(bins, items, classes, top, tries, work)
        tree.column[node] = column
        if column < 0:
            tree.threshold[node] = 0
            tree.target[node] = classes[0]
            if n_present > 1 or (work.prior > 0 and classes[0] > 0):
                for c in range(n_classes):
                    tree.shares[mixed, c] = leaf_share(c, totals[top, c], weight, work.prior)
                tree.target[node] = n_classes + mixed
                mixed += 1
            top -= 1
            continue

        tree.threshold[node] = midpoint(bins.high[column, before], bins.low[column, after])
        tree.target[node] = nodes
        tree.gains[column] += max(0.0, impurity(weight, squares) - score)
        cut = start + _partition(bins.codes[column], before, items, work.spare)
        left, right = (top + 1, top) if cut - start < stop - cut else (top, top + 1)
        ranges[left, 0], ranges[left, 1], ranges[left, 3] = start, cut, nodes
        ranges[right, 0], ranges[right, 1], ranges[right, 3] = cut, stop, nodes + 1
        ranges[left, 2] = ranges[right, 2] = depth + 1
        work.keys[left], work.keys[right] = mix(work.keys[top], 0), mix(work.keys[top], 1)
        for c in range(n_classes):
            moved = work.best_left[c] if totals[top, c] else 0
            totals[left, c], totals[right, c] = moved, totals[top, c] - moved
        inherited, known = work.constant[top + 1], work.constant[top]
        for j in range(len(known)):
            inherited[j] = known[j]
        nodes += 2
        top += 1
    return nodes, mixed
