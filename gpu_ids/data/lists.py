"""The small files in which a user lists something: lines of cells, JSON or TOML."""

import csv
import json
import tomllib
from pathlib import Path
from typing import Any

from gpu_ids.errors import InputError


def read_list(file: Any, form: str) -> dict[str, Any] | list[list[str]]:
    """A mapping; or the lines that have two cells or more, which a title has not. ``form`` says
    what the file should look like."""
    path = Path(file).expanduser()
    try:
        text = path.read_text("utf-8-sig")
        parse = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower())
        return dict(parse(text)) if parse else _rows(text)
    except (OSError, ValueError, TypeError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or f"it cannot be read ({error})"
        raise InputError(f"{file}: {cause}. {form}") from error


def _rows(text: str) -> list[list[str]]:
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    separator = max("\t;,", key=lambda mark: sum(mark in line for line in lines))
    if any(separator in line for line in lines):
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    else:
        rows = [line.rsplit(None, 1) for line in lines]
    filled = ([cell.strip() for cell in row if cell.strip()] for row in rows)
    return [cells for cells in filled if cells[1:]]
