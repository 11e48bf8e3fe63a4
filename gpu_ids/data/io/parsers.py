"""Parse a block of delimited lines into an Arrow table.

Every line either becomes a row or is set aside with a reason.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpu_ids.data.io.text_format import MAX_LINE, TextFormat

# The reasons for which a line is set aside.
EMPTY = "empty"
COMMENT = "comment"
NO_FLOW = "not a flow"
HEADER = "repeated header"
RAGGED = "wrong number of cells"
OPEN_QUOTE = "unclosed quote"
NOT_JSON = "not a JSON object"
HARMLESS = (EMPTY, COMMENT, NO_FLOW, HEADER)
"""The reasons for lines that never were flows."""
DAMAGED = (RAGGED, OPEN_QUOTE, NOT_JSON)
"""The reasons for lines that may be flows, but cannot be read."""


class ParsedBlock(NamedTuple):
    """The rows parsed from one block, and the lines of it that did not become rows."""

    table: pa.Table
    parser: str
    lines: np.ndarray
    """The line number of each row, from 1."""
    aside: dict[str, np.ndarray]
    """The line numbers of the lines that were set aside, by the reason."""
    all_columns: Callable[[], pa.Table]
    """A function that returns the same rows with every column, if only some were asked for."""
    lacking: frozenset[str] = frozenset()
    """The keys of the columns that the header above these rows does not have."""

    def shifted_by(self, lines: int) -> Self:
        """Return a copy whose line numbers allow for that many lines above the block."""
        aside = {reason: line_numbers + lines for reason, line_numbers in self.aside.items()}
        return self._replace(lines=self.lines + lines, aside=aside)


class Lines:
    """The lines of a block, with a record of those that have been set aside."""

    def __init__(self, block: bytes) -> None:
        text = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\n")
        text = text.replace(b"\xef\xbb\xbf", b"")
        self.text = pc.split_pattern(pa.array([text], pa.binary()), "\n").values
        if pc.max(pc.binary_length(self.text)).as_py() > MAX_LINE:
            raise pa.ArrowInvalid("a line is longer than 1 MiB, the limit")
        self.line_numbers = np.arange(len(self.text)) + 1
        self.aside: dict[str, np.ndarray] = {}

    def matching(self, pattern: str) -> np.ndarray:
        """Return a mask of the remaining lines in which the pattern occurs."""
        return pc.match_substring_regex(self.text, pattern).to_numpy(zero_copy_only=False)

    def set_aside(self, reason: str, mask: np.ndarray) -> None:
        if mask.any():
            self.aside[reason] = self.line_numbers[mask]
            self.text = self.text.filter(~mask)
            self.line_numbers = self.line_numbers[~mask]

    def joined(self, start: int = 0, stop: int | None = None) -> bytes:
        """Return the remaining lines, or a range of them, as one text."""
        ends = [start, len(self.text) if stop is None else stop]
        return pc.binary_join(pa.ListArray.from_arrays(ends, self.text), b"\n")[0].as_py()


def parse_delimited(
    block: bytes,
    line_count: int,
    text_format: TextFormat,
    remarks: str,
    only: Sequence[int],
    as_text: Sequence[int],
) -> ParsedBlock:
    """Parse a block that has ``line_count`` lines.

    ``remarks`` is a pattern of the layout's comment lines. ``only`` gives the positions of the
    columns to read, or is empty for all. The columns at the positions ``as_text`` stay text.
    """
    if text_format.gap:
        block = block.replace(text_format.gap.encode(), text_format.separator.encode())

    def parsed(text: bytes, line_numbers: np.ndarray, aside: dict[str, np.ndarray]) -> ParsedBlock:
        table = _read_csv(text, text_format, only, as_text)
        if len(table) != len(line_numbers):  # empty lines, or a quote that runs on into the next
            raise pa.ArrowInvalid("its lines cannot be told apart")
        return ParsedBlock(
            table,
            "pyarrow",
            line_numbers,
            aside,
            lambda: _read_csv(text, text_format) if only else table,
        )

    # Most blocks have no bad line, which shows when there are as many rows as lines. That misses
    # only an unclosed quote or a row of totals on the last line, so that line is checked first.
    last = block[block.rfind(b"\n", 0, -1) + 1 :]
    if not _is_suspect(last, text_format):
        with suppress(pa.ArrowInvalid):
            return parsed(block, np.arange(line_count) + 1, {})
    lines = _set_aside_bad_lines(Lines(block), text_format, remarks)
    return parsed(lines.joined(), lines.line_numbers, lines.aside)


def _is_suspect(line: bytes, text_format: TextFormat) -> bool:
    """Whether a line has an unclosed quote, or is a row of totals."""
    has_quote = text_format.quote != "" and text_format.quote.encode() in line
    if has_quote and _has_open_quote(Lines(line), text_format).any():
        return True
    return bool(re.match(_totals_row_pattern(text_format).encode(), line))


def _totals_row_pattern(text_format: TextFormat) -> str:
    """Return a pattern for the row of totals that a spreadsheet may end in."""
    return rf'(?i)^"?(grand )?(totals?|sum):?"?\x{ord(text_format.separator):02x}'


def _set_aside_bad_lines(lines: Lines, text_format: TextFormat, remarks: str) -> Lines:
    """Set aside the lines that are empty, are comments, or do not have the table's columns."""
    separator = f"\\x{ord(text_format.separator):02x}"
    lines.set_aside(EMPTY, lines.matching(rf"^[ \t{separator}]*$"))

    def is_ragged() -> np.ndarray:
        quote = text_format.quote
        quoted = f"(^|{separator}){quote}(?:[^{quote}]|{quote}{quote})*{quote}"
        unquoted = pc.replace_substring_regex(lines.text, quoted, r"\1x") if quote else lines.text
        return (
            pc.count_substring(unquoted, text_format.separator).to_numpy()
            != len(text_format.names) - 1
        )

    remark = rf"^\s*{text_format.comment}"
    if remarks:
        remark += f"|^(?:{remarks})$"
    is_remark = lines.matching(remark)
    if is_remark.any():  # one that has the table's columns is a flow after all
        is_remark = is_remark & is_ragged()
    lines.set_aside(COMMENT, is_remark | lines.matching(_totals_row_pattern(text_format)))
    if text_format.quote:
        lines.set_aside(OPEN_QUOTE, _has_open_quote(lines, text_format))
    lines.set_aside(RAGGED, is_ragged())
    return lines


