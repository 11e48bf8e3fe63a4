"""A ranking in which each feature makes up for what those before it miss."""

from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.options import whole
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.cheapest import cheapest
from gpu_ids.selection.forest import as_float32
from gpu_ids.selection.judges import subset_test
from gpu_ids.selection.uncorrelated import correlations

STEPS = 12
"""Features that are chosen one at a time. The rest follow by their last importances."""
CLOSE_STEPS = 6
"""In the first of those, where the choice matters most, ``RIVALS`` features are each tried."""
RIVALS = 3
SIDE_ROWS = 3000
CLASS_ROWS = 200
"""A class keeps this many rows, however many classes share the attacks' ``SIDE_ROWS``."""
HARD_ROWS = 2000
TWINS = 0.98
"""The rank correlation above which a feature only repeats another, as a variance does a standard
deviation."""


class Stepwise(Selector):
    """Adds, one at a time, the feature that best sorts out the rows that are still called wrongly.

    Rare attack classes weigh more than their share. The order does not depend on ``k``. Where
    the study has costs, the cheapest features that are as good as all come first, and the others
    follow by what each adds to the cost.
    """

    needs = ("small-forest",)
    bytes_a_value = 0
    options = {"k": whole()}

    def __init__(
        self,
        k: int = DEFAULT_K,
        engine: Any = None,
        categorical_features: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.engine = engine
        self.categorical_features = categorical_features
        self.random_state = random_state

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        rng, d = np.random.default_rng(self._seed()), len(training.names)
        order = self._ranked(training, rng)
        if (costs := training.costs) and len(np.unique(training.y)) > 1:
            passes = subset_test(self.engine(trees=30), training, rng, self._seed())
            bought = sorted(cheapest(passes, costs, order))
            rest = [j for j in order if j not in bought]
            order = [bought[j] for j in self._ranked(training.only(bought), rng)]
            while rest:
                order.append(min(rest, key=lambda j: costs.of([*order, j])))
                rest.remove(order[-1])
        scores = np.empty(d)
        scores[order] = np.arange(d, 0, -1)
        return scores, best(scores, self.k)

    def _ranked(self, training: Training, rng: np.random.Generator) -> list[int]:
        rows, weights = _sample(training.classes_named, rng)
        X = as_float32(training.device.to_host(training.device.take(training.X, rows)))
        y = (training.classes_named[rows] > 0).astype(np.int64)
        return self._order(X, y, weights, rng) if y.min() < y.max() else list(range(X.shape[1]))

    def _order(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> list[int]:
        ranks = pd.DataFrame(X[:: 1 + len(X) // 1500]).rank().to_numpy()
        are_twins = np.abs(correlations(ranks)) >= TWINS
        chosen, errors = list[int](), np.ones(len(y))
        for step in range(min(STEPS, X.shape[1])):
            chances = weights * (errors + 0.01)  # rows that are called rightly keep a small say
            hard = rng.choice(
                len(y), min(HARD_ROWS, 4 * len(y)), p=chances / np.bincount(y, chances)[y] / 2
            )
            importances = self._fitted(X[hard], y[hard], 24).feature_importances_
            waiting = _twins_last(np.argsort(-importances, kind="stable"), chosen, are_twins)
            rivals = waiting[: RIVALS if step < CLOSE_STEPS else 1]
            rivals = [j for j in rivals if not are_twins[j, chosen].any()] or rivals[:1]
            tried = [self._errors(X[:, [*chosen, j]], y) for j in rivals]
            winner = int(np.argmin([(weights * each**2).sum() for each in tried]))
            chosen, errors = [*chosen, rivals[winner]], tried[winner]
        return chosen + _twins_last(np.array(waiting), chosen, are_twins)

    def _errors(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """How far each row's score is from its class, by a forest fitted to the other half."""
        errors = np.empty(len(y))
        for half in (0, 1):
            forest = self._fitted(X[1 - half :: 2], y[1 - half :: 2], 6)
            scores = forest.predict_prepared(np.asfortranarray(X[half::2]))[:, 1]
            errors[half::2] = np.abs(scores - y[half::2])
        return errors

    def _fitted(self, X: np.ndarray, y: np.ndarray, trees: int) -> Any:
        forest = self.engine(trees=trees, random_state=self._seed())
        return forest.fit_prepared(np.asfortranarray(X), y, 2, np.zeros(X.shape[1], bool))


def _sample(classes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows, class after class, and their weights. Each side weighs 1, and within it a class weighs
    as the root of its size, up to ``HARD_ROWS``."""
    sizes = np.bincount(classes)
    attack_classes = int(np.count_nonzero(sizes[1:]))
    taken = np.minimum(sizes, max(CLASS_ROWS, SIDE_ROWS // max(attack_classes, 1)))
    taken[0] = min(sizes[0], SIDE_ROWS)
    rows = np.concatenate(
        [rng.choice(np.flatnonzero(classes == c), n, replace=False) for c, n in enumerate(taken)]
    )
    weights = np.repeat(np.sqrt(np.minimum(sizes, HARD_ROWS)) / np.maximum(taken, 1), taken)
    sides = classes[rows].clip(0, 1)
    return rows, weights / np.bincount(sides, weights)[sides]


def _twins_last(order: np.ndarray, chosen: list[int], are_twins: np.ndarray) -> list[int]:
    """The features not yet chosen, in that order, but those that repeat an earlier one last."""
    fresh, twins, is_repeated = list[int](), list[int](), np.array(are_twins[chosen].any(axis=0))
    for j in (j for j in order.tolist() if j not in chosen):
        if is_repeated[j]:
            twins.append(j)
        else:
            fresh.append(j)
            is_repeated |= are_twins[j]
    return fresh + twins
