"""Files to Arrow tables. A backend may bring a parser of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from gpu_ids.data.layout import MAX_LINE, Layout
from gpu_ids.data.sources import Source


class Parsed(NamedTuple):
    table: pa.Table
    """A row for each line after the header, empty lines too, except the ragged ones."""
    parser: str
    ragged: tuple[tuple[int, bool], ...] = ()
    """Lines with the wrong number of cells: each one's number, and whether it was blank."""


Parser = Callable[[Source, Layout | None], Parsed]
"""Reads a text table of the given layout, or Parquet where there is none."""


def parse_with_arrow(source: Source, layout: Layout | None) -> Parsed:
    if layout is None:
        with source.open() as stream:
            return Parsed(
                pyarrow.parquet.read_table(
                    stream if stream.seekable() else pa.py_buffer(stream.read())
                ),
                "pyarrow",
            )
    try:
        return Parsed(_read_text(source, layout, None), "pyarrow")
    except pa.ArrowInvalid:
        ragged = []

    def note(row: Any) -> str:
        text = row.text.strip(f" \t{layout.separator}")
        ragged.append((row.number, text[:1] in ("", layout.comment)))
        return "skip"

    table = _read_text(source, layout, note)
    return Parsed(table, "pyarrow", tuple(ragged))


def _read_text(source: Source, layout: Layout, on_ragged: Callable[[Any], str] | None) -> pa.Table:
    with source.open() as stream:
        return pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=[str(i) for i in range(len(layout.names))],
                skip_rows=layout.skip,
                block_size=4 * MAX_LINE,
                use_threads=on_ragged is None,  # Arrow knows line numbers only on one thread
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=layout.quote,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(decimal_point=layout.decimal),
        )
