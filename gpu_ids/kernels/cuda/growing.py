"""Grow a batch of trees, level by level. The host learns only how large each level is."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda import levels, splits
from gpu_ids.kernels.cuda.binning import BinnedRows
from gpu_ids.kernels.cuda.launch import block_each, thread_each, warp_each
from gpu_ids.kernels.cuda.sizes import SIZES, WARP
from gpu_ids.kernels.edges import BINS
from gpu_ids.kernels.subsets import Subsets

BYTES_PER_ITEM = 32
"""The memory for one row of one tree: two copies of its item, plus nodes and histograms."""
MAX_ITEMS = 1 << 29
"""The limit on a batch's items, so that its nodes can be numbered in an int32."""


class Trees(NamedTuple):
    """A batch of finished trees that share their arrays."""

    nodes: Array
    """(nodes, 3) int32, level after level; the first of them are the roots."""
    shares: Array
    """(mixed leaves + 1, classes) float32. The last is unused: a kernel takes no empty array."""
    gains: Array
    """(trees, d) the Gini impurity that each column removed, in rows."""


def trees_that_fit(wanted: int, rows: int, device: Device) -> int:
    """How many of the wanted trees, on that many rows each, the card can grow in one batch."""
    return min(device.parts(wanted, BYTES_PER_ITEM * rows)[0].stop, MAX_ITEMS // rows)


class Grower:
    """Grows trees on binned rows, each on the columns of one of the ``subsets``."""

    def __init__(
        self, rows: BinnedRows, subsets: Subsets, classes: int, depth: int, device: Device
    ) -> None:
        self._rows = rows
        self._classes = classes
        self._depth = depth
        self._device = device
        widest = max(map(len, subsets))
        table = np.zeros((len(subsets), levels.FIRST_COLUMN + widest), np.int32)
        for row, columns in zip(table, subsets, strict=True):
            row[levels.WIDTH], row[levels.TRIES] = len(columns), math.isqrt(len(columns))
            row[levels.FIRST_COLUMN : levels.FIRST_COLUMN + len(columns)] = columns
        self._subsets = device.to_device(table)
        self._tries = math.isqrt(widest)
        # With many classes only larger nodes get histograms, to bound the bytes for each item.
        self._large = max(SIZES["large_node"], 32 * self._tries * classes)

    def grow(
        self, keys: np.ndarray, weights: Array, subset_numbers: np.ndarray, prior: float = 0.0
    ) -> Trees:
        """Grow a tree for each key.

        Tree i uses row i of the int32 ``weights``, which wrap around.
        """
        device = self._device
        xp = self._device.xp
        classes = self._classes
        nodes, items = self._roots(keys, weights, subset_numbers)
        spare = xp.empty_like(items)
        gains = xp.zeros((len(keys), len(self._rows.used)))
        counters = device.to_device(np.array([len(keys)] + [0] * (levels.COUNTERS - 1)))
        max_chunks = len(items) // levels.CHUNK + len(keys)
        max_spans = len(items) // levels.SPAN + len(keys)
        finished: list[Array] = []
        shares: list[Array] = []
        while True:
            chunks = xp.empty((max_chunks + 1, 2), np.int64)
            spans = xp.empty((max_spans + 1, 2), np.int64)
            levels.plan_level[thread_each(len(nodes), device)](
                nodes, len(finished) < self._depth, self._large, counters, chunks, spans
            )
            count, mixed, n_chunks, n_spans, large, n_shares = device.to_host(counters).tolist()
            if shares:
                shares[-1] = shares[-1][:n_shares].copy()
            if not count:
                shares.append(xp.zeros((1, classes), np.float32))
                return Trees(xp.concatenate(finished), xp.concatenate(shares), gains)

            nodes = nodes[:count]
            if n_chunks:
                self._split(nodes, items, chunks[:n_chunks], spans[:n_spans], large, spare)
            first_share = sum(map(len, shares))
            finished.append(xp.empty((count, 3), np.int32))
            shares.append(xp.empty(((count if prior else mixed) + 1, classes), np.float32))
            children = xp.empty((2 * mixed + 1, nodes.shape[1]), np.int64)
            counters = xp.zeros_like(counters)
            first_child = sum(map(len, finished))
            levels.finish_level[thread_each(count, device)](
                nodes,
                self._subsets,
                self._rows.ends,
                first_child,
                first_share,
                prior,
                finished[-1],
                shares[-1],
                gains,
                children,
                counters,
            )
            # Two children have at most one more chunk, and one more span, than their parent.
            max_chunks, max_spans = n_chunks + mixed, n_spans + large
            nodes, items, spare = children, spare, items

    def _roots(
        self, keys: np.ndarray, weights: Array, subset_numbers: np.ndarray
    ) -> tuple[Array, Array]:
        """Create each tree's root node, and the items of its bootstrap sample."""
        device = self._device
        trees = len(keys)
        rows = len(self._rows.labels)
        roots = np.zeros((trees, levels.TOTALS + 2 * self._classes), np.int64)
        roots[:, levels.KEY], roots[:, levels.TREE] = keys.view(np.int64), np.arange(trees)
        roots[:, levels.SUBSET] = subset_numbers
        roots[:, levels.START] = roots[:, levels.STOP] = np.arange(trees) * rows
        nodes = device.to_device(roots)
        items = device.xp.empty(trees * rows, np.int64)
        levels.fill_roots[warp_each(trees * math.ceil(rows / WARP), device)](
            weights, self._rows.labels, nodes, items
        )
        return nodes, items

    def _slabs(self) -> Iterator[tuple[Array, int]]:
        return ((self._device.to_device(codes), first) for codes, first in self._rows.slabs)

    def _split(
        self, nodes: Array, items: Array, chunks: Array, spans: Array, large: int, moved: Array
    ) -> None:
        """Find each node's best cut, and partition its items between its children in ``moved``."""
        device = self._device
        used = self._rows.used
        tries = self._tries
        by_chunk = warp_each(len(chunks), device)
        subsets = self._subsets
        histograms = device.xp.zeros((max(large, 1), tries, self._classes, BINS), np.int32)
        for codes, first_column in self._slabs():
            splits.find_varying[by_chunk](codes, first_column, subsets, items, chunks, nodes)
        for codes, first_column in self._slabs():
            if large:
                splits.count_large[block_each(len(spans), device)](
                    codes, first_column, subsets, items, spans, nodes, histograms
                )
            splits.find_cuts[warp_each(len(nodes) * tries, device)](
                codes, first_column, subsets, used, items, histograms, nodes
            )
        for codes, first_column in self._slabs():
            splits.partition[by_chunk](codes, first_column, subsets, items, chunks, nodes, moved)
