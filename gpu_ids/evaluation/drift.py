"""Detect drift: whether new, unlabelled flows differ from a sketch of the training flows.

A feature has drifted if it is far from its training distribution, and stays far once the training
classes are mixed in the shares that fit the new flows best. The second condition keeps a mere surge
of attacks from counting as drift. "Far" is measured by the Kolmogorov-Smirnov distance: the largest
gap between two cumulative distributions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu_ids.evaluation.sketch import Curve, Sketch

RISK = 0.05
"""The chance of reporting drift in any feature of flows that have not drifted."""
LEAST_DISTANCE = 0.1
"""The smallest distance that counts as drift, however many flows there are."""
SAMPLE_ROWS = 8192
"""The most flows that are compared. With this many, sampling error is well under
``LEAST_DISTANCE``."""
FEWEST_STUCK = 8
"""A feature is reported as constant only in more flows than this, since a few may agree by
chance."""
UNIT_FACTORS = (1e3, 1e6, 1e9, 1e-3, 1e-6, 1e-9, 100, 0.01, 8, 1 / 8)
"""The factors that are tried when a feature may be in another unit, such as ms for s, or bits."""


@dataclass(frozen=True)
class FeatureDrift:
    """How far one feature of the new flows is from training."""

    drifted: bool
    distance: float
    """The distance from the best-fitting mix of the training classes: 0 is alike, and 1
    disjoint."""
    distance_as_trained: float
    """The distance from the training flows, with their own mix of classes."""
    limit: float
    """The largest distance that does not count as drift."""
    cause: str
    """The likely cause of any drift, in words."""


@dataclass(frozen=True)
class Drift:
    """The comparison of new flows with training, feature by feature."""

    features: list[FeatureDrift]
    mix: np.ndarray
    """The class shares that fit the new flows best, or training's if no feature has moved."""
    is_remixed: bool
    """Whether some feature is far from training, but only because the mix of classes changed."""


class Reservoir:
    """A uniform sample of at most ``SAMPLE_ROWS`` rows of a stream, however it is batched.

    Each row gets a random key, and the rows with the smallest keys are kept.
    """

    def __init__(self, columns: int) -> None:
        self.rows = np.empty((0, columns))
        self.seen = 0
        self._keys = np.empty(0)
        self._rng = np.random.default_rng(0)

    def add(self, *parts: np.ndarray) -> None:
        """Offer a batch of rows. ``parts`` are blocks of its columns, from left to right."""
        keys = self._rng.random(len(parts[0]))
        self.seen += len(keys)
        bound = self._keys.max() if len(self._keys) == SAMPLE_ROWS else 1
        new = np.flatnonzero(keys < bound)
        self._keys = np.append(self._keys, keys[new])
        self.rows = np.vstack([self.rows, np.column_stack([part[new] for part in parts])])
        if len(self._keys) > SAMPLE_ROWS:
            kept = np.argpartition(self._keys, SAMPLE_ROWS)[:SAMPLE_ROWS]
            self._keys = self._keys[kept]
            self.rows = self.rows[kept]


def drift_of(
    sketch: Sketch,
    values: np.ndarray,
    unseen: Sequence[float | None],
    risk: float = RISK,
) -> Drift:
    """Compare the (rows, features) matrix ``values`` with the sketch.

    ``unseen`` has an entry for each feature: the code for a value that training never saw if the
    feature is nominal, and otherwise None.
    """
    n = len(values)
    curves = sketch.curves
    observed = [curve.of(column) for curve, column in zip(curves, values.T, strict=True)]

    def limit_for(mix: np.ndarray) -> float:
        """The two-sample Dvoretzky-Kiefer-Wolfowitz bound, Bonferroni-corrected for features."""
        spread = 1 / max(n, 1) + (mix**2 / np.maximum(sketch.rows, 1)).sum()
        return max(LEAST_DISTANCE, math.sqrt(math.log(4 * len(curves) / risk) / 2 * spread))

    mix = sketch.mix
    has_constant = n > FEWEST_STUCK and (values == values[0]).all(axis=0).any()
    if has_constant or max(_distances(curves, observed, mix)) > limit_for(mix):
        mix = _best_mix(sketch, observed)

    features = []
    is_remixed = False
    for curve, shares, column, code in zip(curves, observed, values.T, unseen, strict=True):
        slack = 0.0 if curve.slack is None else float(curve.slack @ mix)
        expected = curve.shares @ mix
        as_trained = curve.shares @ sketch.mix
        distance = float(np.abs(shares - expected).max())
        distance_as_trained = float(np.abs(shares - as_trained).max())
        has_moved = distance_as_trained > limit_for(sketch.mix) + slack
        limit = limit_for(mix) + slack
        is_stuck = all(
            _is_stuck(column, shares, each, risk / len(curves)) for each in (expected, as_trained)
        )
        drifted = bool(n and ((has_moved and distance > limit) or (is_stuck and not slack)))
        if n and has_moved and not drifted:
            is_remixed = True
        cause = _cause(curve, column, expected, code, limit) if drifted else ""
        features.append(FeatureDrift(drifted, distance, distance_as_trained, limit, cause))
    return Drift(features, mix, is_remixed)


