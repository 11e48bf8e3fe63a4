"""The small files in which a user lists something: lines of cells, JSON or TOML."""

import csv
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpu_ids.errors import InputError

MAX_DEPTH = 20
_NESTED = (Mapping, list, tuple)


def read_list(file: Any, form: str) -> dict[str, Any] | list[list[str]]:
    """A mapping; or the lines that have two cells or more, which a title has not. ``form`` says
    what the file should look like."""
    path = Path(file).expanduser()
    try:
        text = path.read_text("utf-8-sig")
        parse = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower())
        listed = dict(parse(text)) if parse else _rows(text)
    except (OSError, ValueError, TypeError, RecursionError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or f"it cannot be read ({error})"
        raise InputError(f"{file}: {cause}. {form}") from error
    check_depth(str(file), listed, form)
    return listed


def check_depth(where: str, nested: Any, form: str) -> None:
    """Refuse lists and mappings that are nested deeper than any honest list of names."""
    level = [nested]
    for _ in range(MAX_DEPTH):
        inner = (item.values() if isinstance(item, Mapping) else item for item in level)
        found = {id(item): item for items in inner for item in items if isinstance(item, _NESTED)}
        if not (level := list(found.values())):
            return
    raise InputError(f"{where}: it is nested over {MAX_DEPTH} levels deep, the limit. {form}")


def _rows(text: str) -> list[list[str]]:
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    separator = max("\t;,", key=lambda mark: sum(mark in line for line in lines))
    if any(separator in line for line in lines):
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    else:
        rows = [line.rsplit(None, 1) for line in lines]
    filled = ([cell.strip() for cell in row if cell.strip()] for row in rows)
    return [cells for cells in filled if cells[1:]]
