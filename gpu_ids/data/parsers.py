"""A block of lines to an Arrow table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from gpu_ids.data.layout import MAX_LINE, Layout


class Parsed(NamedTuple):
    table: pa.Table
    """A row for each line, empty lines too, except the ragged ones."""
    parser: str
    ragged: tuple[tuple[int, bool], ...] = ()
    """Lines with the wrong number of cells: each one's place from 1, and whether it was blank."""
    lines_before: int = 0
    """In the file."""


def parse_with_arrow(
    block: bytes, layout: Layout, only: Sequence[int] = (), as_text: Sequence[int] = ()
) -> Parsed:
    """With ``only``, just the columns at those positions."""

    def parse(on_ragged: Callable[[Any], str] | None) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                column_names=[str(i) for i in range(len(layout.names))],
                block_size=2 * MAX_LINE,
                use_threads=on_ragged is None,  # Arrow knows line numbers only on one thread
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=layout.quote,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                decimal_point=layout.decimal,
                include_columns=[str(i) for i in only],
                column_types={str(i): pa.string() for i in as_text},
            ),
        )

    try:
        return Parsed(parse(None), "pyarrow")
    except pa.ArrowInvalid:
        ragged = []

    def note(row: Any) -> str:
        text = row.text.strip(f" \t{layout.separator}")
        ragged.append((row.number, text[:1] in ("", layout.comment)))
        return "skip"

    table = parse(note)
    return Parsed(table, "pyarrow", tuple(ragged))
