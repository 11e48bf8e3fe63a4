"""One table, read: its flows' labels, its columns, and what was set aside."""

import hashlib
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import MixedDecimals, Values, as_names, names_of, values_of
from gpu_ids.data.dataset import Choices, Origin, SetAside
from gpu_ids.data.dialects import Dialect, dialect_of
from gpu_ids.data.labels import find_label, label_key, tidy_labels
from gpu_ids.data.layout import Layout, sniff
from gpu_ids.data.names import column_key, why_not_a_feature
from gpu_ids.data.parsers import Parsed, Parser
from gpu_ids.data.sources import Source
from gpu_ids.data.synthetic import FLOW_ID_PREFIX
from gpu_ids.errors import InputError, some
from gpu_ids.threads import in_parallel


@dataclass
class Sheet:
    """Columns are held by key; ``names`` has the file's own spelling."""

    origin: Origin
    label: str
    labels: pd.Categorical
    names: dict[str, str]
    features: dict[str, Values] = field(default_factory=dict)
    second_labels: dict[str, pd.Categorical] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)


def read_sheet(source: Source, choices: Choices, parser: Parser) -> Sheet:
    try:
        layout = None if source.is_parquet else sniff(source, choices.label)
        if layout:
            find_label(str(source), layout.names, choices.label)  # refuse before the long read
        parsed = parser(source, layout)
        digest = source.sha256()
    except (OSError, pa.ArrowException, zlib.error) as error:
        if "Empty CSV file" in str(error) or "Could not skip initial" in str(error):
            raise _no_rows(str(source)) from error
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{source}: cannot be read ({cause}). Check the file.") from error
    layout = layout or Layout(tuple(name.strip() for name in parsed.table.column_names), 0)
    return _to_sheet(str(source), digest, parsed, layout, choices)


def frame_sheet(name: str, frame: pd.DataFrame, choices: Choices) -> Sheet:
    columns = [column for _, column in frame.items()]
    arrays = [pa.array(c.astype("string") if c.dtype == object else c) for c in columns]
    table = pa.table(arrays, [str(i) for i in range(len(arrays))])
    digest = hashlib.sha256(pd.util.hash_pandas_object(frame, index=False).to_numpy()).hexdigest()
    layout = Layout(tuple(str(column).strip() for column in frame.columns), 0)
    return _to_sheet(name, digest, Parsed(table, "memory"), layout, choices)


def _no_rows(where: str) -> InputError:
    return InputError(f"{where}: the file is empty below its header. Give it labelled flows.")


def _to_sheet(where: str, digest: str, parsed: Parsed, layout: Layout, choices: Choices) -> Sheet:
    at = find_label(where, layout.names, choices.label)
    table, labels, set_aside = _labelled_rows(where, parsed, layout, at)
    names = _by_key(layout.names)
    columns = dict(zip(names, table.columns, strict=True))
    dialect = dialect_of(names)
    first_id = str(columns["flow_id"][0]) if "flow_id" in columns else ""
    synthetic = first_id.strip().lower().startswith(FLOW_ID_PREFIX)
    origin = Origin(where, dialect.name, len(labels), digest, parsed.parser, synthetic, set_aside)
    sheet = Sheet(origin, list(names)[at], labels, names)
    del columns[sheet.label]
    _exclude(sheet, columns, dialect, choices)
    _convert(sheet, {k: c for k, c in columns.items() if k not in sheet.excluded}, dialect, layout)
    return sheet


def _by_key(names: Sequence[str]) -> dict[str, str]:
    """Names by key. A repeated name is numbered, as pandas would number it."""
    keyed: dict[str, str] = {}
    for position, given in enumerate(names):
        name = base = given if column_key(given) else f"Unnamed: {position}"
        repeat = 0
        while column_key(name) in keyed:
            repeat += 1
            name = f"{base}.{repeat}"
        keyed[column_key(name)] = name
    return keyed