def _distances(curves: list[Curve], observed: list[np.ndarray], mix: np.ndarray) -> list[float]:
    """Each feature's Kolmogorov-Smirnov distance from that mix of the training classes."""
    pairs = zip(curves, observed, strict=True)
    return [np.abs(curve.shares @ mix - shares).max() for curve, shares in pairs]


def _best_mix(sketch: Sketch, observed: list[np.ndarray]) -> np.ndarray:
    """The class shares that best explain the observed distributions.

    It uses iteratively reweighted non-negative least squares, so that features which no mix
    explains count for less and less.
    """
    from scipy.optimize import nnls  # slow to import, and seldom needed

    mix = sketch.mix
    for _ in range(8):
        distances = _distances(sketch.curves, observed, mix)
        matrix, target, weights = [], [], []
        for curve, shares, distance in zip(sketch.curves, observed, distances, strict=True):
            weight = 1 / math.sqrt(len(shares)) / max(distance, LEAST_DISTANCE / 3)
            matrix.append(curve.shares * weight)
            target.append(shares * weight)
            weights.append(weight)
        # One more equation, with a heavy weight, makes the shares add up to 1.
        heavy = 10 * sum(weights)
        matrix.append(np.full(len(mix), heavy))
        target.append(np.array([heavy]))
        fitted = nnls(np.vstack(matrix), np.concatenate(target), maxiter=100 * len(mix))[0]
        mix = fitted / fitted.sum()
    return mix


def _is_stuck(column: np.ndarray, observed: np.ndarray, expected: np.ndarray, risk: float) -> bool:
    """Whether a feature is constant in too many flows for chance.

    A feature that mostly has one value moves only a short distance when it is zeroed, yet that can
    blind the model.
    """
    other_values = np.abs(observed - expected).max()
    is_constant = len(column) > FEWEST_STUCK and (column == column[0]).all()
    return bool(
        is_constant and other_values > 0.02 and (1 - other_values / 2) ** len(column) < risk / 10
    )


def _cause(
    curve: Curve, column: np.ndarray, expected: np.ndarray, unseen: float | None, limit: float
) -> str:
    """The likeliest reason that a feature has drifted, in words."""
    gaps = curve.of(column) - expected
    distance = np.abs(gaps).max()
    present = column[~np.isnan(column)]
    if abs(gaps[-1]) > distance / 2:
        return f"missing in {1 - len(present) / len(column):.0%}, against {expected[-1]:.0%}"
    if unseen is not None:
        if (share := np.mean(column == unseen)) > distance / 2:
            return f"{share:.0%} have values that training never saw"
        return "always the same value" if np.ptp(present) == 0 else "other shares of its values"
    if np.ptp(present) == 0:
        return f"constant at {present[0]:g}"
    if factor := _unit_factor(curve, column, expected, limit):
        if factor > 1:
            return f"{factor:,.0f} times smaller, as in another unit"
        return f"{1 / factor:,.0f} times larger, as in another unit"
    direction = "higher" if gaps[np.abs(gaps).argmax()] < 0 else "lower"
    outside = np.mean((present < curve.edges[0]) | (present > curve.edges[-1]))
    if outside > 0.1:
        return f"shifted {direction}, {outside:.0%} out of the training range"
    return f"shifted {direction}"


def _unit_factor(
    curve: Curve, column: np.ndarray, expected: np.ndarray, limit: float
) -> float | None:
    """The factor that turns the values back into training's unit, if there is one."""

    def distance(factor: float, edges: np.ndarray) -> float:
        return float(np.abs(curve.of(column * factor) - expected)[:-1][edges].max(initial=0))

    is_rounded = bool((column[~np.isnan(column)] % 1 == 0).all())
    distance_left = {}
    for factor in UNIT_FACTORS:
        # A coarser unit may have rounded the small values away, so those are not compared.
        edges = np.abs(curve.edges) >= (2 * factor if is_rounded and factor > 1 else 0)
        before = distance(1, edges)
        if before <= LEAST_DISTANCE:
            continue
        after = distance(factor, edges)
        if after < min(limit, before / 2):
            distance_left[factor] = after / before
    return min(distance_left, key=lambda factor: distance_left[factor], default=None)
