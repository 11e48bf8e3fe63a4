"""Headers in mid-file, as joined files and rotated logs have them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpu_ids.data.io.decimals import NUMBER
from gpu_ids.data.io.parsers import COMMENT, HEADER, Lines, Parsed
from gpu_ids.data.io.text_format import NUMBER_CELL, TextFormat, layout_below
from gpu_ids.data.names import column_key

_NAMES_SOUGHT = 100


def numeric_column(layout: TextFormat) -> int | None:
    """Return the position of a column that holds a number in each of the first rows."""
    for at in reversed(range(len(layout.names))):
        if layout.rows and all(NUMBER.fullmatch(row[at]) for row in layout.rows):
            return at
    return None


def may_hold_header(parsed: Parsed) -> bool:
    """Whether a block is worth searching. A header is set aside, or turns numbers into text."""
    has_numbers = any(
        pa.types.is_primitive(column.type) and not column.null_count
        for column in parsed.table.columns
    )
    return bool(parsed.aside) or not has_numbers


class HeaderSection(NamedTuple):
    """Lines of a block that share a layout."""

    layout: TextFormat
    text: bytes
    start: int
    """The number of the block's lines above these."""
    lines: int
    header: bytes
    """The line just above, which gave the layout; empty at the top of the block."""

    def with_header(self, parsed: Parsed) -> Parsed:
        """Count the header among the lines that were set aside."""
        if not self.header:
            return parsed
        why = COMMENT if self.header.startswith(b"#") else HEADER
        places = np.append(0, parsed.aside.get(why, parsed.lines[:0]))
        return parsed._replace(aside=parsed.aside | {why: places})


def split(
    block: bytes, layout: TextFormat, first: Sequence[str], remarks: str
) -> list[HeaderSection]:
    """Cut a block at each header that changes the columns. Return nothing if it has none.

    ``layout`` holds at the block's top, and ``first`` are the names in the file's first header.
    """
    lines = Lines(block)
    headers = dict(_new_headers(lines, layout, first, remarks))
    if not headers:
        return []
    found = []
    for at, stop in pairwise([-1, *headers, len(lines.text)]):
        start = at + 1
        text = lines.joined(start, stop) + b"\n" if stop > start else b""
        header = lines.text[at].as_py() if at in headers else b""
        found.append(HeaderSection(headers.get(at, layout), text, start, stop - start, header))
    return found


def _new_headers(
    lines: Lines, layout: TextFormat, first: Sequence[str], remarks: str
) -> Iterator[tuple[int, TextFormat]]:
    """Yield the index and the layout of each line that names other columns than the one before."""
    keys = set(map(column_key, first)) - {""}
    spellings = (re.findall("[a-zA-Z]+", name) for name in first[:_NAMES_SOUGHT])
    names = "|".join("[^a-z]*".join(words) for words in spellings if words)
    is_candidate = lines.matching(f"(?i)^#fields|{names}") & ~lines.matching(NUMBER_CELL)
    for at in is_candidate.nonzero()[0].tolist():
        line = lines.text[at].as_py().decode(errors="replace")
        if remarks and re.fullmatch(remarks, line):
            continue
        found = layout_below(line, layout, keys)
        if found and _columns(found) != _columns(layout):
            layout = found
            yield at, found


def _columns(layout: TextFormat) -> list[str]:
    return [layout.separator, layout.gap, *map(column_key, layout.names)]
