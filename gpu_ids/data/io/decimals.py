"""Whether a table's numbers have a decimal point or a decimal comma."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpu_ids.errors import InputError

NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or about one?
_DOTTED = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_THOUSANDS = re.compile(r"[+-]?\d{1,3}(,\d{3})+")


class DecimalEvidence(NamedTuple):
    mark: str
    """Empty, if no cell tells."""
    doubtful: str
    """A cell whose comma or dot could be either."""
    lists: frozenset[int]
    """The positions of the columns whose commas part a list."""
    is_mixed: bool = False
    """Whether dots mark thousands in one column and decimals in another."""


def evidence_in(rows: Sequence[Sequence[str]], separator: str) -> DecimalEvidence:
    """Find the decimal mark of rows of one width."""
    found = _marks_in(rows)
    if found.mark == ",":
        return found
    for column in zip(*rows, strict=True):
        if "." not in "".join(column):
            continue
        if not all("." not in cell or _DOTTED.fullmatch(cell) for cell in column):
            continue
        dotted = {cell for cell in column if cell.count(".") == 1}
        bare = {cell for cell in column if cell.isdecimal() and cell.strip("0")}
        if not dotted or any(len(cell) > 3 for cell in bare):
            continue
        # Three decimals in every cell over 999, and none in any other: those are thousands.
        if len(bare) >= 3 and len(dotted) >= 5:
            if found.mark:
                return found._replace(mark="", doubtful=min(dotted), is_mixed=True)
            return found._replace(mark=",")
        if separator == ";" and not found.mark:
            found = found._replace(doubtful=found.doubtful or min(dotted))
    return found


def _marks_in(rows: Sequence[Sequence[str]]) -> DecimalEvidence:
    if not any("," in "".join(row) for row in rows):  # the usual case, which one cell settles
        pointed = (cell for row in rows for cell in row if cell.count(".") == 1)
        is_sure = any(NUMBER.fullmatch(cell) and not _EITHER.fullmatch(cell) for cell in pointed)
        return DecimalEvidence("." if is_sure else "", "", frozenset())
    votes, doubtful, lists = Counter[str](), "", set()
    for position, column in enumerate(zip(*rows, strict=True)):
        cells = [cell for cell in set(column) if NUMBER.fullmatch(cell)]
        if sum(map(_is_list, cells)) > len(cells) / 50:
            lists.add(position)
            continue
        for cell in cells:
            marks = re.findall("[.,]", cell)
            if _EITHER.fullmatch(cell):
                doubtful = max(doubtful, cell) if marks == [","] else doubtful
            elif len(marks) == 1 or len(set(marks)) == 2:
                votes[marks[-1]] += 1
            elif _THOUSANDS.fullmatch(cell):
                votes["."] += 1
    mark = "," if votes[","] > votes["."] else "." if votes else ""
    return DecimalEvidence(mark, doubtful, frozenset(lists))


def either_way(where: str, cell: str) -> InputError:
    mark = "comma" if "," in cell else "dot"
    return InputError(
        f"{where}: in '{cell}' the {mark} could mark decimals or thousands. "
        "Save the numbers with a decimal point and no thousands separator."
    )


def _is_list(cell: str) -> bool:
    is_number = re.fullmatch(r"[+-]?\d{1,3}(,\d{2,3})*,\d{3}", cell)
    return cell.count(",") > 1 and "." not in cell and not is_number
