"""Grow a tree by entropy on exact values, with a branch for each value of a nominal column.

The rules for choosing a split are those of WEKA's J48 (C4.5) or of its RandomTree.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from gpu_ids.kernels.cpu.arithmetic import mix, random_below
from gpu_ids.kernels.cpu.branches import Branches, branch, empty_branches
from gpu_ids.kernels.cpu.jit import inline, kernel

SMALL = 1e-6
"""A gain must beat another by this many bits to count as larger."""
APART = 1e-5
"""C4.5 cuts only between values that differ by more than this."""


class Rows(NamedTuple):
    """Training rows, with their order by each column."""

    columns: np.ndarray
    """(d, all rows) float32; a nominal column holds codes from 0."""
    y: np.ndarray
    levels: np.ndarray
    """(d,) a nominal column's number of codes, else 0."""
    order: np.ndarray
    """(d, n) the training rows, sorted by each column."""


class _GrowingWorkspace(NamedTuple):
    """Scratch arrays for growing one tree, since kernels cannot allocate."""

    order: np.ndarray  # as in Rows, but with each node's rows together
    n_log_n: np.ndarray
    spare: np.ndarray
    child_of: np.ndarray  # the child that each row takes
    left: np.ndarray
    offsets: np.ndarray
    splits: np.ndarray  # for each column: gain, the entropy of the branches' sizes, threshold
    shuffled: np.ndarray


def grow(rows: Rows, classes: int, tries: int = 0, key: int = 0) -> Branches:
    """Grow an unpruned tree that holds class counts.

    By default it uses C4.5's rules. With ``tries``, it is a random tree that draws that many
    columns at each node.
    """
    d, n = rows.order.shape
    counts = np.arange(n + 1.0)
    widest = max(2, int(rows.levels.max()))
    work = _GrowingWorkspace(
        rows.order.copy(),
        xlogy(counts, counts) / np.log(2),
        np.empty(n, np.uint32),
        np.empty(len(rows.y), np.uint32),
        np.empty(classes, np.int64),
        np.empty(widest + 1, np.int64),
        np.empty((d, 3)),
        np.arange(d),
    )
    tree = empty_branches(256 + widest, classes)
    ranges = np.zeros((256 + widest, 2), np.int64)
    ranges[0, 1] = n
    done = 0
    nodes = 1
    while True:
        done, nodes = _grow(rows, tries, np.uint64(key), tree, ranges, done, nodes, work)
        if done == nodes:
            return Branches(*(part[:nodes].copy() for part in tree))
        more = empty_branches(len(ranges), classes)
        tree = Branches(*map(np.concatenate, zip(tree, more, strict=True)))
        ranges = np.concatenate([ranges, ranges])


@inline
def _best_numeric_split(
    rows: Rows,
    j: int,
    sorted_rows: np.ndarray,
    totals: np.ndarray,
    c45: bool,
    work: _GrowingWorkspace,
) -> None:
    """Record the cut of numeric column j that has the highest information gain.

    C4.5 subtracts log₂(candidate cuts) ÷ n from the gain, as a penalty for having had a choice.
    """
    values = rows.columns[j]
    n_log_n = work.n_log_n
    left = work.left
    n = len(sorted_rows)
    min_rows = min(25.0, max(2.0, 0.1 * n / len(totals))) if c45 else 1.0
    parent_entropy = n_log_n[n]
    for c in range(len(totals)):
        left[c] = 0
        parent_entropy -= n_log_n[int(totals[c])]
    best = 0.0
    cut = 0
    cuts = 0
    second_class = 0
    gap = APART if c45 else 0.0
    for i in range(1, n):
        if len(totals) == 2:  # a count in a register need not wait for the one before
            second_class += rows.y[sorted_rows[i - 1]]
        else:
            left[rows.y[sorted_rows[i - 1]]] += 1
        apart = np.float64(values[sorted_rows[i - 1]]) + gap < values[sorted_rows[i]]
        if apart and min(i, n - i) >= min_rows - SMALL:
            cuts += 1
            if len(totals) == 2:
                left[0], left[1] = i - second_class, second_class
            child_entropy = n_log_n[i] + n_log_n[n - i]
            for c in range(len(totals)):
                child_entropy -= n_log_n[left[c]] + n_log_n[int(totals[c]) - left[c]]
            if (parent_entropy - child_entropy) / n > best + SMALL:
                best = (parent_entropy - child_entropy) / n
                cut = i
    gain = best
    if c45:
        gain -= np.log2(max(cuts, 1)) / n
    if gain > SMALL:
        middle = (
            np.float64(values[sorted_rows[cut - 1]]) / 2 + np.float64(values[sorted_rows[cut]]) / 2
        )
        work.splits[j, 0] = gain
        work.splits[j, 1] = (n_log_n[n] - n_log_n[cut] - n_log_n[n - cut]) / n
        work.splits[j, 2] = middle if c45 else np.nextafter(middle, -np.inf)


