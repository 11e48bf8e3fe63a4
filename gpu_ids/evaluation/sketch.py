"""A sketch: a compact record of each feature's distribution in each class of the training flows.

A model file stores one, so that ``drift`` can compare new flows with training.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

QUANTILES = 16
"""The number of quantiles taken of the benign flows, and again of all flows. Each gives two
edges."""
MOST_CLASSES = 24
"""The most classes in a sketch. Beyond that, the smallest are merged into one."""
CLASS_ROWS = 20_000
"""The most rows of each class that are sketched."""


class Curve(NamedTuple):
    """One feature's cumulative distribution in each class."""

    edges: np.ndarray
    """Ascending cut points. They lie between observed values, so rounding cannot move one
    across."""
    shares: np.ndarray
    """The share of each class at or below each edge, as (edges + 1, classes). The last row is the
    share that is missing."""
    slack: np.ndarray | None = None
    """How far each class's curve may be off, beyond sampling error."""

    def of(self, values: np.ndarray) -> np.ndarray:
        """The shares of other values at these edges, laid out like one column of ``shares``."""
        below = np.searchsorted(np.sort(values), self.edges, "right")
        return np.append(below, np.isnan(values).sum()) / max(len(values), 1)


class Sketch(NamedTuple):
    """A curve for each feature, and the sizes of the classes."""

    curves: list[Curve]
    mix: np.ndarray
    """Each class's share of the flows. The first is benign."""
    rows: np.ndarray
    """The number of rows of each class that were sketched."""


def rows_by_class(labels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """A seeded sample of each class to sketch, and the classes' shares."""
    sizes = np.bincount(labels)
    rng = np.random.default_rng(0)
    order = [0, *(c for c in np.argsort(-sizes, kind="stable") if c and sizes[c])]
    place = np.zeros(len(sizes), np.int64)
    place[order] = np.arange(len(order)).clip(max=MOST_CLASSES - 1)
    members = [np.flatnonzero(place[labels] == c) for c in range(place.max() + 1)]
    drawn = [rng.permutation(rows)[:CLASS_ROWS] for rows in members]
    return drawn, np.array([len(rows) for rows in members]) / len(labels)


def sketch_of(columns: Iterable[np.ndarray], rows: list[np.ndarray], mix: np.ndarray) -> Sketch:
    """Sketch each column. ``rows`` and ``mix`` come from ``rows_by_class``."""
    curves = [curve_of([column[part].astype(np.float64) for part in rows]) for column in columns]
    return Sketch(curves, mix, np.array([len(part) for part in rows]))


def curve_of(by_class: list[np.ndarray], edges: np.ndarray | None = None) -> Curve:
    """The curve of one feature, from its values in each class. Benign flows come first."""
    curve = Curve(_edges(by_class) if edges is None else edges, np.empty(0))
    shares = np.column_stack([curve.of(values) for values in by_class])
    return curve._replace(shares=shares.astype(np.float32))


def _edges(by_class: list[np.ndarray]) -> np.ndarray:
    """Cut points just below and just above each quantile, of the benign flows and of all flows."""
    benign = by_class[0][~np.isnan(by_class[0])]
    pooled = np.concatenate(by_class)
    pooled = pooled[~np.isnan(pooled)]
    distinct = np.unique(pooled)
    if not len(distinct):
        return np.zeros(1)
    levels = np.linspace(0, 1, QUANTILES + 1)
    quantiles = [np.quantile(v, levels, method="nearest") for v in (benign, pooled) if len(v)]
    # Cut i lies just below distinct value i, and the last cut just above the largest value.
    pad_below, pad_above = 1e-6 * (1 + np.abs(distinct[[0, -1]]))
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    cuts = np.concatenate([distinct[:1] - pad_below, middles, distinct[-1:] + pad_above])
    places = np.searchsorted(distinct, np.concatenate(quantiles))
    return np.unique(cuts[np.append(places, places + 1)])
