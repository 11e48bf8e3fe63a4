"""Read and write a run's CSV and JSON files.

A file is replaced atomically, and a name from the user's data is never left to run as a spreadsheet
formula.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv

from gpu_ids.errors import InputError, printable
from gpu_ids.evaluation.metrics import COUNTS, UNCLASSIFIED

_TEXT_COLUMNS = """reason features class feature lost_attacks selection model worker threshold
against against_reason against_lost_attacks verdict_against_best poorer_attacks class_shortfall
deployed_shortfall tuned""".split()
"""The columns that are read as text, even if every value looks like a number."""
# A spreadsheet would run a name that starts like a formula, also after a semicolon where that is
# its separator; an apostrophe keeps it text.
_FORMULA = re.compile(r"(^|;)(?=\s*[=+\-@])")
_GUARDED = re.compile(r"(^|;)'(?=\s*[=+\-@])")
_LISTED = re.compile(r'(?:^|;)(?:"((?:[^"]|"")*)"(?=;|$)|([^;]*))')


def join_list(names: Iterable[str]) -> str:
    """Join names with semicolons, for one CSV field. A name that holds one is quoted, as in CSV."""
    return ";".join(
        '"' + name.replace('"', '""') + '"' if re.search('^"|;', name) else name for name in names
    )


def split_list(cell: str) -> list[str]:
    """The names that ``join_list`` joined."""
    return [quoted.replace('""', '"') or plain for quoted, plain in _LISTED.findall(cell)]


@contextmanager
def writing(file: Path) -> Iterator[None]:
    """Turn a failure to write the file into an ``InputError`` that says what to do."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{file}: cannot be written ({error.strerror}). Make room or allow it, then run "
            "again; with --resume, a study keeps its finished cells."
        ) from error


def replace_file(file: Path, contents: str | bytes) -> None:
    """Write a file atomically: a reader sees the old contents or the new, never a part."""
    draft = file.with_name(f".{file.name}.part")
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(contents.encode() if isinstance(contents, str) else contents)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def as_csv(frame: pd.DataFrame) -> str:
    """The table as CSV text, with its names guarded against spreadsheets."""
    safe = _with_texts(frame, guarded)
    if "status" in frame:  # a table of cells, whose counts stay whole although some are missing
        safe = safe.astype(dict.fromkeys((*COUNTS, *UNCLASSIFIED), "Int64"))
    return safe.to_csv(index=False, lineterminator="\n")


def guarded(text: str) -> str:
    """The text without control characters, and with an apostrophe before any formula."""
    return _FORMULA.sub(r"\1'", printable(text))


def as_json(info: dict[str, Any], indent: int | None = 2) -> str:
    """Strict JSON: NaN is refused, and NumPy scalars become plain numbers."""
    return json.dumps(info, indent=indent, allow_nan=False, default=lambda n: n.item()) + "\n"


def read_csv(file: Path) -> pd.DataFrame:
    """Read back a table that ``as_csv`` wrote."""
    with file.open("rb") as stream:
        if re.match(rb"[^,]*[;\t]", stream.readline()):
            raise ValueError(f"{file.name} was saved with semicolons or tabs, and needs commas")
    text = dict.fromkeys(_TEXT_COLUMNS, pyarrow.string())
    options = pyarrow.csv.ConvertOptions(
        column_types=text, null_values=[""], strings_can_be_null=True
    )
    # Unlike older pandas, PyArrow reads back every digit that was written.
    table = pyarrow.csv.read_csv(
        file, None, pyarrow.csv.ParseOptions(newlines_in_values=True), options
    )
    empty = (column.name for column in table.schema if column.type == pyarrow.null())
    frame = table.to_pandas().astype(dict.fromkeys(empty, float)).fillna(np.nan)
    return _with_texts(frame, lambda text: _GUARDED.sub(r"\1", text))


def _with_texts(frame: pd.DataFrame, change: Any) -> pd.DataFrame:
    """A copy of the table with ``change`` applied to each string, and to each column's name."""
    changed = frame.copy()
    text_columns = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    for name in text_columns:
        cells = frame[name].map(lambda cell: change(cell) if isinstance(cell, str) else cell)
        changed[name] = cells.astype(frame[name].dtype)
    return changed.rename(columns=lambda name: change(str(name)))
