"""Join the tables that were read into one ``Dataset``."""

import time
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Choices, Dataset, Origin
from gpu_ids.data.io.batches import FrameStream, open_sources
from gpu_ids.data.io.sources import PathLike, find_sources
from gpu_ids.data.labels.values import UNDECIDED, keys_of, labels_in_paths, matching
from gpu_ids.data.layouts.dialects import PYTHON_PORT, extractor_of
from gpu_ids.data.loading.classes import classes_of, sampler, usual_benign
from gpu_ids.data.loading.features import Features
from gpu_ids.data.loading.reader import FileTable, Reader, join_labels
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated, nearest_name, plural

COMPACT_ROWS = 500_000
"""Up to this many rows, every numeric column is float64."""


def open_files(paths: Iterable[PathLike], choices: Choices) -> list[Reader]:
    """Reads no further than the headers."""
    streams = open_sources(find_sources(paths), choices.label, choices.columns)
    if not choices.label_from_name:
        return [Reader(stream, choices) for stream in streams]
    labels = labels_in_paths([stream.where for stream in streams], choices.benign)
    return [
        Reader(stream, choices, one_label=label)
        for stream, label in zip(streams, labels, strict=True)
    ]


def read_all(
    readers: list[Reader], sample: int | None = None, seed: int = 0, like: Dataset | None = None
) -> Dataset:
    """A test set is read ``like`` its training set: with the same features, of the same kinds."""
    started = time.perf_counter()
    where = name_of(readers)
    if like:
        for reader in readers:
            reader.trust(map(str, like.X))
    wanted = sampler(where, readers, sample, seed) if sample else None
    data = _join(where, readers, [reader.read(wanted) for reader in readers], like)
    samples = ((sample, seed),) if sample and wanted else ()
    return replace(data, read_s=time.perf_counter() - started, samples=samples)


def name_of(readers: list[Reader]) -> str:
    return readers[0].stream.where + (f" and {len(readers) - 1} more" if readers[1:] else "")


def read_frame(name: str, frame: pd.DataFrame, choices: Choices) -> Dataset:
    return read_all([Reader(FrameStream(name, frame), choices)])


def undecided_hint(origins: Iterable[Origin]) -> str:
    """For a message about a side that is lacking."""
    rows = sum(a.rows for origin in origins for a in origin.set_aside if a.reason == UNDECIDED)
    hint = (
        f" {plural(rows, 'flow')} {UNDECIDED} had no side; --benign or --attack can give them one."
    )
    return hint if rows else ""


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


def _join(
    where: str, readers: list[Reader], tables: list[FileTable], like: Dataset | None
) -> Dataset:
    first, choices = tables[0], readers[0].choices
    ours = {key: first.names[key] for key in first.features}
    for table in tables[1:]:
        check_related(ours, table.features, first.origin.name, table.origin.name)
    check_same_meaning(table.origin for table in tables)
    features = Features(where, readers, tables, like)
    labels = join_labels([table.labels for table in tables])
    if choices.attack and not like and not matching(keys_of(labels.first), choices.attack):
        raise InputError(
            f"{where}: no flow is labelled '{choices.attack[0]}'. Column '{labels.name}' holds: "
            f"{join_truncated(labels.first.categories, 20)}. Name one of them with --attack."
        )
    others = {} if choices.label_from_name else features.possible_labels() | labels.others
    try:
        classes, benign = classes_of(
            where, replace(labels, others=others), choices, usual_benign(readers)
        )
    except InputError as error:
        raise InputError(f"{error}{undecided_hint(table.origin for table in tables)}") from None
    features.leave_out_labels(benign)
    X = {
        name: values.astype(np.float64, copy=False)
        if isinstance(values, np.ndarray) and len(values) <= COMPACT_ROWS
        else values
        for name, values in features.by_name().items()
    }
    if not X:
        raise InputError(
            f"{where}: no column is left as a feature. Bring one back with --keep COLUMN."
        )
    return Dataset(
        pd.DataFrame(X, copy=False),
        (~benign).astype(np.int64),
        pd.Series(classes, name=labels.name),
        features.excluded,
        labels.name,
        features.origins(),
        choices,
        features.clocks,
    ).with_landmarks()


def check_named_columns(data: Dataset, choices: Choices) -> None:
    """Refuse an option that names no column, which is likely a slip."""
    known = [*data.X.columns, *data.excluded]
    keep, drop = (set(map(column_key, names)) for names in (choices.keep, choices.drop))
    for name in (*choices.keep, *choices.drop, *choices.nominal):
        key = column_key(name)
        if key == column_key(data.label_column):
            raise InputError(
                f"{data.name}: '{name}' is the label. Leave it out of --keep and --drop."
            )
        if key not in map(column_key, known):
            raise InputError(f"{data.name}: no column '{name}'. {nearest_name(name, known)}")
        if key in keep & drop:
            raise InputError(f"'{name}' is named by both --keep and --drop. Choose one.")
