"""``Dataset``: labelled flows in memory, with a record of the files that they came from."""

import hashlib
import html
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gpu_ids.data.columns.clock import Clock
from gpu_ids.data.layouts.dialects import GENERIC, dialect_named
from gpu_ids.data.names import column_key
from gpu_ids.data.row_order import landmarks_of, places_of
from gpu_ids.data.sampling import Draw
from gpu_ids.errors import InputError
from gpu_ids.packets.formats import PacketCounts
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.threads import in_parallel


@dataclass(frozen=True)
class SetAside:
    """The lines of a file that were not read as flows, for one reason."""

    reason: str
    rows: int
    first_line: int


@dataclass(frozen=True)
class Origin:
    """The record of one table that was read: a file, a member of a zip, or a DataFrame."""

    name: str
    dialect: str
    """The name of the public layout that the table was recognised as, or ``generic``."""
    rows: int
    sha256: str
    parser: str
    """What parsed the table: ``pyarrow``, ``meter`` for a capture, or ``memory`` for no file."""
    synthetic: bool = False
    set_aside: tuple[SetAside, ...] = ()
    infinite: dict[str, int] = field(default_factory=dict)
    """The number of infinite values in each column. They were read as missing."""
    stray: dict[str, int] = field(default_factory=dict)
    """The number of words in each numeric column. They were read as missing."""
    corrupt: dict[str, int] = field(default_factory=dict)
    """The number of values in each column that were read as missing in flows dated 1970."""
    path: str = ""
    """The file's absolute path, or that of the zip which holds it."""
    sampled_from: int | None = None
    """The number of labelled rows in the whole table, if ``rows`` counts only a sample."""
    packets: PacketCounts | None = None
    """What became of the packets, if the flows were measured from a capture."""

    @property
    def extractor(self) -> str:
        """The program that measured the flows, or "" if that is unknown."""
        return dialect_named(self.dialect).extractor


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled flows, as ``load`` returns them.

    ``Dataset(X, y, labels)`` makes one from your own arrays, and every column of ``X`` is then a
    feature.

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
    choices: ReadingOptions = field(default_factory=ReadingOptions)
    clocks: tuple[Clock | None, ...] = ()
    """Each table's time column, if it has one."""
    read_s: float = 0.0
    """The seconds that reading took."""
    samples: tuple[tuple[int, int], ...] = ()
    """The size and the seed of each sample that led to these rows, in order."""
    landmarks: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A few rows as they were read, which show whether ``X`` has been reordered since."""
    folds_case: bool = False
    """Whether nominal values that differ only in letter case have been merged."""
    unused_rules: str = ""
    """A remark on the lines of ``label_rules`` that labelled no flow, if there are any."""

    def __post_init__(self) -> None:
        if not self.origins:
            self._complete_hand_built()

    @property
    def layout(self) -> str:
        """The name of the first table's public layout, or ``generic``."""
        return self.origins[0].dialect

    @property
    def extractors(self) -> list[str]:
        """The programs that are known to have measured the flows."""
        return sorted({origin.extractor for origin in self.origins} - {""})

    @property
    def name(self) -> str:
        """The first table's name, and the number of further tables, for messages."""
        first, *others = self.origins
        return f"{first.name} and {len(others)} more" if others else first.name

    @property
    def synthetic(self) -> bool:
        """Whether any of the flows were generated by ``gpu-ids synth``."""
        return any(origin.synthetic for origin in self.origins)

    def fingerprint(self, features: Sequence[str]) -> str:
        """Return a hash of these features and the labels as they are now, whatever their dtypes."""
        columns = {column_key(str(name)): column for name, column in self.X.items()}
        keys = [key for key in map(column_key, features) if key in columns]
        sums = in_parallel(_checksum, [*map(columns.get, keys), self.labels, pd.Series(self.y)])
        return hashlib.sha256(repr((keys, sums)).encode()).hexdigest()[:16]

    def with_landmarks(self) -> Self:
        """Return a copy that remembers the present order of its rows."""
        return replace(self, landmarks=landmarks_of(self.X))

    def places(self) -> np.ndarray:
        """Return the position at which each row was read, which gives its time and its file."""
        places = places_of(self.X, self.landmarks)
        if places is None:
            raise InputError(
                f"{self.name}: its rows have changed since it was read, so their times and files "
                "are no longer known. Load it again; to reorder its rows, keep the index of X."
            )
        return places

    def rows(self, rows: np.ndarray) -> Self:
        """Return only the rows with these indices. Their times and files are then unknown."""
        X = self.X.iloc[rows].reset_index(drop=True)
        labels = self.labels.iloc[rows].reset_index(drop=True)
        labels = labels.astype("category").cat.remove_unused_categories()
        return replace(self, X=X, y=self.y[rows], labels=labels, clocks=())

    def sample(self, rows: int, seed: int) -> Self:
        """Return a stratified sample of at most that many rows, in which every class occurs."""
        if rows >= len(self.y):
            return self
        classes = pd.Categorical(self.labels).codes
        if rows < (count := len(np.unique(classes))):
            raise InputError(
                f"{self.name}: --sample {rows} cannot keep all {count} classes. Raise it."
            )
        picked = Draw(np.bincount(classes), rows, seed).picks(classes)
        chosen = np.flatnonzero(picked)
        places = places_of(self.X, self.landmarks)
        sizes = [origin.rows for origin in self.origins]
        samples = (*self.samples, (rows, seed))
        if places is None or sum(sizes) != len(picked):  # the rows' files are no longer known
            return replace(self.rows(chosen), samples=samples)
        # Put the rows in the order in which they were read, so each file's are together again.
        drawn = replace(self.rows(chosen[np.argsort(places[chosen])]), samples=samples)
        picked = picked[np.argsort(places)]
        masks = np.split(picked, np.cumsum(sizes)[:-1])
        origins = tuple(
            replace(origin, rows=int(mask.sum()), sampled_from=origin.sampled_from or origin.rows)
            for origin, mask in zip(self.origins, masks, strict=True)
        )
        clocks = tuple(
            replace(clock, cells=clock.cells.filter(mask)) if clock else None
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
        summary = repr(self).removeprefix("<Dataset: ").removesuffix(">")
        return (
            f"<p><b>{html.escape(self.name)}</b>: {summary}. "
            f"Columns left out: {html.escape(left_out)}.</p>"
            f"{classes.to_html(max_cols=20)}{self.X.head().to_html(max_cols=12)}"
        )

    def _complete_hand_built(self) -> None:
        """Give the caller's arrays the types, and the origin, that ``load`` would give them."""
        if np.ndim(self.X) != 2 or np.ndim(self.y) != 1 or np.ndim(self.labels) != 1:
            raise InputError("a Dataset needs a table X, and one column each as y and as labels.")
        X = pd.DataFrame(self.X).rename(columns=str)
        y = pd.Series(self.y)
        labels = pd.Series(self.labels).reset_index(drop=True)
        if X.empty or not len(X) == len(y) == len(labels):
            raise InputError(
                f"X has the shape {X.shape}, y has {len(y):,} rows and labels has {len(labels):,}. "
                "Give a Dataset at least one feature, and one row of each for every flow."
            )
        if not y.isin([0, 1]).all() or labels.isna().any():
            raise InputError(
                "y must be 1 for an attack or 0, and labels must name every row's class."
            )
        if len(set(map(column_key, X.columns))) < X.shape[1]:
            raise InputError("two columns of X have the same name. Rename one.")
        X = X.infer_objects()
        for name in X.columns:
            if not pd.api.types.is_numeric_dtype(X[name]):
                X[name] = X[name].astype("category")
        object.__setattr__(self, "X", X)
        object.__setattr__(self, "y", y.to_numpy(np.int64))
        object.__setattr__(self, "labels", labels.astype(str).astype("category"))
        checksum = hashlib.sha256(self.fingerprint(list(X.columns)).encode()).hexdigest()
        origin = Origin("Dataset", GENERIC.name, len(X), checksum, parser="memory")
        object.__setattr__(self, "origins", (origin,))


def _checksum(column: Any) -> int:
    """Return a CRC-32 of a column's values that does not depend on their dtype."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(np.float64, na_value=np.nan) + 0.0  # a copy, with -0.0 as 0.0
        values[~np.isfinite(values)] = np.nan
        return zlib.crc32(values.data)
    codes, names = pd.factorize(column)
    return zlib.crc32(codes.astype(np.int32).data, zlib.crc32(repr(list(map(str, names))).encode()))
