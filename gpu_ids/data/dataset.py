"""Labelled flows in memory, and where they came from."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from gpu_ids.data.clock import Clock
from gpu_ids.data.sampling import Draw
from gpu_ids.errors import InputError


@dataclass(frozen=True)
class Choices:
    """What the user says about the columns."""

    label: str | None = None
    benign: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


@dataclass(frozen=True)
class SetAside:
    """Rows of a file that were not read as flows."""

    reason: str
    rows: int
    first_line: int


@dataclass(frozen=True)
class Origin:
    """One table that was read."""

    name: str
    dialect: str
    rows: int
    sha256: str
    parser: str
    synthetic: bool = False
    set_aside: tuple[SetAside, ...] = ()
    infinite: dict[str, int] = field(default_factory=dict)
    """Infinite values by column, read as missing."""
    stray: dict[str, int] = field(default_factory=dict)
    """Words among numbers by column, read as missing."""
    corrupt: dict[str, int] = field(default_factory=dict)
    """Durations and rates of flows dated 1970, by column, read as missing."""
    path: str = ""
    """The file's absolute path, or that of the zip which holds it."""
    sampled_from: int | None = None
    """The labelled rows in the table, if ``rows`` are a sample of them."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    X: pd.DataFrame
    """The features, unfilled and unscaled: float64 with NaN for missing, or ``category``.

    Over 500,000 rows, a column is float32 or int32 where that holds its values exactly.
    """
    y: np.ndarray
    """1 for an attack, 0 for a benign flow."""
    labels: pd.Series
    """Each row's class name."""
    excluded: dict[str, str] = field(default_factory=dict)
    """The columns that are not features, each with the reason."""
    label_column: str = "label"
    origins: tuple[Origin, ...] = ()
    """The tables that the rows came from, in order."""
    choices: Choices = field(default_factory=Choices)
    clocks: tuple[Clock | None, ...] = ()
    """Each table's time column, if it has one."""
    read_s: float = 0.0

    @property
    def name(self) -> str:
        names = [origin.name for origin in self.origins] or ["the data"]
        return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")

    @property
    def synthetic(self) -> bool:
        return any(origin.synthetic for origin in self.origins)

    def rows(self, rows: np.ndarray) -> Self:
        """Only these rows. Their times and their files are no longer known."""
        X, labels = (part.iloc[rows].reset_index(drop=True) for part in (self.X, self.labels))
        labels = labels.astype("category").cat.remove_unused_categories()
        return replace(self, X=X, y=self.y[rows], labels=labels, clocks=())

    def sample(self, rows: int, seed: int) -> Self:
        """At most that many rows, with each class in proportion and none left out."""
        if rows >= len(self.y):
            return self
        classes = pd.Categorical(self.labels).codes
        if rows < (count := len(np.unique(classes))):
            raise InputError(
                f"{self.name}: --sample {rows} cannot keep all {count} classes. Raise it."
            )
        picked = Draw(np.bincount(classes), rows, seed).picks(classes)
        drawn, sizes = self.rows(np.flatnonzero(picked)), [origin.rows for origin in self.origins]
        if sum(sizes) != len(picked):
            return drawn
        masks = np.split(picked, np.cumsum(sizes)[:-1])
        origins = tuple(
            replace(origin, rows=int(own.sum()), sampled_from=origin.sampled_from or origin.rows)
            for origin, own in zip(self.origins, masks, strict=True)
        )
        clocks = tuple(
            clock and replace(clock, cells=clock.cells.filter(own))
            for clock, own in zip(self.clocks, masks, strict=False)
        )
        return replace(drawn, origins=origins, clocks=clocks)

    def __repr__(self) -> str:
        kind = "synthetic flows" if self.synthetic else "flows"
        rows, features = self.X.shape
        return f"<Dataset: {rows:,} {kind}, {self.y.sum():,} attacks, {features} features>"
