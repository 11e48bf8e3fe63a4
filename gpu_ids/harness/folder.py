"""A run, and the folder that stores it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import pyarrow.csv

from gpu_ids.errors import InputError
from gpu_ids.evaluation.metrics import COUNTS, OPERATING, RATES, UNCLASSIFIED

FORMAT_VERSION = 1
RESULT_COLUMNS = (
    "backend", "selection", "model", "fold", "status", "reason", "implementation", "device",
    "n_train", "n_test", "n_features", "features", *COUNTS, *RATES[:-1],
    "select_s", "prepare_s", "fit_s", "predict_s", RATES[-1], *OPERATING, "test_seen_share",
    "select_implementation", "synthetic", *UNCLASSIFIED, "worker", "hardware", "peak_host_mib",
    "peak_device_mib",
)  # fmt: skip
AS_PUBLISHED = "as-published"
_FRAMES = ("results", "summary", "per_class")
_NEEDED = "backend selection model attack_recall fpr total_s verdict folds_ok".split()
_TEXT = "reason features class feature lost_attacks selection model worker".split()
# Names come from the user's file. A spreadsheet would run one that starts like a formula, also
# after a semicolon where that is its separator; an apostrophe keeps it text.
_FORMULA = re.compile(r"(^|;)(?=\s*[=+\-@])")
_GUARDED = re.compile(r"(^|;)'(?=\s*[=+\-@])")


@dataclass(frozen=True, eq=False, repr=False)
class Results:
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
    """``details.json``: curves, confusion matrices, latencies and the selectors' scores."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """For a recipe: ``comparison``, ``claims`` and its own further tables, a CSV file each."""
    as_published: "Results | None" = None
    """For a recipe: the run that follows the paper. This one is the leak-free run."""

    def __repr__(self) -> str:
        kind = "synthetic flows" if self.info["synthetic"] else self.info["data"]["name"]
        return f"<Run: {len(self.results)} cells on {kind}; see .summary and .results>"


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out. The system frees it if this process dies."""
    lock = filelock.FileLock(path / ".lock", blocking=False)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path}: another run is writing to it. Choose another --out.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another --out.") from error
    try:
        yield
    finally:
        lock.release()


def check_unused(path: Path) -> None:
    if any((path / name).exists() for name in ("run.json", *(f"{own}.csv" for own in _FRAMES))):
        raise InputError(
            f"{path}: it holds an earlier run, which is kept. Choose another --out, or finish "
            "that run with --resume."
        )
    if path.is_file():
        raise InputError(f"{path}: it is a file. Give --out a folder.")


def new_folder(parent: Path) -> Path:
    """A name by the date and time that no folder has yet."""
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    names = (parent / (f"{stamp}-{n}" if n > 1 else stamp) for n in count(1))
    return next(path for path in names if not path.exists())


def write_run(run: Results, path: Path) -> None:
    """``run.json`` comes last, since it says whether the rest is complete."""
    for name, frame in ({name: getattr(run, name) for name in _FRAMES} | run.tables).items():
        replace_file(path / f"{name}.csv", as_csv(frame))
    replace_file(path / "details.json", as_json(run.details, None))
    replace_file(path / "run.json", as_json(run.info))


def read_info(path: Path) -> dict[str, Any]:
    try:
        info = json.loads((path / "run.json").read_text("utf-8"))
        version = int(info["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: it has no readable run.json. Name a folder that gpu-ids bench wrote."
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: its format version is {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade gpu-ids."
        )
    return info


def read_run(path: Path) -> Results:
    """What a release has added since the folder was written is empty."""
    info = read_info(path)
    if info["state"] == "running":
        raise InputError(f"{path}: that run has not ended. Let it, or finish it with --resume.")
    names, details = info.get("recipe", {}).get("tables", ()), path / "details.json"
    try:
        results, summary, per_class = (_read_csv(path / f"{name}.csv") for name in _FRAMES)
        if lacking := set(_NEEDED) - set(summary) or set(RESULT_COLUMNS[:24]) - set(results):
            raise ValueError(f"no column {min(lacking)}")
        return Results(
            results.reindex(columns=RESULT_COLUMNS),
            summary,
            per_class,
            info,
            path,
            json.loads(details.read_text("utf-8")) if details.exists() else {},
            {name: _read_csv(path / f"{Path(name).name}.csv") for name in names},
            read_run(path / AS_PUBLISHED) if names else None,
        )
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: a file is missing or damaged ({error}). Run the study again."
        ) from error


def results_frame(rows: list[dict[str, Any]], synthetic: bool) -> pd.DataFrame:
    """An empty text is missing, as it will be when the file is read."""
    rows = [{key: np.nan if value == "" else value for key, value in row.items()} for row in rows]
    return pd.DataFrame(rows, columns=RESULT_COLUMNS).assign(synthetic=synthetic)


@contextmanager
def writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{file}: cannot be written ({error.strerror}). Make room or allow it, then run "
            "again; with --resume, a study keeps its finished cells."
        ) from error


def replace_file(file: Path, contents: str | bytes) -> None:
    """All at once or not at all."""
    draft = file.with_name(f".{file.name}.part")
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(contents.encode() if isinstance(contents, str) else contents)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def as_csv(frame: pd.DataFrame, header: bool = True) -> str:
    safe = _substituted(frame, _FORMULA, r"\1'")
    safe = safe.astype({name: "Int64" for name in (*COUNTS, *UNCLASSIFIED) if "status" in frame})
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def as_json(info: dict[str, Any], indent: int | None = 2) -> str:
    return json.dumps(info, indent=indent, allow_nan=False, default=lambda own: own.item()) + "\n"


def _read_csv(file: Path) -> pd.DataFrame:
    text = dict.fromkeys(_TEXT, pyarrow.string())
    options = pyarrow.csv.ConvertOptions(
        column_types=text, null_values=[""], strings_can_be_null=True
    )
    # Unlike older pandas, PyArrow reads back every digit that was written.
    table = pyarrow.csv.read_csv(
        file, None, pyarrow.csv.ParseOptions(newlines_in_values=True), options
    )
    empty = (own.name for own in table.schema if own.type == pyarrow.null())
    frame = table.to_pandas().astype(dict.fromkeys(empty, float)).fillna(np.nan)
    return _substituted(frame, _GUARDED, r"\1")


def _substituted(frame: pd.DataFrame, pattern: re.Pattern[str], new: str) -> pd.DataFrame:
    renamed = frame.rename(columns=lambda name: pattern.sub(new, str(name)))
    return renamed.replace(pattern, new, regex=True)
