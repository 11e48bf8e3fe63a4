"""Join the tables that were read into one ``Dataset``."""

import time
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from gpu_ids.data.batches import FrameStream, open_source
from gpu_ids.data.cells import join_values
from gpu_ids.data.classes import classes_of, sampler
from gpu_ids.data.columns import MAX_NAMES
from gpu_ids.data.dataset import Choices, Dataset, Origin
from gpu_ids.data.dialects import PYTHON_PORT, extractor_of
from gpu_ids.data.labels import is_benign_name, tidy_labels
from gpu_ids.data.names import LOOKS_LIKE, column_key, looks_like
from gpu_ids.data.reader import FileTable, Reader, join_labels
from gpu_ids.data.sources import PathLike, find_sources
from gpu_ids.errors import InputError, join_truncated, nearest_name

COMPACT_ROWS = 500_000
"""Up to this many rows, every numeric column is float64."""


def open_files(paths: Iterable[PathLike], choices: Choices) -> list[Reader]:
    """Reads no further than the headers."""
    return [Reader(open_source(s, choices.label), choices) for s in find_sources(paths)]


def read_all(readers: list[Reader], sample: int | None = None, seed: int = 0) -> Dataset:
    started = time.perf_counter()
    where = name_of(readers)
    wanted = sampler(where, readers, sample, seed) if sample else None
    data = _join(where, [reader.read(wanted) for reader in readers], readers[0].choices)
    samples = ((sample, seed),) if sample and wanted else ()
    return replace(data, read_s=time.perf_counter() - started, samples=samples)


def name_of(readers: list[Reader]) -> str:
    return readers[0].stream.where + (f" and {len(readers) - 1} more" if readers[1:] else "")


def read_frame(name: str, frame: pd.DataFrame, choices: Choices) -> Dataset:
    return read_all([Reader(FrameStream(name, frame), choices)])


def check_related(ours: dict[str, str], theirs: Collection[str], first: str, other: str) -> None:
    """Refuse a table that has under half of the features of another. ``ours`` is key to name."""
    lacking = [name for key, name in ours.items() if key not in theirs]
    if len(lacking) > len(ours) / 2:
        raise InputError(
            f"{other}: it lacks {len(lacking)} of the {len(ours)} features of {first} "
            f"({join_truncated(lacking, 3)}). Give files from the same kind of data set."
        )


def check_same_meaning(origins: Iterable[Origin]) -> None:
    """Refuse to mix flows whose columns share their names but not their meaning."""
    by_extractor = {extractor_of(origin.dialect): origin.name for origin in origins}
    if PYTHON_PORT in by_extractor and (others := by_extractor.keys() - {PYTHON_PORT, ""}):
        raise InputError(
            f"{by_extractor[PYTHON_PORT]}: it is from {PYTHON_PORT}, whose packet lengths and "
            f"times do not mean what they do in {by_extractor[min(others)]}. Extract both with "
            "one program."
        )


def _join(where: str, tables: list[FileTable], choices: Choices) -> Dataset:
    first = tables[0]
    names = {key: name for table in reversed(tables) for key, name in table.names.items()}
    ours = {key: names[key] for key in first.features}
    for table in tables[1:]:
        check_related(ours, table.features, first.origin.name, table.origin.name)
    check_same_meaning(table.origin for table in tables)
    shared = [key for key in ours if all(key in table.features for table in tables)]
    excluded = {names[key]: why for table in tables for key, why in table.excluded.items()}
    for key in (key for table in tables for key in table.features if key not in shared):
        excluded.setdefault(names[key], "not in every file")

    labels, benign = classes_of(where, join_labels([table.labels for table in tables]), choices)
    X = {}
    for key in shared:
        values = join_values([table.features.pop(key) for table in tables])
        nominal = isinstance(values, pd.Categorical)
        if isinstance(values, pd.Categorical) and len(values.categories) > MAX_NAMES:
            kind = looks_like(values.categories.tolist())
            if kind and key not in map(column_key, choices.keep):
                excluded[names[key]] = f"{LOOKS_LIKE} {kind}"
                continue
            raise InputError(
                f"{where}: column '{names[key]}' has at least {len(values.categories):,} different "
                f"text values; the limit is {MAX_NAMES:,}. Leave it out with --drop."
            )
        if nominal and _restates_label(values, benign) and key not in map(column_key, choices.keep):
            excluded[names[key]] = "second label"
        else:
            wide = isinstance(values, np.ndarray) and len(values) <= COMPACT_ROWS
            X[names[key]] = values.astype(np.float64, copy=False) if wide else values
    if not X:
        raise InputError(
            f"{where}: no column is left as a feature. Bring one back with --keep COLUMN."
        )
    origins = tuple(table.origin for table in tables)
    label, clocks = first.labels.name, tuple(table.clock for table in tables)
    y = (~benign).astype(np.int64)
    features, classes = pd.DataFrame(X, copy=False), pd.Series(labels, name=label)
    return Dataset(features, y, classes, excluded, label, origins, choices, clocks)


def check_named_columns(data: Dataset, choices: Choices) -> None:
    """Refuse a ``--keep`` or ``--drop`` that names no column, which is likely a slip."""
    known = [*data.X.columns, *data.excluded]
    keep, drop = (set(map(column_key, names)) for names in (choices.keep, choices.drop))
    for name in (*choices.keep, *choices.drop):
        key = column_key(name)
        if key == column_key(data.label_column):
            raise InputError(
                f"{data.name}: '{name}' is the label. Leave it out of --keep and --drop."
            )
        if key not in map(column_key, known):
            raise InputError(f"{data.name}: no column '{name}'. {nearest_name(name, known)}")
        if key in keep & drop:
            raise InputError(f"'{name}' is named by both --keep and --drop. Choose one.")


def _restates_label(values: pd.Categorical, benign: np.ndarray) -> bool:
    return np.array_equal(is_benign_name(tidy_labels(values)), benign)
