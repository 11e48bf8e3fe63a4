"""The cheapest features to collect that still pass a test."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from gpu_ids.data.costs import Costs

Passes = Callable[[frozenset[int]], bool]
EVERY_WAY = 6
"""With up to this many things to pay for, every choice of them can be tried."""
EXCHANGES = 8


def cheapest(passes: Passes, costs: Costs, ranked: Sequence[int]) -> frozenset[int]:
    """All the features that the cheapest passing purchase gives, those that then cost nothing more
    included. ``ranked`` has every feature, the most useful first."""
    every = frozenset(ranked)
    # A thing to pay for is known by the features that go if it is not bought.
    things = [
        frozenset(np.flatnonzero(costs.group == g).tolist()) for g in np.flatnonzero(costs.shared)
    ]
    things += [frozenset([j]) for j in ranked if costs.own[j]]
    things = [thing for thing in dict.fromkeys(things) if thing]
    if len(things) <= EVERY_WAY:
        return _by_trying_all(passes, costs, every, things)
    place = {j: at for at, j in enumerate(ranked)}
    things.sort(key=lambda thing: min(map(place.__getitem__, thing)))

    def thinned(kept: frozenset[int], spared: frozenset[int]) -> frozenset[int]:
        """Without each thing that can go: the dearest first, and of equals the least useful."""
        order = sorted(things, key=lambda t: (costs.of(kept - t), -min(map(place.__getitem__, t))))
        return _without(passes, kept, [t for t in order if t & kept and not t & spared])

    best = thinned(every, frozenset())
    # To drop the dearest first may have kept several that together cost more.
    for thing in [thing for thing in things if not thing <= best][:EXCHANGES]:
        if costs.of(thing) < costs.of(best):
            best = min(best, thinned(thinned(best | thing, thing), frozenset()), key=costs.of)
    return best


def _by_trying_all(
    passes: Passes, costs: Costs, every: frozenset[int], things: list[frozenset[int]]
) -> frozenset[int]:
    """From the cheapest up. Whatever lacks a thing that all the rest cannot replace is left out."""
    spare = [thing for thing in things if every - thing and passes(every - thing)]
    choices = (
        every.difference(*gone) for n in range(len(spare), 0, -1) for gone in combinations(spare, n)
    )
    in_order = sorted(filter(None, choices), key=lambda kept: (costs.of(kept), -len(kept)))
    return next(filter(passes, in_order), every)


def _without(passes: Passes, kept: frozenset[int], things: list[frozenset[int]]) -> frozenset[int]:
    """Tries to drop them all at once, and otherwise half by half."""
    left = kept.difference(*things)
    if left == kept or (left and passes(left)):
        return left
    if len(things) == 1:
        return kept
    half = len(things) // 2
    return _without(passes, _without(passes, kept, things[:half]), things[half:])
