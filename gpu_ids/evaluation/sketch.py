"""A compact record of how each feature is distributed in each class of the training flows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

QUANTILES = 16
"""Of the benign flows, and as many of the attacks. Each gives an edge on either side of it."""
MOST_CLASSES = 24
"""The smallest classes beyond these are sketched as one."""
CLASS_ROWS = 20_000


class Curve(NamedTuple):
    """One feature's cumulative distribution."""

    edges: np.ndarray
    """Ascending, and between the values seen, so that another rounding of one changes nothing."""
    shares: np.ndarray
    """(edges + 1, classes) of the rows up to each edge; and last, of those that are missing."""
    slack: np.ndarray | None = None
    """For each class, how far its curve may be off beyond the luck of the sketched rows."""

    def of(self, values: np.ndarray) -> np.ndarray:
        """The same shares for other values."""
        below = np.searchsorted(np.sort(values), self.edges, "right")
        return np.append(below, np.isnan(values).sum()) / max(len(values), 1)


class Sketch(NamedTuple):
    curves: list[Curve]
    mix: np.ndarray
    """Each class's share of the flows. The first is benign."""
    rows: np.ndarray
    """How many of each were sketched."""


def rows_by_class(labels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """A seeded sample of each class to sketch, and the classes' shares."""
    sizes, rng = np.bincount(labels), np.random.default_rng(0)
    order = [0, *(c for c in np.argsort(-sizes, kind="stable") if c and sizes[c])]
    place = np.zeros(len(sizes), np.int64)
    place[order] = np.arange(len(order)).clip(max=MOST_CLASSES - 1)
    members = [np.flatnonzero(place[labels] == c) for c in range(place.max() + 1)]
    drawn = [rng.permutation(rows)[:CLASS_ROWS] for rows in members]
    return drawn, np.array([len(rows) for rows in members]) / len(labels)


def sketch_of(columns: Iterable[np.ndarray], rows: list[np.ndarray], mix: np.ndarray) -> Sketch:
    curves = [curve_of([column[part].astype(np.float64) for part in rows]) for column in columns]
    return Sketch(curves, mix, np.array([len(part) for part in rows]))


def curve_of(by_class: list[np.ndarray], edges: np.ndarray | None = None) -> Curve:
    curve = Curve(_edges(by_class) if edges is None else edges, np.empty(0))
    shares = np.column_stack([curve.of(values) for values in by_class])
    return curve._replace(shares=shares.astype(np.float32))


def _edges(by_class: list[np.ndarray]) -> np.ndarray:
    sides = [values[~np.isnan(values)] for values in (by_class[0], np.concatenate(by_class))]
    if not len(distinct := np.unique(sides[1])):
        return np.zeros(1)
    levels = np.linspace(0, 1, QUANTILES + 1)
    marks = np.concatenate([np.quantile(v, levels, method="nearest") for v in sides if len(v)])
    slack = 1e-6 * (1 + np.abs(distinct[[0, -1]]))
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    gaps = np.concatenate([distinct[:1] - slack[0], middles, distinct[-1:] + slack[1]])
    places = np.searchsorted(distinct, marks)
    return np.unique(gaps[np.append(places, places + 1)])