def _labelled_rows(
    where: str, parsed: Parsed, layout: Layout, at: int
) -> tuple[pa.Table, pd.Categorical, tuple[SetAside, ...]]:
    table = parsed.table
    if not len(table):
        raise _no_rows(where)
    written = names_of(table.column(at))
    labels = tidy_labels(written)
    is_header = [label_key(name) == label_key(layout.names[at]) for name in labels.categories]
    suspects = np.flatnonzero(np.array([*is_header, True])[labels.codes])
    if not len(suspects) and not parsed.ragged:
        return table, labels, ()

    cells = [names_of(column) for column in table.take(suspects).columns]
    empty = np.all([column.isna() for column in cells], axis=0)
    unlabelled = labels.codes[suspects] < 0
    # A class may be named like its column ("Attack"); a header repeats the other names too.
    beside = at - 1 if at else len(cells) - 1
    header = ~unlabelled & cells[beside].isin([layout.names[beside]])
    ragged, blank = np.array(parsed.ragged, int).reshape(-1, 2).T
    lines = np.setdiff1d(np.arange(len(table) + len(ragged)) + layout.skip + 1, ragged)[suspects]
    reasons = {
        "empty": np.append(lines[empty], ragged[blank == 1]),
        "repeated header": lines[header],
        "no label": lines[unlabelled & ~empty],
        "wrong number of cells": ragged[blank == 0],
    }
    keep = np.ones(len(table), bool)
    keep[suspects[unlabelled | header]] = False
    if not keep.any():
        raise InputError(
            f"{where}: no flow has a label. Column '{layout.names[at]}' holds only "
            f"{some(written.categories) or 'empty cells'}. Label the flows, or give --label COLUMN."
        )
    aside = [
        SetAside(why, len(rows), int(rows.min())) for why, rows in reasons.items() if len(rows)
    ]
    return table.filter(keep), labels[keep].remove_unused_categories(), tuple(aside)


def _exclude(
    sheet: Sheet, columns: dict[str, pa.ChunkedArray], dialect: Dialect, choices: Choices
) -> None:
    keep, drop = (set(map(column_key, names)) for names in (choices.keep, choices.drop))
    for key, column in columns.items():
        why = dialect.leaks.get(key) or why_not_a_feature(key)
        original = column_key(re.sub(r"(\.\d+|_duplicated_\d+)$", "", sheet.names[key]))
        if pa.types.is_temporal(column.type):
            why = why or "time"
        elif original != key and original in columns and column.equals(columns[original]):
            why = f"repeats {sheet.names[original]}"
        if pa.types.is_nested(column.type):
            sheet.excluded[key] = "holds lists or records"
        elif key in drop:
            sheet.excluded[key] = "dropped on request"
        elif why and key not in keep:
            sheet.excluded[key] = why
            if why == "second label":
                sheet.second_labels[key] = tidy_labels(names_of(column))


def _convert(
    sheet: Sheet, columns: dict[str, pa.ChunkedArray], dialect: Dialect, layout: Layout
) -> None:
    infinite, stray = {}, {}

    def convert(key: str) -> Values:
        name, column = sheet.names[key], columns[key]
        if pa.types.is_timestamp(column.type):  # kept on request: seconds since 1970
            column = column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
        try:
            values, stray[name] = values_of(column, layout.decimal)
        except MixedDecimals as cell:
            raise InputError(
                f"{sheet.origin.name}: column '{name}' holds '{cell}', but the file's decimal mark "
                f"is '{layout.decimal}'. Save it with one decimal mark throughout."
            ) from None
        if isinstance(values, np.ndarray) and (endless := np.isinf(values)).any():
            values, infinite[name] = np.where(endless, np.nan, values), int(endless.sum())
        return as_names(values) if key in dialect.codes.split() else values

    sheet.features = dict(zip(columns, in_parallel(convert, columns), strict=True))
    sheet.origin = replace(
        sheet.origin,
        infinite=dict(sorted(infinite.items())),
        stray={name: words for name, words in sorted(stray.items()) if words},
    )
