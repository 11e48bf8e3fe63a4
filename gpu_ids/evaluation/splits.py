"""Stratified splits that keep identical rows together.

Flow data is full of duplicates, and a test row that was also trained on flatters a model. So rows
are assigned by *group*: a number that identical rows share.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.sampling import Draw
from gpu_ids.threads import in_parallel, spans

TINY_CLASS = 30
"""A class with fewer rows than this is treated specially when classes are balanced."""
RARE_CLASS = 1000
"""The number of rows of each class that ``sample_keeping_rare`` keeps, if it has so many."""
_PLACED_SINGLY = 256
"""The number of a stratum's largest groups that are placed one by one. They decide the balance."""


def row_groups(X: np.ndarray) -> np.ndarray:
    """The group of each row of a matrix. Groups are numbered by first appearance."""
    return column_groups(list(X.T))


def column_groups(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The group of each row, from a table's columns.

    Rows are told apart by a 64-bit hash. A collision would only keep two different rows together.
    """

    def hash_rows(part: slice) -> np.ndarray:
        hashes = np.zeros(part.stop - part.start, np.uint64)
        for column in (whole[part] for whole in columns):
            # NaNs can differ in their bits, so all are replaced by the same one.
            bits = np.where(np.isnan(column), np.float64("nan"), column).view(np.uint64)
            hashes = pd.util.hash_array(hashes ^ bits, categorize=False) + np.uint64(1)
        return hashes

    parts = spans(len(columns[0]), 32_768, 1 << 20)
    return pd.factorize(np.concatenate(in_parallel(hash_rows, parts)))[0]


def seen_share(groups: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    """The share of the test rows whose group also has a training row."""
    trained = np.zeros(groups.max() + 1, bool)
    trained[groups[train]] = True
    return float(trained[groups[test]].mean())


def balanced(y: np.ndarray, among: np.ndarray, seed: int) -> np.ndarray:
    """Undersample the rows in the mask ``among``, so each class has as many as the smallest.

    The result is a mask. If there are several attack classes, a tiny one stays whole and does not
    set the size of the others. The benign flows are then as many as all the attacks.
    """
    rng = np.random.default_rng(seed)
    sizes = np.bincount(y[among])
    kept = np.zeros(len(y), bool)
    wanted = np.minimum(sizes, sizes[sizes > 0].min())
    if np.count_nonzero(sizes) > 2 and wanted.max() < TINY_CLASS:
        wanted = np.minimum(sizes, sizes[sizes >= TINY_CLASS].min(initial=sizes.max()))
        wanted[0] = min(sizes[0], wanted[1:].sum())
    for c in np.flatnonzero(sizes):
        class_rows = np.flatnonzero(among & (y == c))
        kept[rng.choice(class_rows, wanted[c], replace=False)] = True
    return kept


def inner_folds(groups: np.ndarray, strata: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. With few distinct rows there are fewer folds, so that none is empty."""
    parts = assign_parts(groups, strata, [1 / folds] * folds, seed)
    return (np.cumsum(np.bincount(parts) > 0) - 1)[parts]


def stratified_sample(strata: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """The ascending numbers of that many random rows, with some from every stratum."""
    return np.flatnonzero(Draw(np.bincount(strata), rows, seed).picks(strata))


def sample_keeping_rare(labels: np.ndarray, among: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """A mask of about that many rows from the mask ``among``, and of all those of a rare class."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(labels[among])
    wanted = np.maximum(sizes * rows // sizes.sum(), RARE_CLASS).clip(max=sizes)
    kept = np.zeros(len(labels), bool)
    for c in np.flatnonzero(sizes):
        kept[rng.choice(np.flatnonzero(among & (labels == c)), wanted[c], replace=False)] = True
    return kept


def assign_parts(
    groups: np.ndarray, strata: np.ndarray, shares: Sequence[float], seed: int
) -> np.ndarray:
    """Assign each row to a part, so that each stratum is divided about as ``shares`` says.

    A group is never divided. Stratum 0 is benign. Rare strata are placed first, since they have the
    least room to adjust.
    """
    rng = np.random.default_rng(seed)
    weights = np.array(shares)
    part_of = np.full(groups.max() + 1, -1)
    sizes = np.bincount(strata)
    attacks = np.zeros(len(shares))
    for stratum in np.argsort(sizes, kind="stable"):
        members, rows = np.unique(groups[strata == stratum], return_counts=True)
        placed = part_of[members] >= 0  # a group can also have rows in an earlier stratum
        load = np.bincount(part_of[members[placed]], rows[placed], len(shares)).astype(float)
        waiting = rng.permutation(np.flatnonzero(~placed))
        largest = np.argsort(-rows[waiting], kind="stable")[:_PLACED_SINGLY]
        # Between equally loaded parts, an attack goes where attacks are fewest so far.
        crowding = attacks if stratum else np.bincount(part_of[part_of >= 0], minlength=len(shares))
        for member in waiting[largest]:
            part = np.lexsort((crowding / weights, (load + rows[member] / 2) / weights))[0]
            part_of[members[member]] = part
            load[part] += rows[member]
        # The many small groups are laid end to end, and cut in proportion to each part's room.
        if len(rest := np.delete(waiting, largest)):
            room = np.maximum(weights * sizes[stratum] - load, 0).cumsum()
            middles = (rows[rest].cumsum() - rows[rest] / 2) / rows[rest].sum()
            part_of[members[rest]] = np.searchsorted(room / room[-1], middles)
        if stratum:
            attacks += np.bincount(part_of[members], rows, len(shares))
    return part_of[groups]
