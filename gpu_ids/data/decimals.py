"""Whether a table's numbers have a decimal point or a decimal comma."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpu_ids.errors import InputError

NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or about one?
_THOUSANDS = re.compile(r"[+-]?\d{1,3}(,\d{3})+")


class Evidence(NamedTuple):
    mark: str
    """Empty, if no cell tells."""
    doubtful: str
    """A cell whose comma could be either."""
    lists: frozenset[int]
    """The positions of the columns whose commas part a list."""


def evidence_in(rows: Sequence[Sequence[str]]) -> Evidence:
    """From rows of one width."""
    if not any("," in "".join(row) for row in rows):  # the usual case, which one cell settles
        pointed = (cell for row in rows for cell in row if cell.count(".") == 1)
        is_sure = any(NUMBER.fullmatch(cell) and not _EITHER.fullmatch(cell) for cell in pointed)
        return Evidence("." if is_sure else "", "", frozenset())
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
    return Evidence(mark, doubtful, frozenset(lists))


def either_way(where: str, cell: str) -> InputError:
    return InputError(
        f"{where}: in '{cell}' the comma could mark decimals or thousands. "
        "Save the numbers with a decimal point and no thousands separator."
    )


def _is_list(cell: str) -> bool:
    is_number = re.fullmatch(r"[+-]?\d{1,3}(,\d{2,3})*,\d{3}", cell)
    return cell.count(",") > 1 and "." not in cell and not is_number
