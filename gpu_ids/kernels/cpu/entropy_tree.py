"""Grow a tree by entropy on exact values, with a branch for each value of a nominal column.

The rules for choosing a split are those of WEKA's J48 (C4.5) or of its RandomTree.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from gpu_ids.kernels.cpu.arithmetic import below, mix
from gpu_ids.kernels.cpu.branches import Branches, branch, empty_branches
from gpu_ids.kernels.cpu.jit import inline, kernel

SMALL = 1e-6
"""A gain must beat another by this many bits to count as larger."""
APART = 1e-5
"""C4.5 cuts only between values that differ by more than this."""


class Rows(NamedTuple):
    columns: np.ndarray
    """(d, all rows) float32; a nominal column holds codes from 0."""
    y: np.ndarray
    levels: np.ndarray
    """(d,) a nominal column's number of codes, else 0."""
    order: np.ndarray
    """(d, n) the training rows, sorted by each column."""


class _GrowingWorkspace(NamedTuple):
    order: np.ndarray  # as in Rows, but with each node's rows together
    n_log_n: np.ndarray
    spare: np.ndarray
    side: np.ndarray  # the child that each row takes
    left: np.ndarray
    offsets: np.ndarray
    offers: np.ndarray  # for each column: gain, the entropy of the branches' sizes, threshold
    shuffled: np.ndarray


def grow(rows: Rows, classes: int, tries: int = 0, key: int = 0) -> Branches:
    """An unpruned tree that holds counts. With ``tries``, a node draws that many columns."""
    d, n = rows.order.shape
    whole, widest = np.arange(n + 1.0), max(2, int(rows.levels.max()))
    work = _GrowingWorkspace(
        rows.order.copy(),
        xlogy(whole, whole) / np.log(2),
        np.empty(n, np.uint32),
        np.empty(len(rows.y), np.uint32),
        np.empty(classes, np.int64),
        np.empty(widest + 1, np.int64),
        np.empty((d, 3)),
        np.arange(d),
    )
    tree, ranges = empty_branches(256 + widest, classes), np.zeros((256 + widest, 2), np.int64)
    ranges[0, 1], done, nodes = n, 0, 1
    while True:
        done, nodes = _grow(rows, tries, np.uint64(key), tree, ranges, done, nodes, work)
        if done == nodes:
            return Branches(*(part[:nodes].copy() for part in tree))
        more = empty_branches(len(ranges), classes)
        tree = Branches(*map(np.concatenate, zip(tree, more, strict=True)))
        ranges = np.concatenate([ranges, ranges])


@inline
def _offer_numeric(
    rows: Rows,
    j: int,
    sorted_rows: np.ndarray,
    totals: np.ndarray,
    c45: bool,
    work: _GrowingWorkspace,
) -> None:
    """The cut with the least entropy. C4.5 pays for the choice, in bits, out of its gain."""
    values, table, left, n = rows.columns[j], work.n_log_n, work.left, len(sorted_rows)
    least = min(25.0, max(2.0, 0.1 * n / len(totals))) if c45 else 1.0
    whole = table[n]
    for c in range(len(totals)):
        left[c] = 0
        whole -= table[int(totals[c])]
    best, cut, cuts, second, gap = 0.0, 0, 0, 0, APART * c45
    for i in range(1, n):
        if len(totals) == 2:  # a count in a register need not wait for the one before
            second += rows.y[sorted_rows[i - 1]]
        else:
            left[rows.y[sorted_rows[i - 1]]] += 1
        apart = np.float64(values[sorted_rows[i - 1]]) + gap < values[sorted_rows[i]]
        if apart and min(i, n - i) >= least - SMALL:
            cuts += 1
            if len(totals) == 2:
                left[0], left[1] = i - second, second
            rest = table[i] + table[n - i]
            for c in range(len(totals)):
                rest -= table[left[c]] + table[int(totals[c]) - left[c]]
            if (whole - rest) / n > best + SMALL:
                best, cut = (whole - rest) / n, i
    gain = best - np.log2(max(cuts, 1)) / n * c45
    if gain > SMALL:
        middle = (
            np.float64(values[sorted_rows[cut - 1]]) / 2 + np.float64(values[sorted_rows[cut]]) / 2
        )
        work.offers[j, 0] = gain
        work.offers[j, 1] = (table[n] - table[cut] - table[n - cut]) / n
        work.offers[j, 2] = middle if c45 else np.nextafter(middle, -np.inf)


@inline
def _offer_nominal(
    rows: Rows,
    j: int,
    sorted_rows: np.ndarray,
    totals: np.ndarray,
    c45: bool,
    work: _GrowingWorkspace,
) -> None:
    values, table, left, n = rows.columns[j], work.n_log_n, work.left, len(sorted_rows)
    gain = sizes = table[n]
    for c in range(len(totals)):
        left[c] = 0
        gain -= table[int(totals[c])]
    start = large = 0
    for i in range(n):
        left[rows.y[sorted_rows[i]]] += 1
        if i == n - 1 or values[sorted_rows[i]] != values[sorted_rows[i + 1]]:
            gain -= table[i + 1 - start]
            sizes -= table[i + 1 - start]
            large += i + 1 - start >= 1 + c45
            start = i + 1
            for c in range(len(totals)):
                gain += table[left[c]]
                left[c] = 0
    if large >= 2:
        work.offers[j, 0], work.offers[j, 1], work.offers[j, 2] = (
            max(gain / n, 0),
            sizes / n,
            np.nan,
        )


@inline
def _is_constant(rows: Rows, j: int, start: int, stop: int, work: _GrowingWorkspace) -> bool:
    return rows.columns[j, work.order[j, start]] == rows.columns[j, work.order[j, stop - 1]]


