"""A run's folder while the run lasts: each unit's outcome is on disk as soon as it is known."""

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
    def __init__(self, path: Path, synthetic: bool) -> None:
        self._path, self._synthetic = path, synthetic

    def entries(self, kinds: Sequence[type]) -> Iterator[Any]:
        """The keys and outcomes of an earlier run, made of those kinds. A damaged one is left."""
        for file in (self._path / PROGRESS).glob("*.zip"):
            with suppress(Exception), zipfile.ZipFile(file) as stored:
                yield archive.unpack(stored, {kind.__name__: kind for kind in kinds})

    def keep(self, key: Any, outcome: Any) -> None:
        replace_file(self._file(key), archive.pack([key, outcome]))

    def forget(self, key: Any) -> None:
        self._file(key).unlink(missing_ok=True)

    def list_cells(self, cells: Sequence[Cell]) -> None:
        replace_file(self._path / "results.csv", as_csv(results_frame(cells, self._synthetic)))

    def append_cell(self, cell: Cell) -> None:
        file, row = self._path / "results.csv", cell.row | {"synthetic": self._synthetic}
        cells = (row.get(name) for name in RESULT_COLUMNS)
        line = (guarded(c) if isinstance(c, str) else "" if pd.isna(c) else c for c in cells)
        with writing(file), file.open("a", encoding="utf-8", newline="") as results:
            csv.writer(results, lineterminator="\n").writerow(line)

    def clear(self) -> None:
        shutil.rmtree(self._path / PROGRESS, ignore_errors=True)

    def _file(self, key: Any) -> Path:
        name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]
        return self._path / PROGRESS / f"{name}.zip"
