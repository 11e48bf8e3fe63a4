"""The step that k-means and the SOM share: find each row's nearest centre, sum rows per centre."""

import numpy as np

from gpu_ids.kernels.cpu import boxtree, lloyd
from gpu_ids.kernels.cpu.distinct import distinct_rows
from gpu_ids.kernels.cpu.jit import kernel
from gpu_ids.kernels.cpu.panels import keep_nearer, pack, tile
from gpu_ids.kernels.cpu.simd import LANES, count_from, lane_min, load, splat, where_less
from gpu_ids.threads import in_parallel, spans, thread_count

LEAF_ROWS = 256


class Points:
    """(n, d) float32 rows. The first call of ``sums`` arranges them for many assignments."""

    def __init__(self, X: np.ndarray) -> None:
        self._rows = np.ascontiguousarray(X)
        self._leaves: _RowsInLeaves | None = None

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre (the lowest on ties), and the squared distance to it."""
        if self._leaves:
            return self._leaves.nearest(centres)
        first, group, _ = distinct_rows(self._rows)
        panels = pack(centres)
        n = len(first)
        labels, distances = np.empty(n, np.int32), np.empty(n, np.float32)

        def assign(part: slice) -> None:
            best = np.empty((2, 4 * LANES), np.float32)
            _nearest(self._rows[first[part]], panels, best, labels[part], distances[part])

        in_parallel(assign, spans(n, 1024, max(4 * thread_count(), n >> 12)))
        return labels[group], distances[group]

    def labels(self, centres: np.ndarray) -> np.ndarray:
        """Each row's nearest centre, which is faster to find without the exact distance."""
        return self._leaves.labels(centres) if self._leaves else self.nearest(centres)[0]

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (k, d) sums and (k,) counts of the rows nearest to each of the same k centres."""
        if self._leaves is None:
            self._leaves = _RowsInLeaves(self._rows, len(centres))
        return self._leaves.sums(centres)


class _RowsInLeaves:
    """The distinct rows, weighted by their copies, in the leaves of a bounding-box tree."""

    def __init__(self, X: np.ndarray, k: int) -> None:
        first, group, _ = distinct_rows(X)
        self._tree = tree = boxtree.build(X, first, LEAF_ROWS)
        position = np.empty(len(first), np.int64)
        position[group[tree.order]] = np.arange(len(first))
        self._position = position[group]
        weights = np.bincount(self._position).astype(np.float64)
        self._state = lloyd.State(
            weights, np.full(len(first), -1, np.int32), np.empty(len(first), np.float32)
        )
        # Each part keeps its own running sums, so their order never depends on the threads.
        parts = spans(len(tree.widths), 48, 32)
        self._parts = [(part, lloyd.new_work(k, X.shape[1])) for part in parts]

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._assign(centres)
        counts = np.sum([work.counts for _, work in self._parts], axis=0)
        sums = sum(work.sums for _, work in self._parts)
        return np.where(counts[:, None], sums, 0), counts

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._assign(centres, in_order=True)
        return self._state.labels[self._position], self._state.distances[self._position]

    def labels(self, centres: np.ndarray) -> np.ndarray:
        self._assign(centres)
        return self._state.labels[self._position]

    def _assign(self, centres: np.ndarray, in_order: bool = False) -> None:
        rows = np.ascontiguousarray(centres, np.float32)
        columns = lloyd.by_column(rows)
        state = self._state

        def assign(job: tuple[slice, lloyd.Work]) -> None:
            part, work = job
            lloyd.assign(self._tree, part.start, part.stop, rows, columns, in_order, state, work)

        in_parallel(assign, self._parts)


@kernel
def _nearest(
    rows: np.ndarray,
    panels: np.ndarray,
    scratch: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Find each row's nearest centre by brute force, four rows by sixteen centres at a time."""
    best, winner = scratch[0], scratch[1]
    for first in range(0, len(rows), 4):
        for i in range(len(best)):
            best[i] = np.inf
        for p in range(len(panels)):
            found = tile(rows, first, panels[p])
            here = count_from(p * LANES)
            for i in range(4):
                keep_nearer(found[i], here, i * LANES, best, winner)
        for i in range(min(4, len(rows) - first)):
            lanes = load(best, i * LANES)
            distances[first + i] = least = lane_min(lanes)
            tied = where_less(splat(least), lanes, splat(np.inf), load(winner, i * LANES))
            labels[first + i] = lane_min(tied)