def _has_open_quote(lines: Lines, text_format: TextFormat) -> np.ndarray:
    """Return a mask of the lines with an unclosed quote. As in Arrow, a quote must start a cell."""
    separator = f"\\x{ord(text_format.separator):02x}"
    quote = text_format.quote
    quoted = f"{quote}(?:[^{quote}]|{quote}{quote})*{quote}"
    unquoted = f"[^{quote}{separator}][^{separator}]*"
    cell = f"(?:{quoted})?(?:{unquoted})?"
    return ~lines.matching(f"^{cell}(?:{separator}{cell})*$")


def _read_csv(
    text: bytes, text_format: TextFormat, only: Sequence[int] = (), as_text: Sequence[int] = ()
) -> pa.Table:
    """Parse text with Arrow. The table's columns are named by their positions."""
    names = [str(i) for i in range(len(text_format.names))]
    unset = (
        {"null_values": text_format.unset, "strings_can_be_null": True} if text_format.unset else {}
    )
    return pyarrow.csv.read_csv(
        pa.py_buffer(text or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2 * MAX_LINE),
        pyarrow.csv.ParseOptions(
            delimiter=text_format.separator, quote_char=text_format.quote or False
        ),
        pyarrow.csv.ConvertOptions(
            decimal_point=text_format.decimal or ".",
            include_columns=[names[i] for i in only],
            column_types={names[i]: pa.string() for i in as_text},
            **unset,
        ),
    )
