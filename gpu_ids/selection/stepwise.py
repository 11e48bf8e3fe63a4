"""Forward selection with small random forests: the ranking that the study's search uses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpu_ids.kernels.subsets import BinnedSample, SubsetForests
from gpu_ids.options import whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection.base import DEFAULT_K, Selector, Training, best
from gpu_ids.selection.cheapest import cheapest
from gpu_ids.selection.inner import ForestFolds
from gpu_ids.selection.pool import RowPool
from gpu_ids.selection.subset_test import subset_test

STEPS = 12
"""How many features are chosen one at a time. The rest follow by their measured gains."""
MAX_CANDIDATES = 200
"""In wider data, a step tries only this many features: those with the highest last gains."""
SCREENING_ROWS, SCREENING_TREES = 6000, 3
"""Every candidate is tried on this many rows, with this many trees in each of two folds."""
FINALISTS = 6
FINAL_ROWS, FINAL_TREES = 15_000, 12
"""The best candidates of the screening are tried again on a new, larger sample."""
COST_TREES = 30
"""The size of the forests that test whether a cheap set of features is good enough."""

Engine = Callable[..., SubsetForests]
"""A backend's constructor of ``SubsetForests``."""


@estimator_fields
class Stepwise(Selector):
    """Adds, one at a time, the feature that most lowers a forest's cross-validated error.

    Rare attack classes weigh more than their share. The order does not depend on ``k``. Where
    the study has costs, the cheapest features that are as good as all come first, and the others
    follow by what each adds to the cost.
    """

    k: int = option(DEFAULT_K, whole())
    engine: Any = None
    categorical_features: Any = None
    random_state: Any = 0

    needs = ("subset-forests",)
    bytes_per_value = 0
    samples_rows = True

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self._seed())
        order = forward_ranking(self.engine, training, rng)
        costs = training.costs
        if costs and len(np.unique(training.y)) > 1:
            passes = subset_test(
                partial(ForestFolds, partial(self.engine, trees=COST_TREES)), training, rng
            )
            cheapest_features = sorted(cheapest(passes, costs, order))
            rest = [j for j in order if j not in cheapest_features]
            order = [
                cheapest_features[j]
                for j in forward_ranking(self.engine, training.only(cheapest_features), rng)
            ]
            while rest:
                order.append(min(rest, key=lambda j: costs.of([*order, j])))
                rest.remove(order[-1])
        scores = scores_of_ranking(order)
        return scores, best(scores, self.k)


def scores_of_ranking(order: list[int]) -> np.ndarray:
    """Scores for d ranked features: d for the first, down to 1 for the last."""
    scores = np.empty(len(order))
    scores[order] = np.arange(len(order), 0, -1)
    return scores


def forward_ranking(engine: Engine, training: Training, rng: np.random.Generator) -> list[int]:
    """Every feature, in the order of forward selection by the cross-validated Brier score."""
    pool = RowPool(training, rng)
    remaining = list(range(len(training.names)))
    if not pool.can_be_learned:
        return remaining

    def forests(sample: BinnedSample, trees: int) -> SubsetForests:
        return engine(sample, trees, seed=int(rng.integers(1 << 31)))

    def row_errors(subset: list[int], trees: int) -> np.ndarray:
        """How far each row's held-out share of its own class is from 1."""
        if pool.size <= SCREENING_ROWS:  # every row is used, so none needs to be preferred
            return np.ones(pool.size)
        sample = pool.every_row()
        shares = forests(sample, trees).shares([subset])[0]
        return 1 - shares[sample.labels, np.arange(pool.size)]

    chosen: list[int] = []
    gains = np.zeros(len(remaining))
    history = []
    errors = errors_with_all = row_errors(remaining, 2 * SCREENING_TREES)
    while len(chosen) < STEPS and len(remaining) > 1:
        candidates = remaining[:MAX_CANDIDATES] if chosen else remaining
        screening = forests(pool.sample(SCREENING_ROWS, errors), SCREENING_TREES)
        losses = screening.losses([[*chosen, j] for j in candidates])
        gains[candidates] = 1 - (losses + 1e-12) / (np.median(losses) + 1e-12)
        history.append(gains.copy())
        finalists = [candidates[i] for i in np.argsort(losses, kind="stable")[:FINALISTS]]

        final = forests(pool.sample(FINAL_ROWS, errors), FINAL_TREES)
        winner = finalists[int(np.argmin(final.losses([[*chosen, j] for j in finalists])))]
        chosen.append(winner)
        remaining = sorted((j for j in remaining if j != winner), key=lambda j: -gains[j])
        errors = errors_with_all + row_errors(chosen, SCREENING_TREES)
    if history:  # one screening is noisy, and the first ones say little about what is still missing
        mean_gains = np.mean(history[len(history) // 3 :], axis=0)
        remaining.sort(key=lambda j: -mean_gains[j])
    return chosen + remaining
