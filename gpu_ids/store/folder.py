"""Read and write the folder that stores a run, and refuse one that is damaged."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from gpu_ids.errors import InputError
from gpu_ids.results import per_class, summary
from gpu_ids.results.cells import FIRST_COLUMNS, KEY
from gpu_ids.results.facts import FORMAT_VERSION, Facts
from gpu_ids.results.files import as_csv, as_json, read_csv, replace_file
from gpu_ids.results.run import RunRecord, facts_as_json
from gpu_ids.store.migration import migrated, migrated_facts

AS_PUBLISHED = "as-published"
"""The subfolder in which a recipe stores the run that follows its paper."""
_REQUIRED_FRAMES = {
    "results": FIRST_COLUMNS,
    "summary": summary.FIRST_COLUMNS,
    "per_class": per_class.FIRST_COLUMNS,
}
"""The CSV files of every run folder, with the columns that each must have."""
_OPTIONAL_FRAMES = ("search", "untimed")
"""The CSV files that are written only if they have rows."""


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Create the folder and lock other runs out. The lock is freed if this process dies."""
    lock = filelock.FileLock(path / ".lock")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{path}: another run is writing to it. Choose another --out.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another --out.") from error
    try:
        yield
    finally:
        lock.release()


def check_unused(path: Path) -> None:
    """Raise ``InputError`` if writing a run to this path would overwrite something."""
    if any(
        (path / name).exists()
        for name in ("run.json", *(f"{name}.csv" for name in _REQUIRED_FRAMES))
    ):
        raise InputError(
            f"{path}: it holds an earlier run, which is kept. Choose another --out, or finish "
            "that run with --resume."
        )
    if path.is_file():
        raise InputError(f"{path}: it is a file. Give --out a folder.")


@contextmanager
def new_folder(parent: Path) -> Iterator[Path]:
    """Create a subfolder named by the date and time, and remove it afterwards if it is empty.

    Creating it is what reserves the name, so runs that start together get a folder each.
    """
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    had_parent = parent.exists()
    for attempt in count(1):
        path = parent / (f"{stamp}-{attempt}" if attempt > 1 else stamp)
        try:
            path.mkdir(parents=True)
            break
        except OSError as error:
            if not path.exists():
                raise InputError(f"{path}: {error.strerror}. Give --out a folder.") from error
    try:
        yield path
    finally:
        with suppress(OSError):
            path.rmdir()
            if not had_parent:
                parent.rmdir()


def write_facts(facts: Facts, path: Path) -> None:
    replace_file(path / "run.json", facts_as_json(facts))


def write_run(run: RunRecord, path: Path) -> None:
    """Write a run's files. ``run.json`` comes last, since it says whether the rest is complete."""
    frames = {name: getattr(run, name) for name in (*_REQUIRED_FRAMES, *_OPTIONAL_FRAMES)}
    for name, frame in (frames | run.tables).items():
        if len(frame) or name not in _OPTIONAL_FRAMES:
            replace_file(path / f"{name}.csv", as_csv(frame))
    replace_file(path / "details.json", as_json(run.details, None))
    if run.recommendation:
        replace_file(path / "recommendation.json", as_json(asdict(run.recommendation)))
    write_facts(run.facts, path)


def read_facts(path: Path) -> Facts:
    """Read a folder's ``run.json``, which is there even while the run lasts."""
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
    with _refusing_damage(path):
        return migrated_facts(info)


def read_run(path: Path) -> RunRecord:
    """Read a run that has ended, whichever release wrote it."""
    facts = read_facts(path)
    if facts.state == "running":
        raise InputError(f"{path}: that run has not ended. Let it, or finish it with --resume.")
    published = read_run(path / AS_PUBLISHED) if facts.recipe else None
    with _refusing_damage(path):
        results, means, by_class = (read_csv(path / f"{name}.csv") for name in _REQUIRED_FRAMES)
        file = path / "details.json"
        details = json.loads(file.read_text("utf-8")) if file.exists() else {}
        names = facts.recipe.tables if facts.recipe else ()
        tables = {name: read_csv(path / f"{Path(name).name}.csv") for name in names}
        has_search = facts.search is not None and len(facts.search.sizes) > 0
        search = read_csv(path / "search.csv") if has_search else pd.DataFrame()
        untimed = read_csv(path / "untimed.csv") if facts.untimed_cells else pd.DataFrame()
        run = RunRecord(
            results, means, by_class, facts, search, untimed, path, details, tables, published
        )
        _check_consistent(run)
        return migrated(run)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    """Turn the errors that a damaged file causes into an ``InputError`` with a remedy."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"no key {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"{path}: a file is missing or damaged ({cause}). Run the study again."
        ) from error


def _check_consistent(run: RunRecord) -> None:
    """Raise ``ValueError`` if a file lacks columns or rows that the other files imply."""

    def keys(frame: pd.DataFrame) -> set[Any]:
        return set(frame[KEY].itertuples(index=False, name=None))

    for name, columns in _REQUIRED_FRAMES.items():
        if lacking := set(columns) - set(getattr(run, name)):
            raise ValueError(f"{name}.csv has no column {min(lacking)}")
    facts = run.facts
    study = facts.study
    ran = keys(run.results)
    planned = {
        (backend, selection, model)
        for backend in study.backends
        for model in study.models
        for selection in study.selections_for(model)
    }
    planned |= {(backend, *found) for backend in study.backends for found in facts.found}
    advised = {
        (each.backend, each.selection, each.model) for each in facts.recommendations if each.model
    }
    labels = [*study.select, *(label for label, _ in facts.found)]
    has_every_cell = len(run.results) == len(planned) * len(facts.folds)
    compared = keys(run.summary.dropna(subset=["attack_recall", "delta_recall"]))
    is_described = list(facts.selections) == labels and list(facts.models) == list(study.models)
    is_consistent = {
        "results.csv": ran <= planned and (has_every_cell or facts.state != "finished"),
        "summary.csv": keys(run.summary) == ran,
        "per_class.csv": keys(run.per_class) >= compared,
        "details.json": not run.details or {"models", "selections"} <= run.details.keys(),
        "run.json": advised <= ran and is_described,
        "search.csv": len(run.search) == len(facts.search.sizes if facts.search else ()),
        "untimed.csv": len(run.untimed) == facts.untimed_cells,
    }
    if run.tables:
        for name in ("comparison", "claims"):
            is_consistent[f"{name}.csv"] = len(run.tables[name]) > 0
    for name, agrees in is_consistent.items():
        if not agrees:
            raise ValueError(f"{name} is cut short, or does not match the rest")
