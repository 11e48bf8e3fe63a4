"""A column that grows batch by batch, in the narrowest type that holds its values exactly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpu_ids.data.cells import Cells, Values, as_names, join_names

MAX_NAMES = 2_000
"""Distinct values in a nominal column, and so classes in the label."""
_WIDENING = (np.float32, np.int32, np.float64)


class ColumnBuilder:
    """Whether a column holds numbers or names is decided at the end, over all the files."""

    def __init__(self, likely_rows: int) -> None:
        # Room that is never written takes no memory, while growing would leave holes behind.
        self._numbers, self._rows = np.empty(likely_rows + likely_rows // 8, _WIDENING[0]), 0
        self._names: list[tuple[int, pd.Categorical]] = []
        self._distinct: set[str] = set()
        self.numeric = self.words = 0

    def add(self, cells: Cells) -> None:
        self._make_room(cells.numbers)
        start, self._rows = self._rows, self._rows + len(cells.numbers)
        with np.errstate(all="ignore"):
            np.add(
                cells.numbers, 0.0, self._numbers[start : self._rows], casting="unsafe"
            )  # -0.0 is 0.0
        self.numeric, self.words = self.numeric + cells.numeric, self.words + cells.words
        # Past the limit the column can only be refused or left out, so its names can go.
        if cells.names is not None and len(self._distinct) <= MAX_NAMES:
            self._names.append((start, cells.names))
            self._distinct.update(cells.names.categories)

    @property
    def nonzero(self) -> int:
        return self.numeric - int(np.count_nonzero(self._numbers[: self._rows] == 0))

    def finish(self, is_nominal: bool = False) -> Values:
        self._numbers.resize(self._rows, refcheck=False)
        if not is_nominal:
            return self._numbers
        named = np.zeros(len(self._numbers), bool)
        rows = [start + np.flatnonzero(names.codes >= 0) for start, names in self._names]
        for part in rows:
            named[part] = True
        parts = [names[names.codes >= 0] for _, names in self._names]
        joined = join_names([*parts, as_names(self._numbers[~named].astype(np.float64))])
        codes = np.empty_like(joined.codes)
        codes[np.argsort(~named, kind="stable")] = joined.codes
        return pd.Categorical.from_codes(codes, joined.categories)

    def _make_room(self, values: np.ndarray) -> None:
        held, room = self._numbers[: self._rows], len(self._numbers)
        kind = next(
            kind
            for kind in _WIDENING[_WIDENING.index(held.dtype.type) :]
            if holds_exactly(kind, values) and (kind == held.dtype or holds_exactly(kind, held))
        )
        needed = self._rows + len(values)
        if kind != held.dtype or needed > room:
            self._numbers = np.empty(room if needed <= room else needed + needed // 2, kind)
            self._numbers[: self._rows] = held


def holds_names(parts: Sequence[ColumnBuilder]) -> bool:
    """If most cells are words; or nearly all but the zeros, which then stand for none."""
    words = sum(part.words for part in parts)
    if words > sum(part.numeric for part in parts):
        return True
    return words > 1 and words > 10 * sum(part.nonzero for part in parts)


def holds_exactly(kind: type, values: np.ndarray) -> bool:
    if kind is np.float64:
        return True
    with np.errstate(all="ignore"):
        narrow: np.ndarray = values.astype(kind)
    differs = narrow != values
    return not differs.any() or (kind is np.float32 and bool(np.isnan(values[differs]).all()))
