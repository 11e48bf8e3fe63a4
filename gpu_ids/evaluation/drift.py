"""Have new flows, which need no labels, moved away from a sketch of the training flows?

A feature has drifted if it is far from its training distribution, and stays far once the classes
are mixed in whatever shares fit the new flows best. Far is Kolmogorov and Smirnov's distance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu_ids.evaluation.sketch import Curve, Sketch

RISK = 0.05
LEAST = 0.1
"""The smallest distance that counts, however many the flows."""
SAMPLE_ROWS = 8192
"""More flows than these would show no more, since luck then reaches well under ``LEAST``."""
FEWEST_STUCK = 8
"""So many flows may share a value by chance."""
UNITS = (1e3, 1e6, 1e9, 1e-3, 1e-6, 1e-9, 100, 0.01, 8, 1 / 8)


@dataclass(frozen=True)
class Moved:
    """One feature, in new flows."""

    drifted: bool
    distance: float
    """From the mix of the training classes that fits the new flows best: 0 is alike, 1 disjoint."""
    distance_as_trained: float
    """From the training flows as they were mixed."""
    limit: float
    cause: str


@dataclass(frozen=True)
class Drift:
    features: list[Moved]
    mix: np.ndarray
    """The classes' shares that fit best; or those of training, if no feature has moved."""
    is_remixed: bool
    """Whether some feature has moved as far as would count, but only as that mix explains."""


class Reservoir:
    """A uniform sample of all the rows that it is shown, whatever their batches."""

    def __init__(self, columns: int) -> None:
        self.rows, self.seen = np.empty((0, columns)), 0
        self._keys, self._rng = np.empty(0), np.random.default_rng(0)

    def add(self, *parts: np.ndarray) -> None:
        """The parts stand side by side."""
        keys = self._rng.random(len(parts[0]))
        self.seen += len(keys)
        bound = self._keys.max() if len(self._keys) == SAMPLE_ROWS else 1
        new = np.flatnonzero(keys < bound)
        self._keys = np.append(self._keys, keys[new])
        self.rows = np.vstack([self.rows, np.column_stack([part[new] for part in parts])])
        if len(self._keys) > SAMPLE_ROWS:
            kept = np.argpartition(self._keys, SAMPLE_ROWS)[:SAMPLE_ROWS]
            self._keys, self.rows = self._keys[kept], self.rows[kept]


def drift_of(
    sketch: Sketch,
    values: np.ndarray,
    unseen: Sequence[float | None],
    risk: float = RISK,
) -> Drift:
    """Of (n, features) values. ``unseen`` is, for each nominal feature, its code for a value that
    training never saw."""
    n, curves = len(values), sketch.curves
    seen = [curve.of(column) for curve, column in zip(curves, values.T, strict=True)]

    def limit(shares: np.ndarray) -> float:
        """Massart's bound for two samples, with the risk shared among the features."""
        spread = 1 / max(n, 1) + (shares**2 / np.maximum(sketch.rows, 1)).sum()
        return max(LEAST, math.sqrt(math.log(4 * len(curves) / risk) / 2 * spread))

    gaps = (
        np.abs(c.shares @ sketch.mix - shares).max() for c, shares in zip(curves, seen, strict=True)
    )
    is_constant = n > FEWEST_STUCK and (values == values[0]).all(axis=0).any()
    mix = _best_mix(sketch, seen) if is_constant or max(gaps) > limit(sketch.mix) else sketch.mix
    found, is_remixed = [], False
    for curve, shares, column, code in zip(curves, seen, values.T, unseen, strict=True):
        off = 0.0 if curve.slack is None else float(curve.slack @ mix)
        expected, usual = curve.shares @ mix, curve.shares @ sketch.mix
        distance, as_trained = (float(np.abs(shares - each).max()) for each in (expected, usual))
        has_moved, most = as_trained > limit(sketch.mix) + off, limit(mix) + off
        is_stuck = all(
            _is_stuck(column, shares, each, risk / len(curves)) for each in (expected, usual)
        )
        drifted = bool(n and ((has_moved and distance > most) or (is_stuck and not off)))
        is_remixed |= bool(n and has_moved and not drifted)
        cause = _cause(curve, column, expected, code, most) if drifted else ""
        found.append(Moved(drifted, distance, as_trained, most, cause))
    return Drift(found, mix, is_remixed)


