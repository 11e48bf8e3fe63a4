"""Read a table's flows in batches, without its empty rows and repeated headers.

Both ``load`` and ``score`` read through this module, so they agree on which lines are flows.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from gpu_ids.data.cells import names_of
from gpu_ids.data.io.parsers import EMPTY, HEADER, NO_FLOW, ParsedBlock
from gpu_ids.data.io.stream import Stream
from gpu_ids.data.names import column_key


@dataclass(frozen=True)
class Batch:
    """Some consecutive flows of a table, as raw cells."""

    columns: dict[str, pa.ChunkedArray]
    """The cells of each column, by the column's key."""
    lines: np.ndarray
    """The line number of each row."""
    aside: dict[str, np.ndarray]
    """The line numbers of the lines that were set aside, by the reason."""
    parser: str
    lacking: frozenset[str]
    """The columns that are all missing, because the header above these rows does not have them."""

    def without(self, reason: str, rows: np.ndarray) -> Self:
        """Return a copy in which the rows of this mask are set aside for this reason."""
        if not rows.any():
            return self
        columns = {key: column.filter(~rows) for key, column in self.columns.items()}
        already_aside = self.aside.get(reason, self.lines[:0])
        aside = self.aside | {reason: np.append(already_aside, self.lines[rows])}
        return replace(self, columns=columns, lines=self.lines[~rows], aside=aside)


def read_batches(
    stream: Stream,
    probe: str,
    wanted: Collection[str] = (),
    as_text: Collection[str] = (),
    every_row: bool = False,
) -> Iterator[Batch]:
    """Yield batches of the ``wanted`` columns, or of all columns if none is named.

    Rows that are not flows are set aside, unless ``every_row`` is true. ``probe`` is the key of a
    column that is always read, to spot such rows cheaply. The columns in ``as_text`` stay text.
    """
    keys = list(stream.names)
    every_row = every_row or stream.capture is not None  # the meter writes nothing but flows
    # Some layouts have a status column that marks the records which are not flows.
    status, no_flow = probe, ""
    if stream.dialect.no_flow and stream.dialect.no_flow[0] in keys:
        status, no_flow = stream.dialect.no_flow
    read = [key for key in keys if not wanted or key in {probe, status, *wanted}]
    only = [keys.index(key) for key in read] if wanted else []
    header_keys = dict(zip(keys, map(column_key, stream.text_format.names), strict=True))
    for parsed in stream.batches(only, sorted(map(keys.index, as_text))):
        columns = dict(zip(read, parsed.table.columns, strict=True))
        batch = Batch(columns, parsed.lines, parsed.aside, parsed.parser, parsed.lacking)
        if not every_row:
            is_empty, is_header = _empty_and_headers(columns, probe, header_keys, parsed)
            batch = batch.without(EMPTY, is_empty).without(HEADER, is_header[~is_empty])
        if no_flow and not every_row:
            cells = names_of(batch.columns[status])
            found = [bool(re.fullmatch(no_flow, name.casefold())) for name in cells.categories]
            batch = batch.without(NO_FLOW, np.array([*found, False])[cells.codes])
        yield batch


def _empty_and_headers(
    columns: dict[str, pa.ChunkedArray],
    probe: str,
    header_keys: dict[str, str],
    parsed: ParsedBlock,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the empty rows, and one of the rows that repeat the header.

    All the cells of a row decide, whichever columns were asked for, so that two passes over a file
    agree. But the other columns are read only for rows whose wanted cells are empty, or whose
    ``probe`` cell holds that column's name.
    """
    is_empty, is_header = _is_empty_or_key(columns[probe], header_keys[probe])
    for key, column in columns.items():
        rows = np.flatnonzero(is_empty)
        if len(rows):
            is_empty[rows] = _is_empty_or_key(column.take(rows), header_keys[key])[0]
    suspects = np.flatnonzero(is_empty | is_header)
    if len(suspects):
        every_column = (
            columns.values() if len(columns) == len(header_keys) else parsed.all_columns().columns
        )
        empty, named = [], []
        for column, key in zip(every_column, header_keys.values(), strict=True):
            cell_is_empty, cell_is_name = _is_empty_or_key(column.take(suspects), key)
            empty.append(cell_is_empty)
            named.append(cell_is_name)
        is_empty[suspects] = np.all(empty, axis=0)
        # A class may be named like its column ("Attack"); a header repeats most of the names.
        is_header[suspects] &= np.sum(named, axis=0) > sum(map(bool, header_keys.values())) / 2
    return is_empty, is_header


def _is_empty_or_key(column: pa.ChunkedArray, key: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of a column's empty cells, and one of the cells that hold its own name."""
    if pa.types.is_primitive(column.type) or pa.types.is_nested(column.type):
        return np.array(column.is_null(nan_is_null=True)), np.zeros(len(column), bool)
    cells = names_of(column)
    is_name = [column_key(name) == key for name in cells.categories]
    is_dash = np.array([*(cells.categories == "-"), True])
    return is_dash[cells.codes], np.array([*is_name, False])[cells.codes]