@inline
def _nominal_split(
    rows: Rows,
    j: int,
    sorted_rows: np.ndarray,
    totals: np.ndarray,
    c45: bool,
    work: _GrowingWorkspace,
) -> None:
    """Record the split of nominal column j by value, if two branches have enough rows."""
    values = rows.columns[j]
    n_log_n = work.n_log_n
    left = work.left
    n = len(sorted_rows)
    gain = split_entropy = n_log_n[n]
    for c in range(len(totals)):
        left[c] = 0
        gain -= n_log_n[int(totals[c])]
    start = large_branches = 0
    for i in range(n):
        left[rows.y[sorted_rows[i]]] += 1
        if i == n - 1 or values[sorted_rows[i]] != values[sorted_rows[i + 1]]:
            gain -= n_log_n[i + 1 - start]
            split_entropy -= n_log_n[i + 1 - start]
            large_branches += i + 1 - start >= (2 if c45 else 1)
            start = i + 1
            for c in range(len(totals)):
                gain += n_log_n[left[c]]
                left[c] = 0
    if large_branches >= 2:
        work.splits[j, 0] = max(gain / n, 0)
        work.splits[j, 1] = split_entropy / n
        work.splits[j, 2] = np.nan


@inline
def _is_constant(rows: Rows, j: int, start: int, stop: int, work: _GrowingWorkspace) -> bool:
    return rows.columns[j, work.order[j, start]] == rows.columns[j, work.order[j, stop - 1]]


@kernel
def _evaluate_column(
    rows: Rows,
    j: int,
    start: int,
    stop: int,
    totals: np.ndarray,
    c45: bool,
    work: _GrowingWorkspace,
) -> float:
    """Put column j's split in ``splits``, and return its gain: -1 if it has none."""
    work.splits[j, 0] = -1
    if _is_constant(rows, j, start, stop, work):
        return -1.0
    if rows.levels[j]:
        _nominal_split(rows, j, work.order[j, start:stop], totals, c45, work)
    else:
        _best_numeric_split(rows, j, work.order[j, start:stop], totals, c45, work)
    return work.splits[j, 0]


@inline
def _by_gain_ratio(
    rows: Rows, start: int, stop: int, totals: np.ndarray, work: _GrowingWorkspace
) -> int:
    """C4.5's choice: the highest gain ratio among the columns with at least average gain."""
    total, valid = 0.0, 0
    for j in range(len(rows.levels)):
        gain = _evaluate_column(rows, j, start, stop, totals, np.bool_(True), work)
        total, valid = total + max(gain, 0), valid + (gain >= 0)
    best = 0.0
    column = -1
    for j in range(len(rows.levels)):
        gain, sizes = work.splits[j, 0], work.splits[j, 1]
        if gain >= 0 and gain >= total / valid - 1e-3 and gain / sizes > best + SMALL:
            best = gain / sizes
            column = j
    return column


