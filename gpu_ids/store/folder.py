"""The folder that stores a run."""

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
from gpu_ids.results.run import Run, facts_as_json
from gpu_ids.store.migration import migrated, migrated_facts

AS_PUBLISHED = "as-published"
_FRAMES = {
    "results": FIRST_COLUMNS,
    "summary": summary.FIRST_COLUMNS,
    "per_class": per_class.FIRST_COLUMNS,
}
"""Those that every run folder has, with the columns that they have had from the first."""
_SOMETIMES = ("search", "untimed")
"""Written if they have rows."""


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out. The system frees it if this process dies."""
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
    if any((path / name).exists() for name in ("run.json", *(f"{name}.csv" for name in _FRAMES))):
        raise InputError(
            f"{path}: it holds an earlier run, which is kept. Choose another --out, or finish "
            "that run with --resume."
        )
    if path.is_file():
        raise InputError(f"{path}: it is a file. Give --out a folder.")


@contextmanager
def new_folder(parent: Path) -> Iterator[Path]:
    """One named by the date and time. Making it is what reserves the name; if unused, it goes."""
    stamp, had_parent = datetime.now().strftime("%Y-%m-%d-%H%M%S"), parent.exists()
    for path in (parent / (f"{stamp}-{n}" if n > 1 else stamp) for n in count(1)):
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


def write_run(run: Run, path: Path) -> None:
    """``run.json`` comes last, since it says whether the rest is complete."""
    frames = {name: getattr(run, name) for name in (*_FRAMES, *_SOMETIMES)}
    for name, frame in (frames | run.tables).items():
        if len(frame) or name not in _SOMETIMES:
            replace_file(path / f"{name}.csv", as_csv(frame))
    replace_file(path / "details.json", as_json(run.details, None))
    if run.recommendation:
        replace_file(path / "recommendation.json", as_json(asdict(run.recommendation)))
    write_facts(run.facts, path)


def read_facts(path: Path) -> Facts:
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


def read_run(path: Path) -> Run:
    facts, file = read_facts(path), path / "details.json"
    if facts.state == "running":
        raise InputError(f"{path}: that run has not ended. Let it, or finish it with --resume.")
    published = read_run(path / AS_PUBLISHED) if facts.recipe else None
    with _refusing_damage(path):
        results, means, by_class = (read_csv(path / f"{name}.csv") for name in _FRAMES)
        details = json.loads(file.read_text("utf-8")) if file.exists() else {}
        names = facts.recipe.tables if facts.recipe else ()
        tables = {name: read_csv(path / f"{Path(name).name}.csv") for name in names}
        has_rows = facts.search and facts.search.sizes, facts.untimed_cells
        search, untimed = (
            read_csv(path / f"{name}.csv") if is_stored else pd.DataFrame()
            for name, is_stored in zip(_SOMETIMES, has_rows, strict=True)
        )
        run = Run(
            results, means, by_class, facts, search, untimed, path, details, tables, published
        )
        _check_whole(run)
        return migrated(run)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"no key {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"{path}: a file is missing or damaged ({cause}). Run the study again."
        ) from error


def _check_whole(run: Run) -> None:
    """Each file must have what the others say that it has."""

    def keys(frame: pd.DataFrame) -> set[Any]:
        return set(frame[KEY].itertuples(index=False, name=None))

    for name, columns in _FRAMES.items():
        if lacking := set(columns) - set(getattr(run, name)):
            raise ValueError(f"{name}.csv has no column {min(lacking)}")
    facts, study, ran = run.facts, run.facts.study, keys(run.results)
    planned = {
        (b, s, m) for b in study.backends for m in study.models for s in study.selections_for(m)
    } | {(backend, *found) for backend in study.backends for found in facts.found}
    advised = {
        (each.backend, each.selection, each.model) for each in facts.recommendations if each.model
    }
    labels = [*study.select, *(label for label, _ in facts.found)]
    cells = len(planned) * len(facts.folds)
    agrees = {
        "results.csv": ran <= planned and (facts.state != "finished" or len(run.results) == cells),
        "summary.csv": keys(run.summary) == ran,
        "per_class.csv": keys(run.per_class)
        >= keys(run.summary.dropna(subset=["attack_recall", "delta_recall"])),
        "details.json": not run.details or {"models", "selections"} <= run.details.keys(),
        "run.json": advised <= ran
        and ([*facts.selections], [*facts.models]) == (labels, [*study.models]),
        "search.csv": len(run.search) == len(facts.search.sizes if facts.search else ()),
        "untimed.csv": len(run.untimed) == facts.untimed_cells,
        **{f"{name}.csv": len(run.tables[name]) for name in ("comparison", "claims") if run.tables},
    }
    if cut := [name for name, is_whole in agrees.items() if not is_whole]:
        raise ValueError(f"{cut[0]} is cut short, or does not match the rest")
