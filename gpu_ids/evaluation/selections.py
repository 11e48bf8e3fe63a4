"""Is a selector steady, and is it better than chance?"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from gpu_ids.threads import Item


def most_typical_first(lists: Sequence[tuple[Item, ...]]) -> list[tuple[Item, ...]]:
    """The distinct lists, from the one that differs least from all the others.

    One fit's own list is taken, since a vote on each feature could keep two twins, or neither.
    """
    sets = [set(each) for each in lists]
    return sorted(
        dict.fromkeys(lists), key=lambda one: sum(len(set(one) ^ other) for other in sets)
    )


def stability(subsets: Sequence[Collection[int]], features: int) -> float:
    """Nogueira's index: 1 if every fit keeps the same features, about 0 if they are random."""
    fits, kept = len(subsets), np.mean([len(subset) for subset in subsets]) / features
    if fits < 2 or not 0 < kept < 1:
        return np.nan
    often = np.array(list(Counter(j for subset in subsets for j in subset).values())) / fits
    return float(
        1 - fits / (fits - 1) * (often * (1 - often)).sum() / features / (kept * (1 - kept))
    )


def against_random(
    scores: Sequence[float], drawn: Sequence[Sequence[float]]
) -> tuple[int, int, str]:
    """Wins, draws and the answer, from each fit's score and those of its random subsets.

    A selector that is no better than chance wins any number of a fit's draws equally often.
    It is ``yes`` if chance would win this many less than once in twenty.
    """
    wins = sum(
        score > other for score, others in zip(scores, drawn, strict=True) for other in others
    )
    chances = reduce(
        np.convolve, [np.full(len(others) + 1, 1 / (len(others) + 1)) for others in drawn]
    )
    draws = len(chances) - 1
    return (
        wins,
        draws,
        "yes" if chances[wins:].sum() < 0.05 else "no" if 2 * wins <= draws else "unclear",
    )
