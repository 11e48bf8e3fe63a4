"""Read the user's small files of costs, classes or rules: delimited text, JSON or TOML."""

import csv
import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpu_ids.errors import InputError

MAX_DEPTH = 20
_NESTED = (Mapping, list, tuple)


def read_list(file: Any, format_hint: str) -> dict[str, Any] | list[list[str]]:
    """Return a JSON or TOML file as a mapping, and any other file as rows of cells.

    ``format_hint`` is added to error messages, to say what the file should look like.
    """
    path = Path(file).expanduser()
    try:
        text = path.read_text("utf-8-sig")
        parse = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower())
        listed = dict(parse(text)) if parse else _rows(text)
    except (OSError, ValueError, TypeError, RecursionError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or f"it cannot be read ({error})"
        raise InputError(f"{file}: {cause}. {format_hint}") from error
    check_depth(str(file), listed, format_hint)
    return listed


def check_depth(where: str, nested: Any, format_hint: str) -> None:
    """Refuse lists and mappings that are nested more than ``MAX_DEPTH`` levels deep."""
    level = [nested]
    for _ in range(MAX_DEPTH):
        inner = (item.values() if isinstance(item, Mapping) else item for item in level)
        # Each object is visited once in a level, however often it is referred to.
        found = {id(item): item for items in inner for item in items if isinstance(item, _NESTED)}
        level = list(found.values())
        if not level:
            return
    raise InputError(
        f"{where}: it is nested over {MAX_DEPTH} levels deep, the limit. {format_hint}"
    )


def split_cells(lines: list[str]) -> list[tuple[int, list[str]]]:
    """Return the number and the cells of each line that is neither empty nor a comment.

    The separator is a tab, a semicolon or a comma or, failing those, each line's last space.
    """
    numbered = [
        (number, line) for number, line in enumerate(lines, 1) if not line.lstrip().startswith("#")
    ]
    separator = max("\t;,", key=lambda mark: sum(mark in line for _, line in numbered))
    is_delimited = any(separator in line for _, line in numbered)
    rows = []
    for number, line in numbered:
        cells = line.rsplit(None, 1)
        if is_delimited:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if any(map(str.strip, cells)):
            rows.append((number, [cell.strip() for cell in cells]))
    return rows


def _rows(text: str) -> list[list[str]]:
    """Split text into rows of filled cells, skipping lines of one cell, such as a title."""
    filled = (list(filter(None, cells)) for _, cells in split_cells(text.splitlines()))
    return [cells for cells in filled if len(cells) > 1]
