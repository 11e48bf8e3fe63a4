"""Read the header of an ARFF file, WEKA's format: a list of columns above a CSV table."""

import re

from gpu_ids.errors import InputError

_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""")


def arff_header(where: str, lines: list[str]) -> tuple[tuple[str, ...], int] | None:
    """Return the column names and the number of lines above the data, or None if not ARFF."""
    lowered = [line.strip().lower() for line in lines]
    if not _first_content(lowered).startswith("@relation"):
        return None
    if "@data" not in lowered:
        raise InputError(f"{where}: the ARFF header has no @data line. Check the file.")
    skip = lowered.index("@data") + 1
    if _first_content(lowered[skip:]).startswith("{"):
        raise InputError(f"{where}: this is sparse ARFF. Save it as dense ARFF or as CSV.")
    names = []
    for line in lines[:skip]:
        if match := _ATTRIBUTE.match(line):
            single_quoted, double_quoted, bare = match.groups()
            names.append(single_quoted or double_quoted or bare or "")
    return tuple(names), skip


def _first_content(lines: list[str]) -> str:
    """Return the first line that is neither blank nor a comment."""
    return next((line for line in lines if line and not line.startswith("%")), "")
