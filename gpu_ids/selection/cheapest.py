"""Search for the features that are cheapest to collect and still pass a test.

A *cost item* is something to pay for: a group of features with a shared cost, or one feature with a
cost of its own. It is represented by the set of features that are lost without it.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from gpu_ids.data.costs import Costs

Passes = Callable[[frozenset[int]], bool]
MAX_EXHAUSTIVE_ITEMS = 6
"""With up to this many cost items, every combination of them is considered."""
EXCHANGES = 8
"""The number of dropped items that the greedy search tries to swap back in."""


def cheapest(passes: Passes, costs: Costs, ranked: Sequence[int]) -> frozenset[int]:
    """The features of the cheapest passing set of cost items, including any that are then free.

    ``ranked`` lists every feature, the most useful first. With many items the search is greedy.
    """
    all_features = frozenset(ranked)
    items = [
        frozenset(np.flatnonzero(costs.group == g).tolist()) for g in np.flatnonzero(costs.shared)
    ]
    items += [frozenset([j]) for j in ranked if costs.own[j]]
    items = [item for item in dict.fromkeys(items) if item]
    if len(items) <= MAX_EXHAUSTIVE_ITEMS:
        return _exhaustive_search(passes, costs, all_features, items)
    rank = {j: at for at, j in enumerate(ranked)}

    def best_rank(item: frozenset[int]) -> int:
        return min(rank[j] for j in item)

    items.sort(key=best_rank)

    def prune(kept: frozenset[int], protected: frozenset[int]) -> frozenset[int]:
        """Drop each item that can go: the most expensive first, and among equals the least
        useful."""
        order = sorted(items, key=lambda item: (costs.of(kept - item), -best_rank(item)))
        droppable = [item for item in order if item & kept and not item & protected]
        return _drop_where_possible(passes, kept, droppable)

    best = prune(all_features, frozenset())
    # Dropping the most expensive item first may have kept several that together cost more.
    for item in [item for item in items if not item <= best][:EXCHANGES]:
        if costs.of(item) < costs.of(best):
            best = min(best, prune(prune(best | item, item), frozenset()), key=costs.of)
    return best


def _exhaustive_search(
    passes: Passes, costs: Costs, all_features: frozenset[int], items: list[frozenset[int]]
) -> frozenset[int]:
    """Test combinations from the cheapest up, always keeping the indispensable items."""
    droppable = [item for item in items if all_features - item and passes(all_features - item)]
    choices = (
        all_features.difference(*dropped)
        for n in range(len(droppable), 0, -1)
        for dropped in combinations(droppable, n)
    )
    in_order = sorted(filter(None, choices), key=lambda kept: (costs.of(kept), -len(kept)))
    return next(filter(passes, in_order), all_features)


def _drop_where_possible(
    passes: Passes, kept: frozenset[int], items: list[frozenset[int]]
) -> frozenset[int]:
    """Drop all the items at once if the rest still passes, and otherwise try each half."""
    left = kept.difference(*items)
    if left == kept or (left and passes(left)):
        return left
    if len(items) == 1:
        return kept
    half = len(items) // 2
    return _drop_where_possible(
        passes, _drop_where_possible(passes, kept, items[:half]), items[half:]
    )
