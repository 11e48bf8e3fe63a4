"""Clean a fold's training rows before any feature is selected.

Cleaning learns each column's range and fill value, renumbers nominal codes, and finds the columns
that are constant or duplicated.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from gpu_ids.device import HOST, Array, Device
from gpu_ids.threads import in_parallel

SORTING_BYTES = 48
"""The GPU memory that sorting a column takes, at most, in bytes per value."""
MIN_MISSING = 5
"""Fewer missing values than this take the median, unless the column has only one other value."""


class Profile(NamedTuple):
    """A column's range after filling, and its fill value. All are 0 if the column is empty."""

    low: float
    high: float
    median: float
    """What a missing value becomes: the median, or a value below the rest if that would hide it."""
    missing: int
    """The number of missing values."""


@dataclass(frozen=True, eq=False)
class Column:
    """All that is needed to fill, encode and scale one column."""

    profile: Profile
    levels: np.ndarray | None = None
    """For a nominal column, the codes seen in training, ascending."""


@dataclass(frozen=True)
class Cleaning:
    """What was learned about every column of the training rows."""

    columns: list[Column]
    twin: list[int]
    """For each column, the first column that equals it in every training row; often itself."""
    keeps_constant: bool = False
    """Whether constant columns are kept. They are when training on benign rows alone, since an
    attack may differ in exactly such a column."""

    def is_constant(self, j: int) -> bool:
        profile = self.columns[j].profile
        return profile.low == profile.high and not self.keeps_constant

    def useful(self, candidates: Iterable[int]) -> list[int]:
        """The candidate columns that are neither constant nor a copy of an earlier candidate."""
        first: dict[int, int] = {}
        for j in sorted(candidates):
            if not self.is_constant(j):
                first.setdefault(self.twin[j], j)
        return list(first.values())


def clean(X: Array, nominal: Sequence[bool], device: Device = HOST) -> Cleaning:
    """Learn from (n, d) float64 training rows, and fill and recode them in place.

    The host gives each column to a thread. A GPU takes as many columns at once as fit.
    """
    xp = device.xp
    is_nominal = np.array(nominal, bool)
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
    """Fill and recode training rows in place, as ``clean`` did when it learned these columns."""

    def fill_column(j: int) -> None:
        values = X[:, j]
        profile, levels = columns[j].profile, columns[j].levels
        if levels is not None:
            values[:] = np.searchsorted(levels, values)
        elif profile.missing:
            values[np.isnan(values)] = profile.median

    in_parallel(fill_column, range(len(columns)))
    return X


def _profile_and_fill(columns: Array, device: Device) -> list[Profile]:
    """Profile each of the (d, n) columns, and fill its missing values in place."""
    xp = device.xp
    n = columns.shape[1]
    is_missing = xp.isnan(columns)
    # NaN is sorted as infinity: on a card, a NaN whose sign bit is set can come first.
    ordered = xp.fmin(columns, np.inf)
    ordered.sort(axis=1)
    present = n - xp.count_nonzero(is_missing, axis=1)
    middle = (present - 1) // 2
    one_percent = max(1, n // 100)
    # The minimum, the maximum, the two middle values, and the values 1% to either side of them.
    ranks = [
        present * 0,
        present - 1,
        middle,
        present // 2,
        middle - one_percent,
        middle + one_percent,
    ]
    places = xp.minimum(xp.maximum(xp.stack(ranks, 1), 0), n - 1)
    ranked = xp.where(present[:, None] > 0, xp.take_along_axis(ordered, places, axis=1), 0.0)
    medians = ranked[:, 2] / 2 + ranked[:, 3] / 2
    statistics = [ranked[:, 0], ranked[:, 1], medians, n - present, ranked[:, 4], ranked[:, 5]]
    profiles = []
    for low, high, median, missing, *near_median in device.to_host(
        xp.stack(statistics, axis=1)
    ).tolist():
        # If 1% of the rows hold the median itself, as in a flag that is 1 or blank, filling with
        # it would erase the difference between them and the missing ones.
        is_hidden = low == high or (median in near_median and missing >= MIN_MISSING)
        if is_hidden and 0 < missing < n:
            # The gap is small beside the range, yet large enough to survive in float32.
            below = low - max(min(high - low, 1) or 1, abs(low) / 1000)
            profiles.append(Profile(below, high, below, int(missing)))
        else:
            profiles.append(Profile(low, high, median, int(missing)))
    if any(profile.missing for profile in profiles):
        fills = device.to_device(np.array([profile.median for profile in profiles]))
        xp.copyto(columns, fills[:, None], where=is_missing)
    return profiles


def _recode(
    columns: Array, nominal: np.ndarray, profiles: list[Profile], device: Device
) -> dict[int, np.ndarray]:
    """Renumber each nominal column's codes from 0, and return the original codes of each."""
    if not len(nominal):
        return {}
    xp = device.xp
    coded = device.to_device(nominal)
    cells = xp.arange(len(coded))[:, None], columns[coded].astype(np.int64)
    seen = xp.zeros((len(coded), int(max(profiles[j].high for j in nominal)) + 1), bool)
    seen[cells] = True
    columns[coded] = (xp.cumsum(seen, axis=1, dtype=np.float64) - 1)[cells]
    return dict(zip(nominal.tolist(), map(np.flatnonzero, device.to_host(seen)), strict=True))


def _twins(X: Array, keys: Sequence[Hashable], device: Device) -> list[int]:
    """For each column, find the first column that is identical to it.

    Only columns with the same key (a checksum) are compared. After a checksum collision, the
    columns that turned out to differ go into another round.
    """
    twin, waiting = list(range(len(keys))), list(range(len(keys)))
    while waiting:
        first: dict[Hashable, int] = {}
        pairs = [(i, j) for j in waiting if (i := first.setdefault(keys[j], j)) != j]
        for part in device.column_parts(len(pairs), SORTING_BYTES * len(X)):
            earlier_numbers, later_numbers = np.transpose(pairs[part])
            earlier = device.take(X.T, earlier_numbers)
            later = device.take(X.T, later_numbers)
            for i, j in compress(pairs[part], device.to_host((earlier == later).all(axis=1))):
                twin[j] = i
        waiting = [j for _, j in pairs if twin[j] == j]
    return twin