@kernel
def _offer(
    rows: Rows,
    j: int,
    start: int,
    stop: int,
    totals: np.ndarray,
    c45: bool,
    work: _GrowingWorkspace,
) -> float:
    """Put column j's split in ``offers``, and return its gain: -1 if it has none."""
    work.offers[j, 0] = -1
    if _is_constant(rows, j, start, stop, work):
        return -1.0
    if rows.levels[j]:
        _offer_nominal(rows, j, work.order[j, start:stop], totals, c45, work)
    else:
        _offer_numeric(rows, j, work.order[j, start:stop], totals, c45, work)
    return work.offers[j, 0]


@inline
def _by_gain_ratio(
    rows: Rows, start: int, stop: int, totals: np.ndarray, work: _GrowingWorkspace
) -> int:
    """Of the columns whose gain is at least average, that with the highest gain ratio."""
    total, valid = 0.0, 0
    for j in range(len(rows.levels)):
        gain = _offer(rows, j, start, stop, totals, np.bool_(True), work)
        total, valid = total + max(gain, 0), valid + (gain >= 0)
    best, column = 0.0, -1
    for j in range(len(rows.levels)):
        gain, sizes = work.offers[j, 0], work.offers[j, 1]
        if gain >= 0 and gain >= total / valid - 1e-3 and gain / sizes > best + SMALL:
            best, column = gain / sizes, j
    return column


@inline
def _by_drawing(
    rows: Rows,
    start: int,
    stop: int,
    totals: np.ndarray,
    tries: int,
    key: np.uint64,
    work: _GrowingWorkspace,
) -> int:
    """The highest gain among ``tries`` random columns; more are drawn until one gains."""
    shuffled, best, column = work.shuffled, SMALL, -1
    for draw in range(len(shuffled)):
        if draw >= tries and column >= 0:
            break
        pick = draw + below(mix(key, draw), len(shuffled) - draw)
        j = shuffled[pick]
        shuffled[pick], shuffled[draw] = shuffled[draw], j
        gain = _offer(rows, j, start, stop, totals, np.bool_(False), work)
        if gain > best or (gain == best and j < column):
            best, column = gain, j
    return column


@inline
def _lowered(rows: Rows, j: int, middle: float) -> float:
    """The largest training value that is not above ``middle``."""
    low, high = 0, rows.order.shape[1]
    while high - low > 1:
        half = (low + high) // 2
        if rows.columns[j, rows.order[j, half]] <= middle:
            low = half
        else:
            high = half
    return rows.columns[j, rows.order[j, low]]


@inline
def _halve(sorted_rows: np.ndarray, side: np.ndarray, spare: np.ndarray) -> None:
    """The rows of side 0 first, each side in its order, with no branch to mispredict."""
    first = second = np.uint64(0)
    for i in range(len(sorted_rows)):
        row = sorted_rows[i]
        sorted_rows[first] = spare[second] = row
        goes_second = np.uint64(side[row])
        first, second = first + (goes_second ^ np.uint64(1)), second + goes_second
    for i in range(second):
        sorted_rows[first + i] = spare[i]


@inline
def _share_out(
    rows: Rows, tree: Branches, node: int, ranges: np.ndarray, work: _GrowingWorkspace
) -> None:
    """Give a node's rows to its children, still sorted by every column.

    A column that is constant here is never read again below, except to see that it is; so it is
    left as it lies. The first column also serves as the list of each node's rows.
    """
    start, stop, offsets = ranges[node, 0], ranges[node, 1], work.offsets
    first, children = tree.first[node], tree.children[node]
    for child in range(children):
        offsets[child] = 0
    for row in work.order[0, start:stop]:
        work.side[row] = branch(tree, node, rows.columns[tree.column[node], row])
        offsets[work.side[row]] += 1
    at = start
    for child in range(children):
        ranges[first + child, 0], ranges[first + child, 1] = at, at + offsets[child]
        at += offsets[child]
    for j in range(len(work.order)):
        sorted_rows = work.order[j]
        if j and _is_constant(rows, j, start, stop, work):
            continue
        if children == 2:
            _halve(sorted_rows[start:stop], work.side, work.spare)
            continue
        for child in range(children):
            offsets[child] = ranges[first + child, 0]
        for i in range(start, stop):
            side = work.side[sorted_rows[i]]
            work.spare[offsets[side]] = sorted_rows[i]
            offsets[side] += 1
        for i in range(start, stop):
            sorted_rows[i] = work.spare[i]


@kernel
def _grow(
    rows: Rows,
    tries: int,
    key: np.uint64,
    tree: Branches,
    ranges: np.ndarray,
    node: int,
    nodes: int,
    work: _GrowingWorkspace,
) -> tuple[int, int]:
    """Settle the nodes in order, while there is room. Returns how many are settled, and exist."""
    while node < nodes and nodes + len(work.offsets) <= len(ranges):
        start, stop, totals, column = ranges[node, 0], ranges[node, 1], tree.shares[node], -1
        most = 0.0
        for row in work.order[0, start:stop]:
            totals[rows.y[row]] += 1
            most = max(most, totals[rows.y[row]])
        if most < stop - start and tries:
            column = _by_drawing(rows, start, stop, totals, tries, mix(key, node), work)
        elif most < stop - start and stop - start >= 4:
            column = _by_gain_ratio(rows, start, stop, totals, work)
        if column >= 0:
            threshold = work.offers[column, 2]
            if not (tries or rows.levels[column]):
                threshold = _lowered(rows, column, threshold)
            tree.column[node], tree.threshold[node], tree.first[node] = column, threshold, nodes
            tree.children[node] = rows.levels[column] if rows.levels[column] else 2
            _share_out(rows, tree, node, ranges, work)
            nodes += tree.children[node]
        node += 1
    return node, nodes
