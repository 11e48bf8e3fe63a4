"""What is learned from a fold's training rows before any feature is selected."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from gpu_ids.device import HOST, Array, Device
from gpu_ids.threads import in_parallel

SORTING_BYTES = 48
"""The most that a card needs for each value, to sort it with its column."""
FEWEST_MISSING = 5
"""Fewer missing values than this take the median, unless the column has only one other value."""


class Profile(NamedTuple):
    """A column's range once it is filled, and what fills it. With no value, all three are 0."""

    low: float
    high: float
    median: float
    """What a missing value becomes: the median, or a value below the rest if that would hide it."""
    missing: int


@dataclass(frozen=True, eq=False)
class Column:
    """All that is needed to fill, encode and scale one column."""

    profile: Profile
    levels: np.ndarray | None = None
    """For a nominal column, the codes seen in training, ascending."""


@dataclass(frozen=True)
class Cleaning:
    columns: list[Column]
    twin: list[int]
    """For each column, the first that equals it in every training row; often itself."""
    keeps_all: bool = False
    """Where the rows hold no attack: a column that never varies may be just where one differs."""

    def is_constant(self, j: int) -> bool:
        profile = self.columns[j].profile
        return profile.low == profile.high and not self.keeps_all

    def useful(self, candidates: Iterable[int]) -> list[int]:
        """The candidates, less constant ones and copies of an earlier candidate."""
        first: dict[int, int] = {}
        for j in sorted(candidates):
            if not self.is_constant(j):
                first.setdefault(self.twin[j], j)
        return list(first.values())


def clean(X: Array, nominal: Sequence[bool], device: Device = HOST) -> Cleaning:
    """Learn from (n, d) float64 training rows, and fill and recode them in place.

    The host takes a column to a thread. A card takes all the columns together, or as many as fit.
    """
    xp, is_nominal = device.xp, np.array(nominal, bool)
    row_weights = xp.arange(1, 2 * len(X), 2, dtype=np.int32)

    def learn(part: slice) -> list[tuple[Column, int]]:
        columns = device.to_device(X[:, part]).T
        profiles = _profile_and_fill(columns, device)
        levels = _recode(columns, np.flatnonzero(is_nominal[part]), profiles, device)
        if not device.has(X):
            X[:, part] = device.to_host(columns).T
        # Integer sums are exact in any order, so equal columns always get the same checksum.
        high_bits = xp.ascontiguousarray(columns).view(np.int32)[:, 1::2]
        checksums = device.to_host((high_bits * row_weights).sum(axis=1, dtype=np.int32)).tolist()
        return [
            (Column(column_profile, levels.get(j)), checksums[j])
            for j, column_profile in enumerate(profiles)
        ]

    parts = device.each(learn, device.column_parts(X.shape[1], SORTING_BYTES * len(X)))
    columns, checksums = zip(*(column for part in parts for column in part), strict=True)
    keys = list(zip(nominal, checksums, strict=True))
    return Cleaning(list(columns), _twins(X, keys, device))


def fill(X: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """Do to training rows, in place, what ``clean`` did when it learned these columns."""

    def fill_column(j: int) -> None:
        values, (profile, levels) = X[:, j], (columns[j].profile, columns[j].levels)
        if levels is not None:
            values[:] = np.searchsorted(levels, values)
        elif profile.missing:
            values[np.isnan(values)] = profile.median

    in_parallel(fill_column, range(len(columns)))
    return X


def _profile_and_fill(columns: Array, device: Device) -> list[Profile]:
    xp, n = device.xp, columns.shape[1]
    is_missing = xp.isnan(columns)
    # NaN is sorted as infinity: on a card, a NaN whose sign bit is set can come first.
    ordered = xp.fmin(columns, np.inf)
    ordered.sort(axis=1)
    present = n - xp.count_nonzero(is_missing, axis=1)
    middle, reach = (present - 1) // 2, max(1, n // 100)
    ranks = [present * 0, present - 1, middle, present // 2, middle - reach, middle + reach]
    places = xp.minimum(xp.maximum(xp.stack(ranks, 1), 0), n - 1)
    found = xp.where(present[:, None] > 0, xp.take_along_axis(ordered, places, axis=1), 0.0)
    medians = found[:, 2] / 2 + found[:, 3] / 2
    figures = [found[:, 0], found[:, 1], medians, n - present, found[:, 4], found[:, 5]]
    profiles = []
    for low, high, median, lost, *near in device.to_host(xp.stack(figures, axis=1)).tolist():
        # If 1% of the rows hold the median itself, as in a flag that is 1 or blank, filling with
        # it would erase the difference between them and the missing ones.
        is_hidden = low == high or (median in near and lost >= FEWEST_MISSING)
        if is_hidden and 0 < lost < n:
            # The gap is small beside the range, yet large enough to survive in float32.
            below = low - max(min(high - low, 1) or 1, abs(low) / 1000)
            profiles.append(Profile(below, high, below, int(lost)))
        else:
            profiles.append(Profile(low, high, median, int(lost)))
    if any(profile.missing for profile in profiles):
        fills = device.to_device(np.array([profile.median for profile in profiles]))
        xp.copyto(columns, fills[:, None], where=is_missing)
    return profiles


def _recode(
    columns: Array, nominal: np.ndarray, profiles: list[Profile], device: Device
) -> dict[int, np.ndarray]:
    """Number each nominal column's codes from 0. Returns the codes that each has."""
    if not len(nominal):
        return {}
    xp, coded = device.xp, device.to_device(nominal)
    cells = xp.arange(len(coded))[:, None], columns[coded].astype(np.int64)
    seen = xp.zeros((len(coded), int(max(profiles[j].high for j in nominal)) + 1), bool)
    seen[cells] = True
    columns[coded] = (xp.cumsum(seen, axis=1, dtype=np.float64) - 1)[cells]
    return dict(zip(nominal.tolist(), map(np.flatnonzero, device.to_host(seen)), strict=True))


def _twins(X: Array, keys: Sequence[Hashable], device: Device) -> list[int]:
    """Each column is compared with the first that has its key; those that differ, with the next."""
    twin, waiting = list(range(len(keys))), list(range(len(keys)))
    while waiting:
        first: dict[Hashable, int] = {}
        pairs = [(i, j) for j in waiting if (i := first.setdefault(keys[j], j)) != j]
        for part in device.column_parts(len(pairs), SORTING_BYTES * len(X)):
            earlier, later = (device.take(X.T, side) for side in np.transpose(pairs[part]))
            for i, j in compress(pairs[part], device.to_host((earlier == later).all(axis=1))):
                twin[j] = i
        waiting = [j for _, j in pairs if twin[j] == j]
    return twin
