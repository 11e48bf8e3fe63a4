"""The wrapper's searches over feature subsets: forward selection and best-first search."""

import numpy as np

from gpu_ids.models.base import SubsetScorer

Path = tuple[tuple[int, float], ...]
"""The columns in the order they were added, each with the subset's accuracy after adding it."""

OPEN_LIST = 5
"""The number of unextended subsets that best-first search remembers."""
PATIENCE = 5
"""Best-first search stops after this many extensions in a row without a new best subset."""
MIN_GAIN = 1e-5
"""The smallest rise in accuracy that counts as an improvement."""


def forward(score: SubsetScorer, columns: int, k: int) -> Path:
    """Add the best column, k times. Ties go to the earlier column."""
    path: Path = ()
    for _ in range(k):
        subset = [column for column, _ in path]
        candidates = [j for j in range(columns) if j not in subset]
        merits = score(subset, candidates)
        path += ((candidates[int(np.argmax(merits))], max(merits)),)
    return path


def best_first(score: SubsetScorer, columns: int, k: int) -> Path:
    """WEKA's BestFirst, going forward, to at most k columns.

    It extends the best of the five best subsets not yet extended, and stops when five extensions
    in a row have found no new best. Unlike WEKA's, it never answers with the empty set.
    """
    known: dict[frozenset[int], float] = {}
    waiting: list[Path] = [()]
    best: Path = ()
    stale = 0
    while waiting and stale < PATIENCE:
        path = waiting.pop(0)
        subset = [column for column, _ in path]
        extended = {j: frozenset([*subset, j]) for j in range(columns) if j not in subset}
        new = [j for j, members in extended.items() if members not in known]
        known |= zip((extended[j] for j in new), score(subset, new), strict=True)
        stale += 1
        for j, members in extended.items():
            longer = (*path, (j, known[members]))
            if not best or known[members] > best[-1][1] + MIN_GAIN:
                best, stale = longer, 0
            if len(longer) < k:
                waiting.append(longer)
        waiting = sorted(waiting, key=lambda entry: -entry[-1][1])[:OPEN_LIST]
    return best
