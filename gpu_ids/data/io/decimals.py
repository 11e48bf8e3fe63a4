"""Infer whether a table's numbers are written with a decimal point or a decimal comma."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpu_ids.errors import InputError

NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or about one?
_DOTS_AS_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_COMMAS_AS_THOUSANDS = re.compile(r"[+-]?\d{1,3}(,\d{3})+")


class DecimalEvidence(NamedTuple):
    """What a sample of rows shows about the decimal mark."""

    mark: str
    """The decimal mark, or empty if no cell shows it."""
    doubtful: str
    """A cell whose comma or dot could mark decimals or thousands, if there is one."""
    lists: frozenset[int]
    """The positions of the columns in which commas separate the items of a list."""
    is_mixed: bool = False
    """Whether dots mark thousands in one column and decimals in another."""


def find_decimal_mark(rows: Sequence[Sequence[str]], separator: str) -> DecimalEvidence:
    """Find the decimal mark from rows that all have the same number of cells."""
    evidence = _vote_on_mark(rows)
    if evidence.mark == ",":
        return evidence
    # Look for a column in which dots mark thousands, which implies a decimal comma.
    for column in zip(*rows, strict=True):
        if "." not in "".join(column):
            continue
        if not all("." not in cell or _DOTS_AS_THOUSANDS.fullmatch(cell) for cell in column):
            continue
        dotted = {cell for cell in column if cell.count(".") == 1}
        whole = {cell for cell in column if cell.isdecimal() and cell.strip("0")}
        if not dotted or any(len(cell) > 3 for cell in whole):
            continue
        # Three decimals in every cell over 999, and none in any other: those are thousands.
        if len(whole) >= 3 and len(dotted) >= 5:
            if evidence.mark:
                return evidence._replace(mark="", doubtful=min(dotted), is_mixed=True)
            return evidence._replace(mark=",")
        if separator == ";" and not evidence.mark:
            evidence = evidence._replace(doubtful=evidence.doubtful or min(dotted))
    return evidence


def _vote_on_mark(rows: Sequence[Sequence[str]]) -> DecimalEvidence:
    """Let each distinct number whose punctuation is unambiguous vote for a decimal mark."""
    if not any("," in "".join(row) for row in rows):  # the usual case, which one cell settles
        with_one_dot = (cell for row in rows for cell in row if cell.count(".") == 1)
        is_sure = any(
            NUMBER.fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell) for cell in with_one_dot
        )
        return DecimalEvidence("." if is_sure else "", "", frozenset())
    votes = Counter[str]()
    doubtful = ""
    lists = set()
    for position, column in enumerate(zip(*rows, strict=True)):
        cells = [cell for cell in set(column) if NUMBER.fullmatch(cell)]
        if sum(map(_is_list, cells)) > len(cells) / 50:
            lists.add(position)
            continue
        for cell in cells:
            marks = re.findall("[.,]", cell)
            if _AMBIGUOUS.fullmatch(cell):
                if marks == [","]:
                    doubtful = max(doubtful, cell)  # the same cell, whatever the set's order
            elif len(marks) == 1 or len(set(marks)) == 2:
                votes[marks[-1]] += 1
            elif _COMMAS_AS_THOUSANDS.fullmatch(cell):
                votes["."] += 1
    mark = ""
    if votes:
        mark = "," if votes[","] > votes["."] else "."
    return DecimalEvidence(mark, doubtful, frozenset(lists))


def ambiguous_mark_error(where: str, cell: str) -> InputError:
    """Return the error for a cell such as 1,234 in a file whose decimal mark is unknown."""
    mark = "comma" if "," in cell else "dot"
    return InputError(
        f"{where}: in '{cell}' the {mark} could mark decimals or thousands. "
        "Save the numbers with a decimal point and no thousands separator."
    )


def _is_list(cell: str) -> bool:
    """Whether a cell is a list such as 903,1149,874, and not a number with thousands separators."""
    is_number = re.fullmatch(r"[+-]?\d{1,3}(,\d{2,3})*,\d{3}", cell)
    return cell.count(",") > 1 and "." not in cell and not is_number