def _best_mix(sketch: Sketch, seen: list[np.ndarray]) -> np.ndarray:
    """By least squares, with less and less weight for the features that no mix explains."""
    from scipy.optimize import nnls  # a third of a short command's time, and seldom needed

    curves, mix = sketch.curves, sketch.mix
    for _ in range(8):
        gaps = [
            np.abs(c.shares @ mix - shares).max() for c, shares in zip(curves, seen, strict=True)
        ]
        weights = [
            1 / math.sqrt(len(shares)) / max(gap, LEAST / 3)
            for gap, shares in zip(gaps, seen, strict=True)
        ]
        whole = 10 * sum(weights)  # a last row makes the shares add up to 1
        A = np.vstack(
            [*(c.shares * w for c, w in zip(curves, weights, strict=True)), 0 * mix + whole]
        )
        b = np.concatenate(
            [*(shares * w for shares, w in zip(seen, weights, strict=True)), [whole]]
        )
        fitted = nnls(A, b, maxiter=100 * len(mix))[0]
        mix = fitted / fitted.sum()
    return mix


def _is_stuck(column: np.ndarray, seen: np.ndarray, expected: np.ndarray, risk: float) -> bool:
    """A feature that is mostly one value can be zeroed and hardly move, yet blind the model."""
    others = np.abs(seen - expected).max()
    is_constant = len(column) > FEWEST_STUCK and (column == column[0]).all()
    return bool(is_constant and others > 0.02 and (1 - others / 2) ** len(column) < risk / 10)


def _cause(
    curve: Curve, column: np.ndarray, expected: np.ndarray, unseen: float | None, most: float
) -> str:
    gaps, present = curve.of(column) - expected, column[~np.isnan(column)]
    size = np.abs(gaps).max()
    if abs(gaps[-1]) > size / 2:
        return f"missing in {1 - len(present) / len(column):.0%}, against {expected[-1]:.0%}"
    if unseen is not None and (share := np.mean(column == unseen)) > size / 2:
        return f"{share:.0%} have values that training never saw"
    if unseen is not None:
        return "always the same value" if np.ptp(present) == 0 else "other shares of its values"
    if np.ptp(present) == 0:
        return f"constant at {present[0]:g}"
    if factor := _unit(curve, column, expected, most):
        smaller = (
            f"{factor:,.0f} times smaller" if factor > 1 else f"{1 / factor:,.0f} times larger"
        )
        return f"{smaller}, as in another unit"
    outside = np.mean((present < curve.edges[0]) | (present > curve.edges[-1]))
    way = "higher" if gaps[np.abs(gaps).argmax()] < 0 else "lower"
    return f"shifted {way}" + (
        f", {outside:.0%} out of the training range" if outside > 0.1 else ""
    )


def _unit(curve: Curve, column: np.ndarray, expected: np.ndarray, most: float) -> float | None:
    """The factor that puts the values back. A coarser unit may have rounded the small ones away."""

    def gap(factor: float, among: np.ndarray) -> float:
        return float(np.abs(curve.of(column * factor) - expected)[:-1][among].max(initial=0))

    is_rounded, fits = bool((column[~np.isnan(column)] % 1 == 0).all()), {}
    for factor in UNITS:
        among = np.abs(curve.edges) >= (2 * factor if is_rounded and factor > 1 else 0)
        if (before := gap(1, among)) > LEAST and (after := gap(factor, among)) < min(
            most, before / 2
        ):
            fits[factor] = after / before
    return min(fits, key=fits.__getitem__, default=None)
