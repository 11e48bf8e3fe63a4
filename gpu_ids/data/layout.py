"""How a text table is laid out: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from gpu_ids.data.arff import arff_header
from gpu_ids.data.dialects import header_for
from gpu_ids.data.names import LABEL_KEYS, column_key
from gpu_ids.data.sources import Source
from gpu_ids.errors import InputError

MAX_LINE = 1 << 20
MAX_COLUMNS = 10_000
_LINES = 300  # looked at to tell the layout
_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    skip: int
    """Lines before the first row of data."""
    separator: str = ","
    decimal: str = "."
    quote: str = '"'
    comment: str = ""


def sniff(source: Source, label: str | None) -> Layout:
    lines = _first_lines(source)
    if arff := arff_header(str(source), lines):
        _check_width(source, len(arff[0]))
        return Layout(*arff, quote="'", comment="%")
    lines = lines[:_LINES]
    # Decimal commas can make a semicolon file look regular by commas too, so commas come last.
    splits = {separator: _split(lines, separator) for separator in ";\t|,"}
    separator = max(splits, key=lambda candidate: _regularity(splits[candidate])[0])
    rows = splits[separator]
    regular, width = _regularity(rows)
    if not regular:
        raise InputError(
            f"{source}: no columns were found. Separate them with commas, semicolons or tabs."
        )
    _check_width(source, width)
    # A title fills few cells, even where a spreadsheet has padded it to the table's width.
    full = [i for i, row in enumerate(rows) if len(row) == width and _filled(row) > width / 2]
    if not full:
        raise InputError(f"{source}: no header was found. Name the columns in the first row.")
    names, skip = _header(source, rows, full, label)
    return Layout(names, skip, separator, _decimal_mark(source, rows[skip:]))


def _check_width(source: Source, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source}: {width:,} columns; the limit is {MAX_COLUMNS:,}. Drop some.")


def _first_lines(source: Source) -> list[str]:
    with source.open() as stream:
        head = stream.read(2 * MAX_LINE)
    if b"\0" in head[:4096]:
        raise InputError(
            f"{source}: this is a binary file. Save the flows as UTF-8 CSV or Parquet."
        )
    lines = head.splitlines()
    if max(map(len, lines), default=0) > MAX_LINE:
        raise InputError(f"{source}: a line is longer than 1 MiB, the limit. Put one flow a line.")
    whole = lines[:-1] if len(head) == 2 * MAX_LINE else lines
    decoded = [line.decode("utf-8-sig", errors="replace") for line in whole[: 2 * MAX_COLUMNS]]
    if not any(line.strip() for line in decoded):
        raise InputError(f"{source}: the file is empty. Give a table of labelled flows.")
    return decoded


def _split(lines: list[str], separator: str) -> list[list[str]]:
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


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header(
    source: Source, rows: list[list[str]], full: list[int], label: str | None
) -> tuple[tuple[str, ...], int]:
    labels = {column_key(label)} if label else set(LABEL_KEYS)
    first = rows[full[0]]
    numbered = first == [str(i) for i in range(len(first))]  # as pandas saves unnamed columns
    is_data = sum(bool(_NUMBER.fullmatch(cell)) for cell in first) > len(first) / 2
    if is_data and (names := header_for([rows[at] for at in full[numbered:]])):
        return names, full[0] + numbered
    for at in full:
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in rows[at])
        if labels & set(map(column_key, rows[at])) and (at == full[0] or not numbers):
            return tuple(rows[at]), at + 1
        if is_data:
            raise InputError(
                f"{source}: line {at + 1} holds data, not a header with a label column, and the "
                f"layout is not a known one. Name the {len(first)} columns in the first row."
            )
    return tuple(first), full[0] + 1


def _decimal_mark(source: Source, rows: list[list[str]]) -> str:
    votes: Counter[str] = Counter()
    doubtful = ""
    for cell in {cell for row in rows for cell in row if _NUMBER.fullmatch(cell)}:
        marks = re.findall("[.,]", cell)
        if re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell):  # 1,234: a thousand, or about one?
            doubtful = max(doubtful, cell) if marks == [","] else doubtful
        elif len(marks) == 1 or len(set(marks)) == 2:
            votes[marks[-1]] += 1
        elif re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+", cell):
            votes["."] += 1
    if doubtful and not votes:
        raise InputError(
            f"{source}: in '{doubtful}' the comma could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    return "," if votes[","] > votes["."] else "."
