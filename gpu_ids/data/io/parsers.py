"""A block of lines to an Arrow table. Each line becomes a row, or is set aside with a reason."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpu_ids.data.io.text_format import MAX_LINE, TextFormat

EMPTY, COMMENT, NO_FLOW, HEADER = "empty", "comment", "not a flow", "repeated header"
RAGGED, OPEN_QUOTE, NOT_JSON = "wrong number of cells", "unclosed quote", "not a JSON object"
HARMLESS = (EMPTY, COMMENT, NO_FLOW, HEADER)
DAMAGED = (RAGGED, OPEN_QUOTE, NOT_JSON)
"""Lines that may well be flows."""


class Parsed(NamedTuple):
    table: pa.Table
    parser: str
    lines: np.ndarray
    """Where each row is, from 1."""
    aside: dict[str, np.ndarray]
    """The other lines, by the reason."""
    whole: Callable[[], pa.Table]
    """The same rows with every column, where only some were asked for."""
    lacking: frozenset[str] = frozenset()
    """The keys of the columns that the header above these rows does not have."""

    def below(self, lines: int) -> Self:
        aside = {reason: places + lines for reason, places in self.aside.items()}
        return self._replace(lines=self.lines + lines, aside=aside)


class Lines:
    """A block's, from which some are set aside."""

    def __init__(self, block: bytes) -> None:
        text = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").removesuffix(b"\n")
        text = text.replace(b"\xef\xbb\xbf", b"")
        self.text = pc.split_pattern(pa.array([text], pa.binary()), "\n").values
        if pc.max(pc.binary_length(self.text)).as_py() > MAX_LINE:
            raise pa.ArrowInvalid("a line is longer than 1 MiB, the limit")
        self.places, self.aside = np.arange(len(self.text)) + 1, dict[str, np.ndarray]()

    def matching(self, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(self.text, pattern).to_numpy(zero_copy_only=False)

    def set_aside(self, reason: str, which: np.ndarray) -> None:
        if which.any():
            self.aside[reason] = self.places[which]
            self.text, self.places = self.text.filter(~which), self.places[~which]

    def joined(self, start: int = 0, stop: int | None = None) -> bytes:
        ends = [start, len(self.text) if stop is None else stop]
        return pc.binary_join(pa.ListArray.from_arrays(ends, self.text), b"\n")[0].as_py()


def parse_delimited(
    block: bytes,
    count: int,
    layout: TextFormat,
    remarks: str,
    only: Sequence[int],
    as_text: Sequence[int],
) -> Parsed:
    """``count`` lines; with ``only``, just the columns at those positions."""
    block = block.replace(layout.gap.encode(), layout.separator.encode()) if layout.gap else block

    def parsed(text: bytes, places: np.ndarray, aside: dict[str, np.ndarray]) -> Parsed:
        table = _read(text, layout, only, as_text)
        if len(table) != len(places):  # empty lines, or a quote that runs on into the next
            raise pa.ArrowInvalid("its lines cannot be told apart")
        return Parsed(
            table, "pyarrow", places, aside, lambda: _read(text, layout) if only else table
        )

    # Most blocks are sound, and their count of rows shows it. Only on the last line would an open
    # quote swallow nothing.
    last = block[block.rfind(b"\n", 0, -1) + 1 :]
    if not _is_suspect(last, layout):
        with suppress(pa.ArrowInvalid):
            return parsed(block, np.arange(count) + 1, {})
    lines = _sound_lines(Lines(block), layout, remarks)
    return parsed(lines.joined(), lines.places, lines.aside)


def _is_suspect(line: bytes, layout: TextFormat) -> bool:
    has_quote = layout.quote and layout.quote.encode() in line
    is_open = has_quote and _has_open_quote(Lines(line), layout).any()
    return bool(is_open or re.match(_total(layout).encode(), line))


def _total(layout: TextFormat) -> str:
    """The row of sums that a spreadsheet may end in."""
    return rf'(?i)^"?(grand )?(totals?|sum):?"?\x{ord(layout.separator):02x}'


def _sound_lines(lines: Lines, layout: TextFormat, remarks: str) -> Lines:
    separator = f"\\x{ord(layout.separator):02x}"
    lines.set_aside(EMPTY, lines.matching(rf"^[ \t{separator}]*$"))

    def is_ragged() -> np.ndarray:
        q = layout.quote
        quoted = f"(^|{separator}){q}(?:[^{q}]|{q}{q})*{q}"
        bare = pc.replace_substring_regex(lines.text, quoted, r"\1x") if q else lines.text
        return pc.count_substring(bare, layout.separator).to_numpy() != len(layout.names) - 1

    is_remark = lines.matching(rf"^\s*{layout.comment}" + (f"|^(?:{remarks})$" if remarks else ""))
    is_remark = is_remark & is_ragged() if is_remark.any() else is_remark
    lines.set_aside(COMMENT, is_remark | lines.matching(_total(layout)))
    if layout.quote:
        lines.set_aside(OPEN_QUOTE, _has_open_quote(lines, layout))
    lines.set_aside(RAGGED, is_ragged())
    return lines


def _has_open_quote(lines: Lines, layout: TextFormat) -> np.ndarray:
    """A quote counts only at the start of a cell, as in Arrow's parser."""
    s, q = f"\\x{ord(layout.separator):02x}", layout.quote
    cell = f"(?:{q}(?:[^{q}]|{q}{q})*{q})?(?:[^{q}{s}][^{s}]*)?"
    return ~lines.matching(f"^{cell}(?:{s}{cell})*$")


def _read(
    text: bytes, layout: TextFormat, only: Sequence[int] = (), as_text: Sequence[int] = ()
) -> pa.Table:
    names = [str(i) for i in range(len(layout.names))]
    unset = {"null_values": layout.unset, "strings_can_be_null": True} if layout.unset else {}
    return pyarrow.csv.read_csv(
        pa.py_buffer(text or b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, block_size=2 * MAX_LINE),
        pyarrow.csv.ParseOptions(delimiter=layout.separator, quote_char=layout.quote or False),
        pyarrow.csv.ConvertOptions(
            decimal_point=layout.decimal or ".",
            include_columns=[names[i] for i in only],
            column_types={names[i]: pa.string() for i in as_text},
            **unset,
        ),
    )
