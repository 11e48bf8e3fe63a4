"""Draw a seeded, stratified sample from rows that may arrive in batches."""

import numpy as np

MIN_ROWS_PER_CLASS = 5
"""The number of rows that a rare class keeps, if it has them and the sample has room."""


def quotas(sizes: np.ndarray, rows: int) -> np.ndarray:
    """Return how many rows to take from classes of these sizes, to make ``rows`` in all.

    Each class first gets a minimum. The rest is shared in proportion, and rounded by the largest
    remainder method.
    """
    if rows >= sizes.sum():
        return sizes
    floor = np.minimum(sizes, np.clip(rows // (2 * np.count_nonzero(sizes)), 1, MIN_ROWS_PER_CLASS))
    ideal = sizes * rows / sizes.sum()
    above = np.maximum(ideal - floor, 0)
    ideal = floor + above * max(rows - floor.sum(), 0) / (above.sum() or 1)
    taken = ideal.astype(np.int64)
    taken[np.argsort(taken - ideal, kind="stable")[: max(rows - taken.sum(), 0)]] += 1
    return taken


class Draw:
    """A stratified sample, chosen in advance from the size of each class.

    It decides whether the n-th row of each class is in, so the result does not depend on how the
    rows are divided into batches.
    """

    def __init__(self, sizes: np.ndarray, rows: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self._chosen = [
            np.sort(rng.choice(size, quota, replace=False, shuffle=False))
            for size, quota in zip(sizes, quotas(sizes, rows), strict=True)
        ]
        self._seen = np.zeros(len(sizes), np.int64)

    def picks(self, classes: np.ndarray) -> np.ndarray:
        """Return a mask of the sampled rows in the next batch, given each row's class."""
        picked = np.zeros(len(classes), bool)
        for c in np.flatnonzero(np.bincount(classes)):
            rows = np.flatnonzero(classes == c)
            chosen = self._chosen[c]
            seen = self._seen[c]
            first, last = np.searchsorted(chosen, [seen, seen + len(rows)])
            picked[rows[chosen[first:last] - seen]] = True
            self._seen[c] += len(rows)
        return picked