@inline
def _by_random_columns(
    rows: Rows,
    start: int,
    stop: int,
    totals: np.ndarray,
    tries: int,
    key: np.uint64,
    work: _GrowingWorkspace,
) -> int:
    """The column with the highest gain among ``tries`` random ones, or more if none gains."""
    shuffled = work.shuffled
    best = SMALL
    column = -1
    for draw in range(len(shuffled)):
        if draw >= tries and column >= 0:
            break
        pick = draw + random_below(mix(key, draw), len(shuffled) - draw)
        j = shuffled[pick]
        shuffled[pick], shuffled[draw] = shuffled[draw], j
        gain = _evaluate_column(rows, j, start, stop, totals, np.bool_(False), work)
        if gain > best or (gain == best and j < column):
            best, column = gain, j
    return column


@inline
def _training_value_below(rows: Rows, j: int, middle: float) -> float:
    """The largest training value that is not above ``middle``."""
    low = 0
    high = rows.order.shape[1]
    while high - low > 1:
        half = (low + high) // 2
        if rows.columns[j, rows.order[j, half]] <= middle:
            low = half
        else:
            high = half
    return rows.columns[j, rows.order[j, low]]


@inline
def _partition_in_two(sorted_rows: np.ndarray, child_of: np.ndarray, spare: np.ndarray) -> None:
    """Move the first child's rows to the front, keeping their order, without branching."""
    first = second = np.uint64(0)
    for i in range(len(sorted_rows)):
        row = sorted_rows[i]
        sorted_rows[first] = spare[second] = row
        goes_second = np.uint64(child_of[row])
        first, second = first + (goes_second ^ np.uint64(1)), second + goes_second
    for i in range(second):
        sorted_rows[first + i] = spare[i]


@inline
def _partition(
    rows: Rows, tree: Branches, node: int, ranges: np.ndarray, work: _GrowingWorkspace
) -> None:
    """Hand a node's rows to its children, keeping them sorted by every column.

    A column that is constant in this node stays constant below it, so it is not reordered. The
    first column always is, because it also serves as the list of each node's rows.
    """
    start = ranges[node, 0]
    stop = ranges[node, 1]
    offsets = work.offsets
    first, children = tree.first[node], tree.children[node]
    for child in range(children):
        offsets[child] = 0
    for row in work.order[0, start:stop]:
        work.child_of[row] = branch(tree, node, rows.columns[tree.column[node], row])
        offsets[work.child_of[row]] += 1
    at = start
    for child in range(children):
        ranges[first + child, 0], ranges[first + child, 1] = at, at + offsets[child]
        at += offsets[child]
    for j in range(len(work.order)):
        sorted_rows = work.order[j]
        if j and _is_constant(rows, j, start, stop, work):
            continue
        if children == 2:
            _partition_in_two(sorted_rows[start:stop], work.child_of, work.spare)
            continue
        for child in range(children):
            offsets[child] = ranges[first + child, 0]
        for i in range(start, stop):
            target = work.child_of[sorted_rows[i]]
            work.spare[offsets[target]] = sorted_rows[i]
            offsets[target] += 1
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
    """Split nodes in order until the arrays are full.

    Returns how many are done, and how many exist.
    """
    while node < nodes and nodes + len(work.offsets) <= len(ranges):
        start = ranges[node, 0]
        stop = ranges[node, 1]
        totals = tree.shares[node]
        column = -1
        majority = 0.0
        for row in work.order[0, start:stop]:
            totals[rows.y[row]] += 1
            majority = max(majority, totals[rows.y[row]])
        if majority < stop - start and tries:
            column = _by_random_columns(rows, start, stop, totals, tries, mix(key, node), work)
        elif majority < stop - start and stop - start >= 4:
            column = _by_gain_ratio(rows, start, stop, totals, work)
        if column >= 0:
            threshold = work.splits[column, 2]
            if not (tries or rows.levels[column]):
                threshold = _training_value_below(rows, column, threshold)
            tree.column[node], tree.threshold[node], tree.first[node] = column, threshold, nodes
            tree.children[node] = rows.levels[column] if rows.levels[column] else 2
            _partition(rows, tree, node, ranges, work)
            nodes += tree.children[node]
        node += 1
    return node, nodes
