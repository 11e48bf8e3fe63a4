"""WEKA's ARFF: a CSV table under a list of its columns."""

import re

from gpu_ids.errors import InputError

_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""")


def arff_header(where: str, lines: list[str]) -> tuple[tuple[str, ...], int] | None:
    """The column names and the lines before the data, or None if this is not ARFF."""
    words = [line.strip().lower() for line in lines]
    if not next((word for word in words if word[:1] not in ("", "%")), "").startswith("@relation"):
        return None
    if "@data" not in words:
        raise InputError(f"{where}: the ARFF header has no @data line. Check the file.")
    skip = words.index("@data") + 1
    if next((word for word in words[skip:] if word[:1] not in ("", "%")), "").startswith("{"):
        raise InputError(f"{where}: this is sparse ARFF. Save it as dense ARFF or as CSV.")
    found = filter(None, map(_ATTRIBUTE.match, lines[:skip]))
    return tuple("".join(filter(None, match.groups())) for match in found), skip
