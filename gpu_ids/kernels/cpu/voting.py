"""Score rows with a forest: in blocks for many rows, and across all trees at once for a few."""

from functools import cached_property
from typing import Any

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.threads import ANY_NUMBER, in_parallel, spans, thread_count, transposed

SMALL_BATCH_ROWS = 400
"""Up to this many rows, it is faster to walk all trees at once for each row."""


class Voter:
    """Computes a forest's class probabilities."""

    def __init__(self, trees: list[Tree]) -> None:
        self._trees = trees
        self._classes = trees[0].shares.shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Voter, (self._trees,)

    def shares(self, X: np.ndarray) -> np.ndarray:
        """The (m, classes) mean over the trees of the class probabilities in each row's leaf."""
        if len(X) <= SMALL_BATCH_ROWS:
            return self.small_batch_shares(np.ascontiguousarray(X))[0]
        votes = np.zeros((len(X), self._classes))
        columns = transposed(X)

        def vote_on(part: slice) -> None:
            rows, spare = np.empty((2, part.stop - part.start), np.uint32)
            stack = np.empty((64, 3), np.int64)
            for tree in self._trees:
                add_votes(tree, columns, part.start, rows, spare, stack, votes)

        # A large tree does not stay in the cache, so more rows should share each visit to a node.
        block = min(max(len(self._trees[0].column) // 2, 8192), 32_768)
        least = min(block, max(512, len(X) // thread_count()))
        in_parallel(vote_on, spans(len(X), least, ANY_NUMBER))
        return votes / len(self._trees)

    def small_batch_shares(self, X: np.ndarray) -> tuple[np.ndarray, bool]:
        """The probabilities of a few C-ordered float rows, and whether all their values were
        finite."""
        shares = np.zeros((len(X), self._classes))
        nodes, leaves, roots = self._packed
        return shares, _walk(nodes, leaves, roots, X, np.empty(3 * len(roots), np.uint32), shares)

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All the trees in three arrays: the nodes, the leaves' probabilities, and the roots.

        A node is three int32: its column, its threshold's bits, and its target.
        """
        trees, classes = self._trees, self._classes
        starts = np.cumsum([0, *(len(tree.column) for tree in trees)])
        nodes = np.empty((starts[-1], 3), np.int32)
        mixed = 0
        for tree, part in zip(trees, np.split(nodes, starts[1:-1]), strict=True):
            part[:, 0], part[:, 1] = tree.column, tree.threshold.astype(np.float32).view(np.int32)
            part[:, 2] = tree.target + mixed * (tree.target >= classes) * (tree.column < 0)
            mixed += len(tree.shares)
        nodes[:, 2] += np.repeat(starts[:-1], np.diff(starts)) * (nodes[:, 0] >= 0)
        leaves = np.concatenate([np.eye(classes), *(t.shares for t in trees)], dtype=np.float32)
        return nodes, leaves, starts[:-1].astype(np.uint32)


@kernel
def _walk(
    nodes: np.ndarray,
    leaves: np.ndarray,
    roots: np.ndarray,
    X: np.ndarray,
    scratch: np.ndarray,
    shares: np.ndarray,
) -> bool:
    """Walk each row down all trees together, one step in each unfinished tree per pass.

    The steps are independent and branch-free, so the processor overlaps them.
    """
    trees = len(roots)
    is_finite = True
    position, unfinished = scratch[:trees], scratch[trees:]
    for r in range(len(X)):
        row = X[r]
        count = np.uint64(0)
        for value in row:
            is_finite &= np.isfinite(value)
        for t in range(trees):
            position[t] = roots[t]
            unfinished[count] = t
            count += np.uint64(nodes[roots[t], 0] >= 0)
        while count:
            remaining = np.uint64(0)
            for i in range(count):
                t = unfinished[i]
                node = position[t]
                value = np.float32(row[np.uint32(nodes[node, 0])])
                goes_right = value > np.int32(nodes[node, 1]).view(np.float32)
                position[t] = node = np.uint32(nodes[node, 2] + goes_right)
                unfinished[remaining] = t
                remaining += np.uint64(nodes[node, 0] >= 0)
            count = remaining
        for c in range(shares.shape[1]):
            total = 0.0
            for t in range(trees):
                total += leaves[np.uint32(nodes[position[t], 2]), c]
            shares[r, c] = total / trees
    return is_finite


@kernel
def add_votes(
    tree: Tree,
    columns: np.ndarray,
    first: int,
    rows: np.ndarray,
    spare: np.ndarray,
    stack: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Send a block of rows down one tree together; a row at a time mispredicts every branch."""
    classes = votes.shape[1]
    for i in range(len(rows)):
        rows[i] = first + i
    stack[0, 0] = 0
    stack[0, 1] = 0
    stack[0, 2] = len(rows)
    top = 0
    while top >= 0:
        node, start, stop = stack[top, 0], stack[top, 1], stack[top, 2]
        here = rows[start:stop]
        if len(here) == 1:
            while tree.column[node] >= 0:
                goes_right = columns[tree.column[node], here[0]] > tree.threshold[node]
                node = tree.target[node] + goes_right
        target = tree.target[node]
        if tree.column[node] < 0 or len(here) == 0:
            for row in here:
                if target < classes:
                    votes[row, target] += 1
                else:
                    for c in range(classes):
                        votes[row, c] += tree.shares[target - classes, c]
            top -= 1
            continue
        values = columns[tree.column[node]]
        threshold = tree.threshold[node]
        low = np.uint64(0)
        for i in range(len(here)):
            row = here[i]
            here[low] = spare[np.uint64(i) - low] = row
            low += np.uint64(values[row] <= threshold)
        high = here[low:]
        for i in range(len(high)):
            high[i] = spare[i]
        cut = start + np.int64(low)
        left, right = (top + 1, top) if cut - start < stop - cut else (top, top + 1)
        stack[left, 0], stack[left, 1], stack[left, 2] = target, start, cut
        stack[right, 0], stack[right, 1], stack[right, 2] = target + 1, cut, stop
        top += 1
