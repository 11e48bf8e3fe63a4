"""Open flow files, read them, and join their tables into one ``Dataset``."""

import time
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset, Origin
from gpu_ids.data.io.batches import FrameStream, open_sources
from gpu_ids.data.io.sources import PathLike, find_sources
from gpu_ids.data.labels.values import UNDECIDED, keys_of, labels_in_paths, matching
from gpu_ids.data.layouts.dialects import PYTHON_PORT
from gpu_ids.data.layouts.meters import is_like_ours
from gpu_ids.data.loading.classes import classes_of, layout_benign_labels, make_row_picker
from gpu_ids.data.loading.features import JoinedFeatures
from gpu_ids.data.loading.file_table import FileTable, join_labels
from gpu_ids.data.loading.reader import Reader
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated, nearest_name, plural
from gpu_ids.reading_options import ReadingOptions

COMPACT_ROWS = 500_000
"""A table with more rows keeps narrower types where they are exact. A smaller one is float64."""


def open_files(
    paths: Iterable[PathLike], choices: ReadingOptions, beside: Iterable[str] = ()
) -> list[Reader]:
    """Return a reader for each table in these paths. Nothing is read beyond the headers.

    Captures are measured to suit the extractors named in ``beside``.
    """
    sources = find_sources(paths, captures_first=bool(choices.label_rules))
    streams = open_sources(sources, choices, beside)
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
    """Read the tables into one data set, or only a stratified sample of ``sample`` rows.

    A test set is read ``like`` its training set, so that it has the same features and types.
    """
    started = time.perf_counter()
    where = name_of(readers)
    if like:
        for reader in readers:
            reader.trust(map(str, like.X))
    pick_rows = make_row_picker(where, readers, sample, seed) if sample else None
    data = _join(where, readers, [reader.read(pick_rows) for reader in readers], like)
    samples = ((sample, seed),) if sample and pick_rows else ()
    for capture in (reader.stream.capture for reader in readers):
        if capture and capture.rules:
            data = replace(data, unused_rules=capture.rules.unused())
    return replace(data, read_s=time.perf_counter() - started, samples=samples)


def name_of(readers: list[Reader]) -> str:
    """Return the first table's name, and the number of further tables, for messages."""
    first = readers[0].stream.where
    return f"{first} and {len(readers) - 1} more" if len(readers) > 1 else first


def read_frame(name: str, frame: pd.DataFrame, choices: ReadingOptions) -> Dataset:
    """Read a DataFrame as if it were a file of that name."""
    return read_all([Reader(FrameStream(name, frame), choices)])


def undecided_hint(origins: Iterable[Origin]) -> str:
    """Return a sentence about any flows that were set aside as neither benign nor attacks.

    It is appended to errors which say that benign flows or attacks are lacking.
    """
    set_aside = [lines for origin in origins for lines in origin.set_aside]
    rows = sum(lines.rows for lines in set_aside if lines.reason == UNDECIDED)
    if not rows:
        return ""
    return (
        f" {plural(rows, 'flow')} {UNDECIDED} had no class; --benign or --attack can give them one."
    )


def check_related(
    features_by_key: dict[str, str], other_keys: Collection[str], first: str, other: str
) -> None:
    """Refuse the table named ``other`` if it has under half of the features of ``first``."""
    lacking = [name for key, name in features_by_key.items() if key not in other_keys]
    if len(lacking) > len(features_by_key) / 2:
        raise InputError(
            f"{other}: it lacks {len(lacking)} of the {len(features_by_key)} features of {first} "
            f"({join_truncated(lacking, 3)}). Give files from the same kind of data set."
        )


def check_same_meaning(origins: Iterable[Origin]) -> None:
    """Refuse to mix flows whose columns share their names but not their meaning."""
    by_extractor = {origin.extractor: origin.name for origin in origins}
    if PYTHON_PORT in by_extractor and (others := by_extractor.keys() - {PYTHON_PORT, ""}):
        raise InputError(
            f"{by_extractor[PYTHON_PORT]}: it is from {PYTHON_PORT}, whose packet lengths and "
            f"times do not mean what they do in {by_extractor[min(others)]}. Extract both with "
            "one program."
        )


def _check_captures_fit(origins: list[Origin]) -> None:
    """Refuse to join captures with flows from another meter, which a model would tell apart."""
    captures = [origin for origin in origins if origin.packets]
    others = [origin for origin in origins if not is_like_ours([origin.extractor])]
    if captures and others:
        raise InputError(
            f"{others[0].name}: its flows are from {others[0].extractor or 'an unknown meter'}, "
            f"and those of {captures[0].name} are measured as the corrected CICFlowMeter does. A "
            "model would learn that difference. Use the corrected data set, or captures alone."
        )


def _join(
    where: str, readers: list[Reader], tables: list[FileTable], like: Dataset | None
) -> Dataset:
    first = tables[0]
    choices = readers[0].choices
    features_by_key = {key: first.names[key] for key in first.features}
    for table in tables[1:]:
        check_related(features_by_key, table.features, first.origin.name, table.origin.name)
    check_same_meaning(table.origin for table in tables)
    _check_captures_fit([table.origin for table in tables])
    features = JoinedFeatures(where, readers, tables, like)
    labels = join_labels([table.labels for table in tables])
    if choices.attack and not like and not matching(keys_of(labels.main), choices.attack):
        raise InputError(
            f"{where}: no flow is labelled '{choices.attack[0]}'. Column '{labels.name}' holds: "
            f"{join_truncated(labels.main.categories, 20)}. Name one of them with --attack."
        )
    others = {} if choices.label_from_name else features.possible_labels() | labels.others
    try:
        classes, benign = classes_of(
            where, replace(labels, others=others), choices, layout_benign_labels(readers)
        )
    except InputError as error:
        raise InputError(f"{error}{undecided_hint(table.origin for table in tables)}") from None
    features.leave_out_labels(benign)
    X = features.by_name()
    for name, values in X.items():
        if isinstance(values, np.ndarray) and len(values) <= COMPACT_ROWS:
            X[name] = values.astype(np.float64, copy=False)
    if not X:
        raise InputError(
            f"{where}: no column is left as a feature. Bring one back with --keep COLUMN."
        )
    return Dataset(
        X=pd.DataFrame(X, copy=False),
        y=(~benign).astype(np.int64),
        labels=pd.Series(classes, name=labels.name),
        excluded=features.excluded,
        label_column=labels.name,
        origins=features.origins(),
        choices=choices,
        clocks=features.clocks,
    ).with_landmarks()


def check_named_columns(data: Dataset, choices: ReadingOptions) -> None:
    """Refuse a ``--keep``, ``--drop`` or ``--nominal`` that is misspelt or contradictory."""
    known = [*data.X.columns, *data.excluded]
    keep = set(map(column_key, choices.keep))
    drop = set(map(column_key, choices.drop))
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
