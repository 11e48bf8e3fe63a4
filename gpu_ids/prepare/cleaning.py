"""What is learned from a fold's training rows before any feature is selected."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_ids.device import Array, Device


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
    """Learn from (n, d) float64 training rows, and fill and recode them in place."""
    xp, profiles = device.xp, profiler(X, device)

    def settle(j: int) -> tuple[Column, int]:
        values, levels = X[:, j], None
        if nominal[j]:
            codes = values.astype(np.int64)
            seen = xp.bincount(codes) > 0
            values[:] = (xp.cumsum(seen) - 1)[codes]
            levels = np.flatnonzero(device.to_host(seen))
        elif profiles[j].missing:
            values[:] = xp.where(xp.isnan(values), profiles[j].median, values)
        # Integer sums are exact in any order, so equal columns always get the same checksum.
        return Column(profiles[j], levels), int(xp.ascontiguousarray(values).view(np.int64).sum())

    settled = device.each(settle, range(X.shape[1]))
    alike: dict[tuple[bool, int], list[int]] = {}
    twin = []
    for j, (_, checksum) in enumerate(settled):
        earlier = alike.setdefault((nominal[j], checksum), [])
        twin.append(next((i for i in earlier if bool((X[:, i] == X[:, j]).all())), j))
        if twin[j] == j:
            earlier.append(j)
    return Cleaning([column for column, _ in settled], twin)
