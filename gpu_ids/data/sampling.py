"""A seeded, stratified sample of rows that may arrive in batches."""

import numpy as np

FEWEST = 5
"""Rows that a rare class keeps, if it has them and the sample has room."""


def quotas(sizes: np.ndarray, rows: int) -> np.ndarray:
    """How many rows of each class to take: in proportion, but leaving no class out."""
    if rows >= sizes.sum():
        return sizes
    floor = np.minimum(sizes, np.clip(rows // (2 * np.count_nonzero(sizes)), 1, FEWEST))
    ideal = sizes * rows / sizes.sum()
    above = np.maximum(ideal - floor, 0)
    ideal = floor + above * max(rows - floor.sum(), 0) / (above.sum() or 1)
    taken = ideal.astype(np.int64)
    taken[np.argsort(taken - ideal, kind="stable")[: max(rows - taken.sum(), 0)]] += 1
    return taken


class Draw:
    """Chooses the n-th row of a class or not, so the sample does not depend on the batches."""

    def __init__(self, sizes: np.ndarray, rows: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._chosen = [
            np.sort(rng.choice(size, quota, replace=False, shuffle=False))
            for size, quota in zip(sizes, quotas(sizes, rows), strict=True)
        ]
        self._seen = np.zeros(len(sizes), np.int64)

    def picks(self, classes: np.ndarray) -> np.ndarray:
        """A mask of the chosen ones among the next rows."""
        picked = np.zeros(len(classes), bool)
        for c in np.flatnonzero(np.bincount(classes)):
            rows, chosen, seen = np.flatnonzero(classes == c), self._chosen[c], self._seen[c]
            first, last = np.searchsorted(chosen, [seen, seen + len(rows)])
            picked[rows[chosen[first:last] - seen]] = True
            self._seen[c] += len(rows)
        return picked
