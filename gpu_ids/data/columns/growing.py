"""Collect a column batch by batch, in the narrowest type that holds its values exactly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.cells import Cells, Values, as_names, join_names

MAX_NAMES = 2_000
"""The most distinct values that a nominal column, or the label, may have."""
_TYPES_BY_WIDTH = (np.float32, np.int32, np.float64)


class ColumnBuilder:
    """The cells of one column of one file, kept both as numbers and as names.

    Which of the two the column holds is decided at the end, over all the files. ``numeric`` and
    ``words`` count the cells of each kind.
    """

    def __init__(self, likely_rows: int) -> None:
        # Spare capacity takes no memory until it is written, while regrowing fragments the heap.
        self._numbers = np.empty(likely_rows + likely_rows // 8, _TYPES_BY_WIDTH[0])
        self._rows = 0
        self._names: list[tuple[int, pd.Categorical]] = []
        self._distinct: set[str] = set()
        self.numeric = self.words = 0

    def add(self, cells: Cells) -> None:
        """Append a batch of cells."""
        self._make_room(cells.numbers)
        start = self._rows
        self._rows += len(cells.numbers)
        with np.errstate(all="ignore"):  # adding 0.0 while copying turns -0.0 into 0.0
            np.add(cells.numbers, 0.0, out=self._numbers[start : self._rows], casting="unsafe")
        self.numeric += cells.numeric
        self.words += cells.words
        # Past the limit the column can only be refused or left out, so its names can go.
        if cells.names is not None and len(self._distinct) <= MAX_NAMES:
            self._names.append((start, cells.names))
            self._distinct.update(cells.names.categories)

    @property
    def nonzero(self) -> int:
        """The number of cells that hold a number other than zero."""
        return self.numeric - int(np.count_nonzero(self._numbers[: self._rows] == 0))

    def finish(self, is_nominal: bool = False) -> Values:
        """Return the column as numbers or, if ``is_nominal``, with every cell as a name."""
        self._numbers.resize(self._rows, refcheck=False)
        if not is_nominal:
            return self._numbers
        has_name = np.zeros(len(self._numbers), bool)
        rows = [start + np.flatnonzero(names.codes >= 0) for start, names in self._names]
        for part in rows:
            has_name[part] = True
        parts = [names[names.codes >= 0] for _, names in self._names]
        joined = join_names([*parts, as_names(self._numbers[~has_name].astype(np.float64))])
        # The joined rows are those with a name and then the rest. Put them back in the file's
        # order.
        codes = np.empty_like(joined.codes)
        codes[np.argsort(~has_name, kind="stable")] = joined.codes
        return pd.Categorical.from_codes(codes, joined.categories)

    def _make_room(self, values: np.ndarray) -> None:
        """Reallocate the array if it is too short for these values, or its type too narrow."""
        stored = self._numbers[: self._rows]
        capacity = len(self._numbers)
        kind = next(
            kind
            for kind in _TYPES_BY_WIDTH[_TYPES_BY_WIDTH.index(stored.dtype.type) :]
            if holds_exactly(kind, values) and (kind == stored.dtype or holds_exactly(kind, stored))
        )
        needed = self._rows + len(values)
        if kind != stored.dtype or needed > capacity:
            self._numbers = np.empty(capacity if needed <= capacity else needed + needed // 2, kind)
            self._numbers[: self._rows] = stored


def is_nominal_column(parts: Sequence[ColumnBuilder]) -> bool:
    """Whether a column is nominal, given its builder from each file.

    It is if most cells are words, or if nearly all are apart from zeros, which then mean "none".
    """
    words = sum(part.words for part in parts)
    if words > sum(part.numeric for part in parts):
        return True
    return words > 1 and words > 10 * sum(part.nonzero for part in parts)


def holds_exactly(kind: type, values: np.ndarray) -> bool:
    """Whether converting the values to this type changes none of them."""
    if kind is np.float64:
        return True
    with np.errstate(all="ignore"):
        narrow: np.ndarray = values.astype(kind)
    differs = narrow != values
    return not differs.any() or (kind is np.float32 and bool(np.isnan(values[differs]).all()))
