"""A run, and the folder that stores it."""

import json
import os
import re
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.errors import InputError
from gpu_ids.evaluation.metrics import COUNTS, OPERATING, RATES, UNCLASSIFIED

RESULT_COLUMNS = (
    "backend", "selection", "model", "fold", "status", "reason", "implementation", "device",
    "n_train", "n_test", "n_features", "features", *COUNTS, *RATES[:-1],
    "select_s", "prepare_s", "fit_s", "predict_s", RATES[-1], *OPERATING, "test_seen_share",
    "select_implementation", "synthetic", *UNCLASSIFIED,
)  # fmt: skip
AS_PUBLISHED = "as-published"
_FORMULA = re.compile(r"(^|;)(?=\s*[=+\-@])")
_FILES = ("run.json", "results.csv", "summary.csv", "per_class.csv")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    results: pd.DataFrame
    """``results.csv``: a row for each backend, selection, model and fold."""
    summary: pd.DataFrame
    """``summary.csv``: a row for each backend, selection and model, with its verdict."""
    per_class: pd.DataFrame
    """``per_class.csv``: recall on each attack class and family, full against reduced."""
    info: dict[str, Any]
    """``run.json``."""
    folder: Path | None = None
    """Where the study was written as it ran, if anywhere."""
    details: dict[str, Any] = field(default_factory=dict)
    """``details.json``: curves, confusion matrices and the selectors' scores."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """For a recipe: ``comparison``, ``claims`` and its own further tables, a CSV file each."""
    as_published: "Run | None" = None
    """For a recipe: the run that follows the paper. This one is the leak-free run."""

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the files. A folder that already holds a run is refused."""
        write_run(self, RunFolder(Path(folder), self.info).path)
        if self.as_published:
            self.as_published.save(Path(folder, AS_PUBLISHED))
        return Path(folder)

    def __repr__(self) -> str:
        kind = "synthetic flows" if self.info["synthetic"] else self.info["data"]["name"]
        return f"<Run: {len(self.results)} cells on {kind}; see .summary and .results>"


class RunFolder:
    """Claims a folder for one run. Cells are appended as they finish."""

    def __init__(self, path: Path, info: dict[str, Any]) -> None:
        self.path, self._synthetic = path, info["synthetic"]
        check_unused(path)
        try:
            path.mkdir(parents=True, exist_ok=True)
            (path / "run.json").touch(exist_ok=False)  # of two runs that start at once, one fails
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Choose another --out.") from error
        _replace(path / "run.json", _json(info))
        _replace(path / "results.csv", _csv(results_frame([], self._synthetic)))

    def append(self, row: dict[str, Any]) -> None:
        with (self.path / "results.csv").open("a", encoding="utf-8", newline="") as file:
            file.write(_csv(results_frame([row], self._synthetic), header=False))


def write_run(run: Run, path: Path) -> None:
    """``run.json`` comes last, since it says whether the rest is complete."""
    frames = {"results": run.results, "summary": run.summary, "per_class": run.per_class}
    for name, frame in (frames | run.tables).items():
        _replace(path / f"{name}.csv", _csv(frame))
    _replace(path / "details.json", _json(run.details, None))
    _replace(path / "run.json", _json(run.info))


def _replace(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.part")
    draft.write_text(text, encoding="utf-8", newline="")
    draft.replace(file)


def check_unused(path: Path) -> None:
    if any((path / name).exists() for name in _FILES):
        raise InputError(f"{path}: it holds an earlier run, which is kept. Choose another --out.")
    if path.is_file():
        raise InputError(f"{path}: it is a file. Give --out a folder.")


def new_folder(parent: Path) -> Path:
    """A name by the date and time that no folder has yet."""
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    names = (parent / (f"{stamp}-{n}" if n > 1 else stamp) for n in count(1))
    return next(path for path in names if not path.exists())


def results_frame(rows: list[dict[str, Any]], synthetic: bool) -> pd.DataFrame:
    """An empty text is missing, as it will be when the file is read."""
    rows = [{key: np.nan if value == "" else value for key, value in row.items()} for row in rows]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS).assign(synthetic=synthetic)


def _csv(frame: pd.DataFrame, header: bool = True) -> str:
    # Names come from the user's file. A spreadsheet would run one that starts like a
    # formula, also after a semicolon where that is its separator; an apostrophe keeps it text.
    safe = frame.replace(_FORMULA, r"\1'", regex=True)
    safe.columns = safe.columns.astype(str).str.replace(_FORMULA, r"\1'", regex=True)
    safe = safe.astype({name: "Int64" for name in (*COUNTS, *UNCLASSIFIED) if "status" in frame})
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _json(info: dict[str, Any], indent: int | None = 2) -> str:
    return (
        json.dumps(info, indent=indent, allow_nan=False, default=lambda value: value.item()) + "\n"
    )
