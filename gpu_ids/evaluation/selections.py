"""Evaluate a feature selector itself: how stable its choices are, and whether it beats chance."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from gpu_ids.threads import Item


def most_typical_first(lists: Sequence[tuple[Item, ...]]) -> list[tuple[Item, ...]]:
    """The distinct lists, starting with the one that differs least from all the others.

    Whole lists are ranked, since a vote on each feature could keep both of two near-duplicate
    features, or neither.
    """
    sets = [set(each) for each in lists]
    return sorted(
        dict.fromkeys(lists), key=lambda one: sum(len(set(one) ^ other) for other in sets)
    )


def stability(subsets: Sequence[Collection[int]], features: int) -> float:
    """Nogueira's stability index: 1 if every fit keeps the same features, about 0 at random.

    It is 1 − (mean variance of a feature's being kept) ÷ (that variance for random subsets).
    """
    fits = len(subsets)
    kept_share = np.mean([len(subset) for subset in subsets]) / features
    if fits < 2 or not 0 < kept_share < 1:
        return np.nan
    frequency = np.array(list(Counter(j for subset in subsets for j in subset).values())) / fits
    variance = fits / (fits - 1) * (frequency * (1 - frequency)).sum() / features
    return float(1 - variance / (kept_share * (1 - kept_share)))


def against_random(
    scores: Sequence[float], drawn: Sequence[Sequence[float]]
) -> tuple[int, int, str]:
    """Test a selector against random subsets. Return its wins, the comparisons, and the answer.

    ``scores`` has the selector's score in each fit, and ``drawn`` those of that fit's random
    subsets. This is an exact stratified rank test: a selector that is no better than chance is
    equally likely to beat any number of a fit's draws. The answer is ``yes`` if p < 0.05, ``no`` if
    it wins at most half, and otherwise ``unclear``.
    """
    wins = sum(
        score > other for score, others in zip(scores, drawn, strict=True) for other in others
    )
    chances = reduce(
        np.convolve, [np.full(len(others) + 1, 1 / (len(others) + 1)) for others in drawn]
    )
    draws = len(chances) - 1
    if chances[wins:].sum() < 0.05:
        return wins, draws, "yes"
    return wins, draws, "no" if 2 * wins <= draws else "unclear"
