"""How a text table is laid out: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from gpu_ids.data.io.arff import arff_header
from gpu_ids.data.io.decimals import NUMBER, either_way, evidence_in
from gpu_ids.data.layouts.dialects import ZEEK, header_for
from gpu_ids.data.names import column_key, label_rank
from gpu_ids.errors import InputError

MAX_LINE = 1 << 20
MAX_COLUMNS = 10_000
LISTS = "holds lists or records"
NUMBER_CELL = r"""(^|[,;\t|]) *["']?[-+]?\d[\d.]*["']? *([,;\t|]|$)"""
"""Matches a line that has a number in some cell, which a header has not."""
_FEW_TORN = 10
_LINES = 300  # looked at to tell the layout
_CLASS_NAMES = ("attack", "malicious", "target")  # which can name a label column, or fill it
Rows = list[list[str]]


@dataclass(frozen=True)
class TextFormat:
    names: tuple[str, ...]
    skip: int
    """Lines before the first row of data."""
    separator: str = ","
    decimal: str = "."
    """Empty, if the first lines do not tell."""
    quote: str = '"'
    comment: str = "#"
    unset: tuple[str, ...] = ()
    """Cells that are missing in any column."""
    gap: str = ""
    """What stands for the separator in places."""
    known_as: tuple[str, ...] = ()
    """The layout's own names, where those in the file only number the columns."""
    left_out: dict[int, str] = field(default_factory=dict)
    """By position, the columns that the file itself shows to be no features."""
    implied: tuple[str, ...] = ()
    """The columns that the layout can have, but that no line of this file was seen to fill."""
    doubtful: str = ""
    """A cell such as 1,234."""
    rows: Rows = field(default_factory=list)
    """The first few."""


def sniff(where: str, lines: list[str], label: str | None, columns: Sequence[str]) -> TextFormat:
    """From a file's first lines. ``columns`` are the user's names for them."""
    if arff := arff_header(where, lines):
        layout = TextFormat(*arff, quote="'", comment="%")
    else:
        layout = _zeek(lines) or _delimited(where, _first_section(lines), label, columns)
    check_width(where, len(layout.names))
    if not columns:
        return layout
    if len(columns) != len(layout.names):
        raise InputError(
            f"{where}: it has {len(layout.names)} columns, and --columns names {len(columns)}. "
            "Name each one, in order."
        )
    return replace(layout, names=tuple(columns), known_as=())


def without_torn_lines(lines: list[str]) -> list[str]:
    """Blank a few lines that are narrower than the header, which in a stream's first moment could
    outnumber the sound ones."""
    header = lines[0]
    if header.startswith("#") or re.search(NUMBER_CELL, header):
        return lines
    separator = max(";\t|,", key=header.count)
    sound = [line if line.count(separator) >= header.count(separator) else "" for line in lines]
    return sound if sound.count("") <= _FEW_TORN else lines


def layout_below(line: str, old: TextFormat, keys: Collection[str]) -> TextFormat | None:
    """Return the layout that a header in mid-file starts, or None if the line is no header.

    The line holds no number. ``keys`` are the columns of the file's first header.
    """
    if zeek := _zeek([line]):
        return zeek
    for separator in dict.fromkeys(old.separator + ";\t|,"):
        (cells,) = _split([line], separator)
        known = len(set(map(column_key, cells)).intersection(keys))
        needed = len(keys) / 2 if line.lstrip().startswith(old.comment) else 1
        if known > needed and len(cells) <= MAX_COLUMNS:
            return replace(old, names=tuple(cells), separator=separator, gap="")
    return None


def check_width(where: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{where}: {width:,} columns; the limit is {MAX_COLUMNS:,}. Drop some.")


def too_long(where: str) -> InputError:
    return InputError(f"{where}: a line is longer than 1 MiB, the limit. Put one flow a line.")


def _zeek(lines: list[str]) -> TextFormat | None:
    """IoT-23 added its labels after three spaces, and not after a tab."""
    above = next((i for i, line in enumerate(lines) if line.strip()[:1] not in "#"), len(lines))
    for line in (line for line in lines[:above] if line.startswith("#fields")):
        separator, gap = line[7:8], "   " * ("   " in line)
        names, *rows = (
            (each.replace(gap, separator) if gap else each).split(separator)
            for each in (line, *lines[above:_LINES])
        )
        rows = [row for row in rows if len(row) == len(names) - 1]
        unset = ZEEK.unset
        return TextFormat(
            tuple(names[1:]), above, separator, ".", "", unset=unset, gap=gap, rows=rows
        )
    return None


def _first_section(lines: list[str]) -> list[str]:
    """Return the lines above a second header, whose rows could otherwise outvote the first's."""
    first: TextFormat | None = None
    for at, (line, following) in enumerate(pairwise(lines[:_LINES])):
        if re.search(NUMBER_CELL, line) or not re.search(NUMBER_CELL, following):
            continue
        if first:
            below = layout_below(line, first, set(map(column_key, first.names)) - {""})
            if below and (below.separator, len(below.names)) != (first.separator, len(first.names)):
                return lines[:at]
            continue
        for separator in ";\t|,":
            names, cells = _split([line, following], separator)
            if len(names) == len(cells) > 1 and not first:
                first = TextFormat(tuple(names), at + 1, separator)
    return lines


def _delimited(
    where: str, lines: list[str], label: str | None, columns: Sequence[str]
) -> TextFormat:
    # Decimal commas can make a semicolon file look regular by commas too, so commas come last.
    splits = {separator: _split(lines[:_LINES], separator) for separator in ";\t|,"}
    separator = max(splits, key=lambda candidate: _regularity(splits[candidate])[0])
    rows = splits[separator]
    if _regularity(rows)[0] < 2:  # spaces are in titles and dates too, so they are the last resort
        spaced = [line.split(" ") for line in lines[:_LINES]]
        count, width = _regularity(spaced)
        if count >= 2 and width >= 3:
            separator, rows = " ", spaced
    regular, width = _regularity(rows)
    if not regular:
        raise InputError(
            f"{where}: no columns were found. Separate them with commas, semicolons or tabs."
        )
    check_width(where, width)
    layout = _header(where, rows, width, label, bool(columns))
    body = [row for row in rows[layout.skip :] if len(row) == width]
    found = evidence_in(body, separator)
    if not found.mark and separator != ",":  # there, either mark is likely, so look further
        marked = [line for line in lines[_LINES:] if re.search(r"\d[.,]\d", line)]
        more = _split(marked[:: 1 + len(marked) // (3 * _LINES)], separator)
        found = evidence_in(body + [row for row in more if len(row) == width], separator)
    if found.is_mixed:
        raise either_way(where, found.doubtful)
    return replace(
        layout,
        separator=separator,
        decimal=found.mark,
        doubtful=found.doubtful,
        left_out=dict.fromkeys(found.lists, LISTS),
        rows=body,
    )


def _split(lines: list[str], separator: str) -> Rows:
    limit = csv.field_size_limit()
    return [
        [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
        if separator in line
        and (len(line) <= limit or max(map(len, line.split(separator))) <= limit)
        else []
        for line in lines
    ]


def _regularity(rows: Rows) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header(where: str, rows: Rows, width: int, label: str | None, is_named: bool) -> TextFormat:
    """No line that could be a flow is taken for the header, or left above it."""
    # A title fills few cells, even where a spreadsheet has padded it to the table's width.
    full = [
        i for i, row in enumerate(rows) if len(row) == width and sum(map(bool, row)) > width / 2
    ]
    if not full:
        raise InputError(f"{where}: no header was found. Name the columns in the first row.")
    first, below = rows[full[0]], [rows[at] for at in full[1:]]
    numeric = [
        j
        for j in range(width)
        if 2 * sum(map(_is_number, (row[j] for row in below[-20:]))) > len(below[-20:])
    ]

    def is_data(row: list[str]) -> bool:
        judged = [row[j] for j in numeric if row[j] not in ("", "-")] or row
        return sum(map(_is_number, judged)) > len(judged) / 2

    def labels_in(row: list[str]) -> list[str]:
        if label:
            return [cell for cell in row if column_key(cell) == column_key(label)]
        return [cell for cell in row if label_rank(cell) is not None]

    if _only_numbers_columns(first) and (known := header_for(below)):
        is_bare = all(map(_is_number, first)) and not label  # as pandas saves unnamed columns
        return TextFormat(known if is_bare else tuple(first), full[0] + 1, known_as=known)
    if is_data(first):
        # Columns may be called 0, 1, 2 and label.
        if any(cell.casefold() not in _CLASS_NAMES for cell in labels_in(first)):
            return TextFormat(tuple(first), full[0] + 1)
        if known := ("",) * width if is_named else header_for([first, *below]):
            return TextFormat(known, 0)
        raise InputError(
            f"{where}: line {full[0] + 1} holds data, not a header with a label column, and the "
            f"layout is not a known one. Name the {width} columns in the first row, or with "
            "--columns."
        )
    # Headings may group the columns above the header. So it is the first line before the data that
    # names a label, if any does.
    above = next((n for n, at in enumerate(full) if numeric and is_data(rows[at])), len(full))
    wordy = [at for at in full[:above] if at == full[0] or not any(map(_is_number, rows[at]))]
    named = (at for at in wordy if labels_in(rows[at]) and (at == full[0] or numeric))
    at = next(named, full[0])
    return TextFormat(tuple(rows[at]), at + 1)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _only_numbers_columns(row: list[str]) -> bool:
    """As 0, 1, 2 or Column1, Column2, Column3 do."""
    stem = row[0].rstrip("01")
    return any(row == [f"{stem}{i + start}" for i in range(len(row))] for start in (0, 1))
