"""One table, read: its flows' labels, its columns, and what was set aside."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpu_ids.data.cells import MixedDecimals, Values, as_names, names_of, values_of
from gpu_ids.data.clock import Clock, is_start_time
from gpu_ids.data.dataset import Choices, Origin
from gpu_ids.data.dialects import Dialect, dialect_of
from gpu_ids.data.labels import find_label, tidy_labels
from gpu_ids.data.layout import Layout, sniff
from gpu_ids.data.names import column_key, is_timing, why_not_a_feature
from gpu_ids.data.parsers import Parsed, Parser
from gpu_ids.data.rows import labelled_rows, no_rows
from gpu_ids.data.sources import Source
from gpu_ids.data.synthetic import FLOW_ID_PREFIX
from gpu_ids.errors import InputError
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
    clock: Clock | None = None


def read_sheet(source: Source, choices: Choices, parser: Parser) -> Sheet:
    try:
        layout = None if source.is_parquet else sniff(source, choices.label)
        if layout:
            find_label(str(source), layout.names, choices.label)  # refuse before the long read
        with ThreadPoolExecutor(1) as pool:
            hashing = pool.submit(source.sha256)
            parsed, digest = parser(source, layout), hashing.result()
    except (OSError, pa.ArrowException, zlib.error, zipfile.BadZipFile, EOFError) as error:
        if "Empty CSV file" in str(error) or "Could not skip initial" in str(error):
            raise no_rows(str(source)) from error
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


def _to_sheet(where: str, digest: str, parsed: Parsed, layout: Layout, choices: Choices) -> Sheet:
    at = find_label(where, layout.names, choices.label)
    table, labels, set_aside = labelled_rows(where, parsed, layout, at)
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
    timed = [
        k
        for k, c in columns.items()
        if why_not_a_feature(k) == "time" or pa.types.is_temporal(c.type)
    ]
    if timed:
        key = min(timed, key=lambda key: not is_start_time(key))
        cells = columns[key]
        if {"date", "time"} <= set(timed):  # one moment, in two columns
            parts = (columns[part].cast(pa.string()) for part in ("date", "time"))
            key, cells = "date", pc.binary_join_element_wise(*parts, " ")
        sheet.clock = Clock(where, names[key], cells, bool(dialect.extractor), layout.decimal)
        if dialect.extractor:
            _blank_corrupt_times(sheet, cells)
    return sheet


def _blank_corrupt_times(sheet: Sheet, clock: pa.ChunkedArray) -> None:
    """Where CICFlowMeter's clock fell back to 1970, a flow's durations and rates mean nothing."""
    if pa.types.is_timestamp(clock.type):
        reset = pc.equal(pc.year(clock), 1970)
    else:
        text = clock if pa.types.is_binary(clock.type) else clock.cast(pa.string())
        reset = pc.match_substring_regex(text, r"[/.-]1970( |$)|^ *1970[/-]")
    if not pc.any(reset).as_py():
        return
    rows, corrupt = reset.fill_null(False).to_numpy(), {}
    for key, values in sheet.features.items():
        if is_timing(key) and isinstance(values, np.ndarray):
            corrupt[sheet.names[key]] = int((rows & ~np.isnan(values)).sum())
            sheet.features[key] = np.where(rows, np.nan, values)
    sheet.origin = replace(sheet.origin, corrupt=corrupt)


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
