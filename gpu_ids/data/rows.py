"""A table's flows, a batch at a time, for ``load`` and ``score`` alike."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from gpu_ids.data.batches import Stream
from gpu_ids.data.cells import names_of
from gpu_ids.data.names import column_key

RAGGED = "wrong number of cells"


@dataclass(frozen=True)
class Batch:
    columns: dict[str, pa.ChunkedArray]
    """By key."""
    lines: np.ndarray
    """Where each row is in the file."""
    aside: dict[str, np.ndarray]
    """The lines that are not among the rows, by the reason."""
    parser: str

    def without(self, reason: str, rows: np.ndarray) -> Self:
        """With the rows of that mask set aside."""
        if not rows.any():
            return self
        columns = {key: column.filter(~rows) for key, column in self.columns.items()}
        aside = self.aside | {reason: np.append(self.aside.get(reason, []), self.lines[rows])}
        return replace(self, columns=columns, lines=self.lines[~rows], aside=aside)


def read_batches(
    stream: Stream,
    probe: str,
    wanted: Collection[str] = (),
    as_text: Collection[str] = (),
    every_row: bool = False,
) -> Iterator[Batch]:
    """The ``wanted`` columns, or all, less empty rows and repeated headers unless ``every_row``.

    A row gets a closer look only if its ``probe`` cell is empty or holds that column's name.
    """
    keys = list(stream.names)
    # The same few cells decide, whichever columns are wanted, so that two passes agree.
    witnesses = {keys[0], keys[keys.index(probe) - 1], keys[-1]} - {probe}
    read = [key for key in keys if not wanted or key in {probe, *wanted, *witnesses}]
    as_text = {*as_text, *(witnesses - {*wanted} if wanted else ())}
    only = [keys.index(key) for key in read] if wanted else []
    written = dict(zip(keys, map(column_key, stream.layout.names), strict=True))
    for parsed in stream.batches(only, sorted(map(keys.index, as_text))):
        ragged, blank = np.array(parsed.ragged, int).reshape(-1, 2).T
        lines = np.delete(np.arange(len(parsed.table) + len(ragged)), ragged - 1) + 1
        ragged, lines = ragged + parsed.lines_before, lines + parsed.lines_before
        aside = {"empty": ragged[blank == 1], RAGGED: ragged[blank == 0]}
        batch = Batch(
            dict(zip(read, parsed.table.columns, strict=True)), lines, aside, parsed.parser
        )
        is_empty, is_header = _empty_and_named(batch.columns[probe], written[probe])
        if not every_row and len(suspects := np.flatnonzero(is_empty | is_header)):
            cells = {
                key: _empty_and_named(column.take(suspects), written[key])
                for key, column in batch.columns.items()
            }
            is_empty[suspects] = np.all([empty for empty, _ in cells.values()], axis=0)
            # A class may be named like its column ("Attack"); a header repeats other names too.
            is_header[suspects] &= np.any([cells[key][1] for key in witnesses or [probe]], axis=0)
            batch = batch.without("empty", is_empty).without(
                "repeated header", is_header[~is_empty]
            )
        yield batch


def _empty_and_named(column: pa.ChunkedArray, key: str) -> tuple[np.ndarray, np.ndarray]:
    if pa.types.is_primitive(column.type) or pa.types.is_nested(column.type):
        return np.array(column.is_null(nan_is_null=True)), np.zeros(len(column), bool)
    cells = names_of(column)
    is_name = [column_key(name) == key for name in cells.categories]
    return cells.isna(), np.array([*is_name, False])[cells.codes]
