"""The step that k-means and the SOM share: find each row's nearest centre, sum rows per centre."""

import numpy as np

from gpu_ids.kernels.cpu.distinct import distinct_rows, take_rows
from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.kernels.cpu.panels import pack, tile
from gpu_ids.kernels.cpu.simd import LANES, Lanes, count_from, lane_min, splat, where_less
from gpu_ids.threads import in_parallel, spans


class Points:
    """(n, d) float32 rows, each distinct one kept once with a weight."""

    def __init__(self, X: np.ndarray) -> None:
        self._rows = np.ascontiguousarray(X)
        first, self._group, _ = distinct_rows(self._rows)
        if len(first) < 0.9 * len(X):
            self._rows = take_rows(self._rows, first)
        else:  # too few copies to pay for moving the rows
            self._group = np.arange(len(X))
        self._weights = np.bincount(self._group).astype(np.float64)
        self._parts = spans(len(self._rows), 2048, 32)

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre (the lowest on ties), and the squared distance to it."""
        panels, n = pack(centres), len(self._rows)
        labels, distances = np.empty(n, np.int32), np.empty(n, np.float32)
        in_parallel(
            lambda part: _nearest(self._rows[part], panels, labels[part], distances[part]),
            self._parts,
        )
        return labels[self._group], distances[self._group]

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (k, d) sums and (k,) counts of the rows nearest to each centre."""
        panels = pack(centres)
        sums = np.empty((len(self._parts), *centres.shape))
        counts = np.zeros((len(self._parts), len(centres)))

        def add_part(index: int) -> None:
            part = self._parts[index]
            sums[index] = 0
            _accumulate(self._rows[part], self._weights[part], panels, sums[index], counts[index])

        in_parallel(add_part, range(len(self._parts)))
        return sums.sum(axis=0), counts.sum(axis=0)


@inline
def _winner(best: Lanes, index: Lanes) -> tuple[int, float]:
    distance = lane_min(best)
    return int(lane_min(where_less(splat(distance), best, splat(np.inf), index))), distance


@inline
def _nearest_to_four(
    rows: np.ndarray, first: int, panels: np.ndarray
) -> tuple[tuple[int, float], ...]:
    best0 = best1 = best2 = best3 = splat(np.inf)
    at0 = at1 = at2 = at3 = splat(0.0)
    for p in range(len(panels)):
        new0, new1, new2, new3 = tile(rows, first, panels[p])
        here = count_from(p * LANES)
        at0, best0 = where_less(new0, best0, here, at0), where_less(new0, best0, new0, best0)
        at1, best1 = where_less(new1, best1, here, at1), where_less(new1, best1, new1, best1)
        at2, best2 = where_less(new2, best2, here, at2), where_less(new2, best2, new2, best2)
        at3, best3 = where_less(new3, best3, here, at3), where_less(new3, best3, new3, best3)
    return _winner(best0, at0), _winner(best1, at1), _winner(best2, at2), _winner(best3, at3)


@kernel
def _nearest(
    rows: np.ndarray, panels: np.ndarray, labels: np.ndarray, distances: np.ndarray
) -> None:
    for first in range(0, len(rows), 4):
        found = _nearest_to_four(rows, first, panels)
        for i in range(first, min(first + 4, len(rows))):
            labels[i], distances[i] = found[i - first]


@kernel
def _accumulate(
    rows: np.ndarray, weights: np.ndarray, panels: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> None:
    for first in range(0, len(rows), 4):
        found = _nearest_to_four(rows, first, panels)
        for i in range(first, min(first + 4, len(rows))):
            label, weight = found[i - first][0], weights[i]
            row, total = rows[i], sums[label]
            counts[label] += weight
            for j in range(len(row)):
                total[j] += weight * row[j]
