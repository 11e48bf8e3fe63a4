"""Labelled flows in memory, and where they came from."""

import hashlib
import html
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gpu_ids.data.columns.clock import Clock
from gpu_ids.data.names import column_key
from gpu_ids.data.row_order import landmarks_of, places_of
from gpu_ids.data.sampling import Draw
from gpu_ids.errors import InputError
from gpu_ids.threads import in_parallel


@dataclass(frozen=True)
class Choices:
    """What the user says about the columns."""

    label: str | None = None
    benign: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    attack: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    """The names, for files that have no header."""
    label_from_name: bool = False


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
    """Labelled flows, as ``load`` returns them.

    Attributes
    ----------
    X : DataFrame
        The features, unfilled and unscaled: float64 with NaN for missing, or ``category``. Over
        500,000 rows, a column is float32 or int32 where that holds its values exactly.
    y : ndarray
        1 for an attack, 0 for a benign flow.
    labels : Series
        Each row's class name.
    excluded : dict
        The columns that are not features, each with the reason.
    origins : tuple of Origin
        The tables that the rows came from, in order.

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> data = gpu_ids.load(pd.DataFrame({"bytes": [40, 900], "label": ["benign", "dos"]}))
    >>> data.y.tolist(), list(data.X)
    ([0, 1], ['bytes'])
    """

    X: pd.DataFrame
    y: np.ndarray
    labels: pd.Series
    excluded: dict[str, str] = field(default_factory=dict)
    label_column: str = "label"
    origins: tuple[Origin, ...] = ()
    choices: Choices = field(default_factory=Choices)
    clocks: tuple[Clock | None, ...] = ()
    """Each table's time column, if it has one."""
    read_s: float = 0.0
    samples: tuple[tuple[int, int], ...] = ()
    """The rows and the seed of each sample that led to these rows, in order."""
    landmarks: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A few rows as they were read, which show whether ``X`` has been reordered since."""
    folds_case: bool = False
    """Whether nominal values that differ only in letter case have been merged."""

    @property
    def layout(self) -> str:
        return self.origins[0].dialect if self.origins else ""

    @property
    def name(self) -> str:
        names = [origin.name for origin in self.origins] or ["the data"]
        return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")

    @property
    def synthetic(self) -> bool:
        return any(origin.synthetic for origin in self.origins)

    def fingerprint(self, features: Sequence[str]) -> str:
        """Of those features and the labels as they are now, whatever types hold them."""
        columns = {column_key(str(name)): column for name, column in self.X.items()}
        keys = [key for key in map(column_key, features) if key in columns]
        sums = in_parallel(_checksum, [*map(columns.get, keys), self.labels, pd.Series(self.y)])
        return hashlib.sha256(repr((keys, sums)).encode()).hexdigest()[:16]

    def with_landmarks(self) -> Self:
        return replace(self, landmarks=landmarks_of(self.X))

    def places(self) -> np.ndarray:
        """Return the place at which each row was read, by which its time and its file are known."""
        places = places_of(self.X, self.landmarks)
        if places is None:
            raise InputError(
                f"{self.name}: its rows have changed since it was read, so their times and files "
                "are no longer known. Load it again; to reorder its rows, keep the index of X."
            )
        return places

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
        chosen, places = np.flatnonzero(picked), places_of(self.X, self.landmarks)
        sizes, samples = [origin.rows for origin in self.origins], (*self.samples, (rows, seed))
        if places is None or sum(sizes) != len(picked):
            return replace(self.rows(chosen), samples=samples)
        drawn = replace(self.rows(chosen[np.argsort(places[chosen])]), samples=samples)
        picked = picked[np.argsort(places)]
        masks = np.split(picked, np.cumsum(sizes)[:-1])
        origins = tuple(
            replace(origin, rows=int(mask.sum()), sampled_from=origin.sampled_from or origin.rows)
            for origin, mask in zip(self.origins, masks, strict=True)
        )
        clocks = tuple(
            clock and replace(clock, cells=clock.cells.filter(mask))
            for clock, mask in zip(self.clocks, masks, strict=False)
        )
        return replace(drawn, origins=origins, clocks=clocks).with_landmarks()

    def __repr__(self) -> str:
        kind = "synthetic flows" if self.synthetic else "flows"
        rows, features = self.X.shape
        return f"<Dataset: {rows:,} {kind}, {self.y.sum():,} attacks, {features} features>"

    def _repr_html_(self) -> str:
        classes = self.labels.value_counts().rename_axis("class").to_frame("rows").T
        left_out = ", ".join(f"{name} ({why})" for name, why in self.excluded.items()) or "none"
        return (
            f"<p><b>{html.escape(self.name)}</b>: {repr(self)[10:-1]}. "
            f"Columns left out: {html.escape(left_out)}.</p>"
            f"{classes.to_html(max_cols=20)}{self.X.head().to_html(max_cols=12)}"
        )


def _checksum(column: Any) -> int:
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan) + 0.0
        values[~np.isfinite(values)] = np.nan
        return zlib.crc32(values.data)
    codes, names = pd.factorize(column)
    return zlib.crc32(codes.astype(np.int32).data, zlib.crc32(repr(list(map(str, names))).encode()))
