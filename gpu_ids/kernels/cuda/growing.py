"""Grow a batch of trees, level by level. Rows stay on the card; the host keeps the nodes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpu_ids.device import Array, Device
from gpu_ids.kernels import arithmetic
from gpu_ids.kernels.cpu.tree import Tree
from gpu_ids.kernels.cuda import tree as kernels
from gpu_ids.kernels.cuda.launch import block_each, thread_each
from gpu_ids.kernels.edges import Bins

_ALL_LEFT = 255 << 8


@dataclass
class _Level:
    """The nodes at one depth. Below the roots, siblings are adjacent."""

    tree: np.ndarray
    totals: np.ndarray
    cuts: np.ndarray
    """-1 for a leaf."""
    scores: np.ndarray


class Grower:
    def __init__(self, bins: Bins, y: np.ndarray, classes: int, device: Device) -> None:
        self._bins, self._classes, self._device = bins, classes, device
        self._used = device.to_device(bins.used)
        self._unweighted = device.to_device(
            y.astype(np.int64) << arithmetic.ROW_BITS | np.arange(len(y))
        )

    def grow(self, keys: np.ndarray, depth: int) -> list[Tree]:
        device, n, count = self._device, len(self._unweighted), len(keys)
        items = device.xp.tile(self._unweighted, count)
        kernels.bootstrap[thread_each(count * n, device)](
            device.to_device(keys), items.reshape(count, n)
        )
        spare, trees = device.xp.empty_like(items), np.arange(count)
        whole = np.column_stack([trees, trees + 1]) * n
        ranges, totals = self._partition(items, whole, np.full(count, _ALL_LEFT), spare)
        ranges, totals = np.ascontiguousarray(ranges[::2]), totals[::2]
        levels: list[_Level] = []
        while True:
            items, spare = spare, items
            cuts, scores = np.full(len(trees), -1), np.zeros(len(trees), np.float32)
            mixed = np.flatnonzero((np.count_nonzero(totals, axis=1) > 1) & (len(levels) < depth))
            cuts[mixed], scores[mixed] = self._best_cuts(items, ranges[mixed], keys[mixed])
            levels.append(_Level(trees, totals, cuts, scores))
            if not (split := cuts >= 0).any():
                return list(self._assemble(levels, count))
            ranges, totals = self._partition(items, ranges[split], cuts[split], spare)
            children = [arithmetic.mix(keys[split], side) for side in (0, 1)]  # type: ignore[arg-type]
            trees, keys = trees[split].repeat(2), np.column_stack(children).ravel()

    def _slabs(self) -> Iterator[tuple[Array, int]]:
        codes = self._bins.codes
        for part in self._device.parts(*codes.shape):
            yield self._device.to_device(codes[part]), part.start

    def _best_cuts(
        self, items: Array, ranges: np.ndarray, keys: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best of √d columns or, where all those are constant, the next that is not."""
        d = len(self._bins.used)
        cuts, scores = np.full(len(keys), -1), np.zeros(len(keys), np.float32)
        for first, stop in ((0, math.isqrt(d)), (math.isqrt(d), d)):
            waiting = np.flatnonzero((cuts < 0) & (first < stop))
            for part in self._device.parts(len(waiting), 12 * (stop - first)):
                nodes = waiting[part]
                tried, found = self._try(items, ranges[nodes], keys[nodes], first, stop)
                pick = np.arange(len(nodes)), (np.isinf(tried) if first else tried).argmin(axis=1)
                cuts[nodes], scores[nodes] = (
                    np.where(np.isinf(tried[pick]), -1, found[pick]),
                    tried[pick],
                )
        return cuts, scores

    def _try(
        self, items: Array, ranges: np.ndarray, keys: np.ndarray, first: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]:
        device, shape = self._device, (len(keys), stop - first)
        scores, cuts = device.xp.full(shape, np.inf, np.float32), device.xp.zeros(shape, np.int64)
        nodes = device.to_device(ranges), device.to_device(keys)
        for slab in self._slabs():
            kernels.find_cuts[block_each(math.prod(shape), device)](
                *slab, self._used, self._classes, items, *nodes, first, scores, cuts
            )
        return device.to_host(scores), device.to_host(cuts)

    def _partition(
        self, items: Array, ranges: np.ndarray, cuts: np.ndarray, moved: Array
    ) -> tuple[np.ndarray, np.ndarray]:
        """The children's ranges and class totals, left and right in turn."""
        device = self._device
        tallies = device.xp.zeros((len(cuts), 2, self._classes + 1), np.int32)
        nodes = device.to_device(ranges), device.to_device(cuts)
        for slab in self._slabs():
            kernels.partition[block_each(len(cuts), device)](*slab, items, *nodes, moved, tallies)
        found, (start, stop) = device.to_host(tallies).astype(np.int64), ranges.T
        ends = np.column_stack([start, start + found[:, 0, -1], stop - found[:, 1, -1], stop])
        return ends.reshape(-1, 2), found[:, :, :-1].reshape(-1, self._classes)

    def _assemble(self, levels: list[_Level], count: int) -> Iterator[Tree]:
        tree, totals, cuts, scores = (
            np.concatenate([getattr(level, name) for level in levels])
            for name in ("tree", "totals", "cuts", "scores")
        )
        order = np.argsort(tree.astype(np.min_scalar_type(count)), kind="stable")
        for own in np.split(order, np.bincount(tree).cumsum()[:-1]):
            yield self._tree(totals[own], cuts[own], scores[own])

    def _tree(self, totals: np.ndarray, cuts: np.ndarray, scores: np.ndarray) -> Tree:
        """From one tree's nodes in level order: the i-th split's left child is node 2i + 1."""
        split, column, weight = cuts >= 0, cuts >> 16, totals.sum(axis=1)
        mixed = ~split & (np.count_nonzero(totals, axis=1) > 1)
        target = totals.argmax(axis=1)
        target[split] = 2 * np.arange(split.sum()) + 1
        target[mixed] = self._classes + np.arange(mixed.sum())
        low = self._bins.high[column[split], cuts[split] >> 8 & 255]
        high = self._bins.low[column[split], cuts[split] & 255]
        middle = (0.5 * low.astype(float) + 0.5 * high.astype(float)).astype(np.float32)
        threshold = np.zeros(len(cuts), np.float32)
        threshold[split] = np.where(middle < high, middle, low)
        removed = np.maximum(arithmetic.impurity(weight, (totals**2).sum(axis=1)) - scores, 0)
        return Tree(
            column.astype(np.int32),
            threshold,
            target.astype(np.int32),
            (totals[mixed] / weight[mixed, None]).astype(np.float32),
            np.bincount(column[split], removed[split], len(self._bins.used)).astype(float),
        )
