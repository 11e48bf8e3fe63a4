"""A table's flows, a batch at a time, for ``load`` and ``score`` alike."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from gpu_ids.data.cells import names_of
from gpu_ids.data.io.batches import Stream
from gpu_ids.data.io.parsers import EMPTY, HEADER, NO_FLOW, Parsed
from gpu_ids.data.names import column_key


@dataclass(frozen=True)
class Batch:
    columns: dict[str, pa.ChunkedArray]
    """By key."""
    lines: np.ndarray
    """Where each row is in the file."""
    aside: dict[str, np.ndarray]
    """The lines that are not among the rows, by the reason."""
    parser: str
    lacking: frozenset[str]
    """The columns that are all missing, because the header above these rows does not have them."""

    def without(self, reason: str, rows: np.ndarray) -> Self:
        """With the rows of that mask set aside."""
        if not rows.any():
            return self
        columns = {key: column.filter(~rows) for key, column in self.columns.items()}
        aside = self.aside | {
            reason: np.append(self.aside.get(reason, self.lines[:0]), self.lines[rows])
        }
        return replace(self, columns=columns, lines=self.lines[~rows], aside=aside)


def read_batches(
    stream: Stream,
    probe: str,
    wanted: Collection[str] = (),
    as_text: Collection[str] = (),
    every_row: bool = False,
) -> Iterator[Batch]:
    """The ``wanted`` columns, or all, less the rows that are no flows unless ``every_row``."""
    keys, (status, no_flow) = list(stream.names), stream.dialect.no_flow or (probe, "")
    if status not in keys:
        status, no_flow = probe, ""
    read = [key for key in keys if not wanted or key in {probe, status, *wanted}]
    only = [keys.index(key) for key in read] if wanted else []
    written = dict(zip(keys, map(column_key, stream.layout.names), strict=True))
    for parsed in stream.batches(only, sorted(map(keys.index, as_text))):
        columns = dict(zip(read, parsed.table.columns, strict=True))
        batch = Batch(columns, parsed.lines, parsed.aside, parsed.parser, parsed.lacking)
        if not every_row:
            is_empty, is_header = _empty_and_headers(columns, probe, written, parsed)
            batch = batch.without(EMPTY, is_empty).without(HEADER, is_header[~is_empty])
        if no_flow and not every_row:
            cells = names_of(batch.columns[status])
            found = [bool(re.fullmatch(no_flow, name.casefold())) for name in cells.categories]
            batch = batch.without(NO_FLOW, np.array([*found, False])[cells.codes])
        yield batch


def _empty_and_headers(
    columns: dict[str, pa.ChunkedArray], probe: str, written: dict[str, str], parsed: Parsed
) -> tuple[np.ndarray, np.ndarray]:
    """Every cell of a row decides, whichever columns are wanted, so that two passes agree. But a
    row is looked at only if those are empty, or its ``probe`` cell holds that column's name."""
    is_empty, is_header = _empty_and_named(columns[probe], written[probe])
    for key, column in columns.items():
        if len(rows := np.flatnonzero(is_empty)):
            is_empty[rows] = _empty_and_named(column.take(rows), written[key])[0]
    if len(suspects := np.flatnonzero(is_empty | is_header)):
        every = columns.values() if len(columns) == len(written) else parsed.whole().columns
        cells = zip(every, written.values(), strict=True)
        empty, named = zip(
            *(_empty_and_named(c.take(suspects), key) for c, key in cells), strict=True
        )
        is_empty[suspects] = np.all(empty, axis=0)
        # A class may be named like its column ("Attack"); a header repeats most of the names.
        is_header[suspects] &= np.sum(named, axis=0) > sum(map(bool, written.values())) / 2
    return is_empty, is_header


def _empty_and_named(column: pa.ChunkedArray, key: str) -> tuple[np.ndarray, np.ndarray]:
    if pa.types.is_primitive(column.type) or pa.types.is_nested(column.type):
        return np.array(column.is_null(nan_is_null=True)), np.zeros(len(column), bool)
    cells = names_of(column)
    is_name = [column_key(name) == key for name in cells.categories]
    is_dash = np.array([*(cells.categories == "-"), True])
    return is_dash[cells.codes], np.array([*is_name, False])[cells.codes]
