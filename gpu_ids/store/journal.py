"""Save each piece of a study's work as soon as it ends, so that ``--resume`` can reuse it."""

import csv
import hashlib
import json
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_ids import archive
from gpu_ids.results.cells import RESULT_COLUMNS, Cell, results_frame
from gpu_ids.results.files import as_csv, guarded, replace_file, writing

PROGRESS = ".progress"


class Journal:
    """The finished work of a running study: a file for each outcome, and ``results.csv``."""

    def __init__(self, path: Path, synthetic: bool) -> None:
        self._path = path
        self._synthetic = synthetic

    def entries(self, kinds: Sequence[type]) -> Iterator[Any]:
        """Yield the key and outcome of each saved piece of work, skipping damaged files.

        ``kinds`` are the only classes that may be rebuilt from the files.
        """
        for file in (self._path / PROGRESS).glob("*.zip"):
            with suppress(Exception), zipfile.ZipFile(file) as stored:
                yield archive.unpack(stored, {kind.__name__: kind for kind in kinds})

    def keep(self, key: Any, outcome: Any) -> None:
        """Save an outcome under its key."""
        replace_file(self._file(key), archive.pack([key, outcome]))

    def forget(self, key: Any) -> None:
        self._file(key).unlink(missing_ok=True)

    def list_cells(self, cells: Sequence[Cell]) -> None:
        """Start ``results.csv`` again with these cells."""
        replace_file(self._path / "results.csv", as_csv(results_frame(cells, self._synthetic)))

    def append_cell(self, cell: Cell) -> None:
        """Add a finished cell to ``results.csv``, where a user can watch it arrive."""
        file = self._path / "results.csv"
        row = cell.row | {"synthetic": self._synthetic}
        line = [_csv_value(row.get(name)) for name in RESULT_COLUMNS]
        with writing(file), file.open("a", encoding="utf-8", newline="") as results:
            csv.writer(results, lineterminator="\n").writerow(line)

    def clear(self) -> None:
        """Delete the saved outcomes, once the run's own files are complete."""
        shutil.rmtree(self._path / PROGRESS, ignore_errors=True)

    def _file(self, key: Any) -> Path:
        name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]
        return self._path / PROGRESS / f"{name}.zip"


def _csv_value(value: Any) -> Any:
    if isinstance(value, str):
        return guarded(value)
    return "" if pd.isna(value) else value
