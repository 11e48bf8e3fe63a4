"""What is learned from a fold's training rows before any feature is selected."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gpu_ids.device import Array, Device
from gpu_ids.threads import in_parallel


class Profile(NamedTuple):
    """A column's values, the missing ones aside. With none left, the first three are 0."""

    low: float
    high: float
    median: float
    missing: int


Profiler = Callable[[Array, Device], list[Profile]]
"""Profiles each column of an (n, d) float64 matrix on a device."""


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

    def is_constant(self, j: int) -> bool:
        return self.columns[j].profile.low == self.columns[j].profile.high

    def useful(self, candidates: Iterable[int]) -> list[int]:
        """The candidates, less constant ones and copies of an earlier candidate."""
        first: dict[int, int] = {}
        for j in sorted(candidates):
            if not self.is_constant(j):
                first.setdefault(self.twin[j], j)
        return list(first.values())


def profile_by_sorting(X: Array, device: Device) -> list[Profile]:
    xp = device.xp

    def profile(j: int) -> Profile:
        ordered = xp.sort(X[:, j])  # NaN sorts last
        n = len(ordered) - int(xp.isnan(ordered).sum())
        if not n:
            return Profile(0.0, 0.0, 0.0, len(ordered))
        ranks = device.to_device(np.array([0, n - 1, (n - 1) // 2, n // 2]))
        low, high, below, above = device.to_host(ordered[ranks]).tolist()
        return Profile(low, high, below / 2 + above / 2, len(ordered) - n)

    return device.each(profile, range(X.shape[1]))


def clean(X: Array, nominal: Sequence[bool], profiler: Profiler, device: Device) -> Cleaning:
    """Learn from (n, d) float64 training rows, and fill and recode them in place.

    Rows that are not on the device visit it a few columns at a time.
    """
    settled: list[tuple[Column, int]] = []
    for part in device.parts(X.shape[1], 8 * len(X)):
        slab = device.to_device(X[:, part])
        jobs = zip(range(slab.shape[1]), profiler(slab, device), nominal[part], strict=True)
        settled += device.each(partial(_settle, slab, device), jobs)
        if not device.has(X):
            X[:, part] = device.to_host(slab)
    alike: dict[tuple[bool, int], list[int]] = {}
    twin = []
    for j, (_, checksum) in enumerate(settled):
        earlier = alike.setdefault((nominal[j], checksum), [])
        twin.append(next((i for i in earlier if bool((X[:, i] == X[:, j]).all())), j))
        if twin[j] == j:
            earlier.append(j)
    return Cleaning([column for column, _ in settled], twin)


def fill(X: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """Do to training rows, in place, what ``clean`` did when it learned these columns."""

    def settle(j: int) -> None:
        values, (profile, levels) = X[:, j], (columns[j].profile, columns[j].levels)
        if levels is not None:
            values[:] = np.searchsorted(levels, values)
        elif profile.missing:
            values[np.isnan(values)] = profile.median

    in_parallel(settle, range(len(columns)))
    return X


def _settle(X: Array, device: Device, job: tuple[int, Profile, bool]) -> tuple[Column, int]:
    """Fill or recode one column. Returns what was learned of it, and a checksum."""
    (j, profile, nominal), xp = job, device.xp
    values, levels = X[:, j], None
    if nominal:
        codes = values.astype(np.int64)
        seen = xp.bincount(codes) > 0
        values[:] = (xp.cumsum(seen) - 1)[codes]
        levels = np.flatnonzero(device.to_host(seen))
    elif profile.missing:
        values[:] = xp.where(xp.isnan(values), profile.median, values)
    # Integer sums are exact in any order, so equal columns always get the same checksum.
    return Column(profile, levels), int(xp.ascontiguousarray(values).view(np.int64).sum())
