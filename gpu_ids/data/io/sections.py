"""Split a block at headers in the middle of a file, which joined files and rotated logs have."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpu_ids.data.io.decimals import NUMBER
from gpu_ids.data.io.parsers import COMMENT, HEADER, Lines, ParsedBlock
from gpu_ids.data.io.text_format import NUMBER_CELL, TextFormat, format_after_header
from gpu_ids.data.names import column_key

_NAMES_SOUGHT = 100


def numeric_column(text_format: TextFormat) -> int | None:
    """Return the position of a column that holds a number in each of the first rows."""
    for index in reversed(range(len(text_format.names))):
        if text_format.rows and all(NUMBER.fullmatch(row[index]) for row in text_format.rows):
            return index
    return None


def may_hold_header(parsed: ParsedBlock) -> bool:
    """Whether a block is worth searching for a header.

    A header line would have been set aside, or would have turned every numeric column into text.
    """
    has_numbers = any(
        pa.types.is_primitive(column.type) and not column.null_count
        for column in parsed.table.columns
    )
    return bool(parsed.aside) or not has_numbers


class HeaderSection(NamedTuple):
    """Consecutive lines of a block that are under the same header."""

    text_format: TextFormat
    text: bytes
    start: int
    """The number of the block's lines above these."""
    lines: int
    header: bytes
    """The header line just above these lines. It is empty for the section that starts the block."""

    def with_header(self, parsed: ParsedBlock) -> ParsedBlock:
        """Count the header among the lines that were set aside."""
        if not self.header:
            return parsed
        why = COMMENT if self.header.startswith(b"#") else HEADER
        line_numbers = np.append(0, parsed.aside.get(why, parsed.lines[:0]))
        return parsed._replace(aside=parsed.aside | {why: line_numbers})


def split(
    block: bytes, text_format: TextFormat, first_names: Sequence[str], remarks: str
) -> list[HeaderSection]:
    """Cut a block at each header that changes the columns. The list is empty if there is none.

    ``text_format`` applies at the top of the block. ``first_names`` are the names in the file's
    first header, and ``remarks`` is a pattern of the layout's comment lines.
    """
    lines = Lines(block)
    headers = dict(_new_headers(lines, text_format, first_names, remarks))
    if not headers:
        return []
    found = []
    for index, stop in pairwise([-1, *headers, len(lines.text)]):
        start = index + 1
        text = lines.joined(start, stop) + b"\n" if stop > start else b""
        header = lines.text[index].as_py() if index in headers else b""
        found.append(
            HeaderSection(headers.get(index, text_format), text, start, stop - start, header)
        )
    return found


def _new_headers(
    lines: Lines, text_format: TextFormat, first_names: Sequence[str], remarks: str
) -> Iterator[tuple[int, TextFormat]]:
    """Yield the index and the format of each header whose columns differ from those before it."""
    keys = set(map(column_key, first_names)) - {""}
    spellings = (re.findall("[a-zA-Z]+", name) for name in first_names[:_NAMES_SOUGHT])
    names = "|".join("[^a-z]*".join(words) for words in spellings if words)
    is_candidate = lines.matching(f"(?i)^#fields|{names}") & ~lines.matching(NUMBER_CELL)
    for index in is_candidate.nonzero()[0].tolist():
        line = lines.text[index].as_py().decode(errors="replace")
        if remarks and re.fullmatch(remarks, line):
            continue
        found = format_after_header(line, text_format, keys)
        if found and _columns(found) != _columns(text_format):
            text_format = found
            yield index, found


def _columns(text_format: TextFormat) -> list[str]:
    """Return what two formats must share to describe the same columns."""
    return [text_format.separator, text_format.gap, *map(column_key, text_format.names)]
