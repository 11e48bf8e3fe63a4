"""Detect the format of a text table from its first lines: separator, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from gpu_ids.data.io.arff import arff_header
from gpu_ids.data.io.decimals import NUMBER, ambiguous_mark_error, find_decimal_mark
from gpu_ids.data.layouts.dialects import ZEEK, header_for
from gpu_ids.data.names import column_key, label_rank
from gpu_ids.errors import InputError

MAX_LINE = 1 << 20
MAX_COLUMNS = 10_000
LISTS = "holds lists or records"
NUMBER_CELL = r"""(^|[,;\t|]) *["']?[-+]?\d[\d.]*["']? *([,;\t|]|$)"""
"""Matches a line that has a number in some cell, and so is not a header."""
_MOST_TORN_LINES = 10
_SAMPLE_LINES = 300  # the lines that the format is detected from
_CLASS_NAMES = ("attack", "malicious", "target")  # which can name a label column, or fill it
Rows = list[list[str]]


@dataclass(frozen=True)
class TextFormat:
    """How to parse one table. Tables that are not text use only the fields about columns."""

    names: tuple[str, ...]
    skip: int
    """The number of lines above the first row of data."""
    separator: str = ","
    decimal: str = "."
    """The decimal mark, or empty if the first lines do not show it."""
    quote: str = '"'
    comment: str = "#"
    unset: tuple[str, ...] = ()
    """The cells that stand for a missing value in any column."""
    gap: str = ""
    """A second separator that some columns use, or empty if there is none."""
    known_as: tuple[str, ...] = ()
    """The layout's column names, if the file's header only numbers the columns."""
    left_out: dict[int, str] = field(default_factory=dict)
    """The columns that the file itself shows not to be features: a reason, by position."""
    implied: tuple[str, ...] = ()
    """The columns that the layout can have, but that no line of this file was seen to fill."""
    doubtful: str = ""
    """An example of a cell, such as 1,234, whose value depends on the decimal mark."""
    rows: Rows = field(default_factory=list)
    """The first rows of data, split into cells."""


def detect_format(
    where: str, lines: list[str], label: str | None, columns: Sequence[str]
) -> TextFormat:
    """Detect a file's format from its first lines.

    ``label`` is the user's name for the label column, and ``columns`` their names for all columns.
    """
    if arff := arff_header(where, lines):
        names, skip = arff
        text_format = TextFormat(names, skip, quote="'", comment="%")
    else:
        text_format = _zeek_format(lines) or _delimited_format(
            where, _first_section(lines), label, columns
        )
    check_width(where, len(text_format.names))
    if not columns:
        return text_format
    if len(columns) != len(text_format.names):
        raise InputError(
            f"{where}: it has {len(text_format.names)} columns, and --columns names "
            f"{len(columns)}. Name each one, in order."
        )
    return replace(text_format, names=tuple(columns), known_as=())


def without_torn_lines(lines: list[str]) -> list[str]:
    """Blank the lines that have fewer cells than the header, if there are only a few.

    A live stream's format is detected from very few lines, so these could outnumber the whole ones.
    """
    header = lines[0]
    if header.startswith("#") or re.search(NUMBER_CELL, header):
        return lines
    separator = max(";\t|,", key=header.count)
    complete = [line if line.count(separator) >= header.count(separator) else "" for line in lines]
    return complete if complete.count("") <= _MOST_TORN_LINES else lines


def format_after_header(
    line: str, previous: TextFormat, keys: Collection[str]
) -> TextFormat | None:
    """Return the format that a header in mid-file starts, or None if the line is not a header.

    The caller has checked that the line holds no number. ``keys`` are the columns of the file's
    first header.
    """
    if zeek := _zeek_format([line]):
        return zeek
    for separator in dict.fromkeys(previous.separator + ";\t|,"):
        (cells,) = _split([line], separator)
        known = len(set(map(column_key, cells)).intersection(keys))
        needed = len(keys) / 2 if line.lstrip().startswith(previous.comment) else 1
        if known > needed and len(cells) <= MAX_COLUMNS:
            return replace(previous, names=tuple(cells), separator=separator, gap="")
    return None


def check_width(where: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{where}: {width:,} columns; the limit is {MAX_COLUMNS:,}. Drop some.")


def line_too_long_error(where: str) -> InputError:
    return InputError(f"{where}: a line is longer than 1 MiB, the limit. Put one flow a line.")


def _zeek_format(lines: list[str]) -> TextFormat | None:
    """Return the format of a Zeek log, or None if its opening comments have no ``#fields`` line."""
    skip = len(lines)
    for index, line in enumerate(lines):
        if line.strip() and not line.strip().startswith("#"):
            skip = index
            break
    header = next((line for line in lines[:skip] if line.startswith("#fields")), None)
    if header is None:
        return None
    separator = header.removeprefix("#fields")[:1]
    gap = "   " if "   " in header else ""  # IoT-23 added its labels after three spaces

    def cells_of(line: str) -> list[str]:
        return (line.replace(gap, separator) if gap else line).split(separator)

    names = tuple(cells_of(header)[1:])
    rows = [row for row in map(cells_of, lines[skip:_SAMPLE_LINES]) if len(row) == len(names)]
    return TextFormat(names, skip, separator, quote="", unset=ZEEK.unset, gap=gap, rows=rows)


def _first_section(lines: list[str]) -> list[str]:
    """Return the lines above a second header, whose rows could otherwise outvote the first's."""
    first: TextFormat | None = None
    for index, (line, following) in enumerate(pairwise(lines[:_SAMPLE_LINES])):
        if re.search(NUMBER_CELL, line) or not re.search(NUMBER_CELL, following):
            continue
        if first:
            below = format_after_header(line, first, set(map(column_key, first.names)) - {""})
            if below and (below.separator, len(below.names)) != (first.separator, len(first.names)):
                return lines[:index]
            continue
        for separator in ";\t|,":
            names, cells = _split([line, following], separator)
            if len(names) == len(cells) > 1 and not first:
                first = TextFormat(tuple(names), index + 1, separator)
    return lines


def _delimited_format(
    where: str, lines: list[str], label: str | None, columns: Sequence[str]
) -> TextFormat:
    """Detect the format of CSV-like text. The separator gives the most rows of equal width."""
    # Decimal commas can make a semicolon file look regular by commas too, so commas come last.
    splits = {separator: _split(lines[:_SAMPLE_LINES], separator) for separator in ";\t|,"}
    separator = max(splits, key=lambda candidate: _commonest_width(splits[candidate])[0])
    rows = splits[separator]
    if (
        _commonest_width(rows)[0] < 2
    ):  # spaces are in titles and dates too, so they are the last resort
        spaced = [line.split(" ") for line in lines[:_SAMPLE_LINES]]
        count, width = _commonest_width(spaced)
        if count >= 2 and width >= 3:
            separator, rows = " ", spaced
    regular_rows, width = _commonest_width(rows)
    if not regular_rows:
        raise InputError(
            f"{where}: no columns were found. Separate them with commas, semicolons or tabs."
        )
    check_width(where, width)
    text_format = _find_header(where, rows, width, label, bool(columns))
    body = [row for row in rows[text_format.skip :] if len(row) == width]
    found = find_decimal_mark(body, separator)
    if not found.mark and separator != ",":  # there, either mark is likely, so look further
        marked = [line for line in lines[_SAMPLE_LINES:] if re.search(r"\d[.,]\d", line)]
        more = _split(marked[:: 1 + len(marked) // (3 * _SAMPLE_LINES)], separator)
        found = find_decimal_mark(body + [row for row in more if len(row) == width], separator)
    if found.is_mixed:
        raise ambiguous_mark_error(where, found.doubtful)
    return replace(
        text_format,
        separator=separator,
        decimal=found.mark,
        doubtful=found.doubtful,
        left_out=dict.fromkeys(found.lists, LISTS),
        rows=body,
    )


def _split(lines: list[str], separator: str) -> Rows:
    """Split lines into trimmed cells. A line that this separator cannot split gives no cells."""
    limit = csv.field_size_limit()
    rows = []
    for line in lines:
        has_huge_cell = len(line) > limit and max(map(len, line.split(separator))) > limit
        if separator in line and not has_huge_cell:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            rows.append([cell.strip() for cell in cells])
        else:
            rows.append([])
    return rows


def _commonest_width(rows: Rows) -> tuple[int, int]:
    """Return how many rows have the commonest number of cells, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _find_header(
    where: str, rows: Rows, width: int, label: str | None, has_given_names: bool
) -> TextFormat:
    """Find the header among the first rows, or the names of a known layout that has none.

    No line that could be a flow is taken for the header, or skipped as lying above it.
    """
    # A title fills few cells, even where a spreadsheet has padded it to the table's width.
    filled_rows = [
        i for i, row in enumerate(rows) if len(row) == width and sum(map(bool, row)) > width / 2
    ]
    if not filled_rows:
        raise InputError(f"{where}: no header was found. Name the columns in the first row.")
    first = rows[filled_rows[0]]
    below = [rows[index] for index in filled_rows[1:]]
    last = below[-20:]
    numeric_columns = [
        j for j in range(width) if sum(_is_number(row[j]) for row in last) > len(last) / 2
    ]

    def is_data(row: list[str]) -> bool:
        judged = [row[j] for j in numeric_columns if row[j] not in ("", "-")] or row
        return sum(map(_is_number, judged)) > len(judged) / 2

    def labels_in(row: list[str]) -> list[str]:
        if label:
            return [cell for cell in row if column_key(cell) == column_key(label)]
        return [cell for cell in row if label_rank(cell) is not None]

    if _only_numbers_columns(first) and (known := header_for(below)):
        is_bare = all(map(_is_number, first)) and not label  # as pandas saves unnamed columns
        return TextFormat(known if is_bare else tuple(first), filled_rows[0] + 1, known_as=known)
    if is_data(first):
        # Columns may be called 0, 1, 2 and label.
        if any(cell.casefold() not in _CLASS_NAMES for cell in labels_in(first)):
            return TextFormat(tuple(first), filled_rows[0] + 1)
        known = ("",) * width if has_given_names else header_for([first, *below])
        if known:
            return TextFormat(known, 0)
        raise InputError(
            f"{where}: line {filled_rows[0] + 1} holds data, not a header with a label column, "
            f"and the layout is not a known one. Name the {width} columns in the first row, or "
            "with --columns."
        )
    # Headings may group the columns above the header. So the header is the first line above the
    # data that names a label column, if any does.
    above = next(
        (n for n, index in enumerate(filled_rows) if numeric_columns and is_data(rows[index])),
        len(filled_rows),
    )
    candidates = [
        index
        for index in filled_rows[:above]
        if index == filled_rows[0] or not any(map(_is_number, rows[index]))
    ]
    named = (
        index
        for index in candidates
        if labels_in(rows[index]) and (index == filled_rows[0] or numeric_columns)
    )
    index = next(named, filled_rows[0])
    return TextFormat(tuple(rows[index]), index + 1)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _only_numbers_columns(row: list[str]) -> bool:
    """Whether a header merely numbers the columns, as 0, 1, 2 or Column1, Column2, Column3 do."""
    stem = row[0].rstrip("01")
    return any(row == [f"{stem}{i + start}" for i in range(len(row))] for start in (0, 1))
