"""Open any table as a ``Stream`` of batches.

Parquet files and DataFrames already have typed columns, and are read here. Text is parsed in
``text_streams``, and packets are measured in ``captures``.
"""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gpu_ids.data.io.blocks import first_lines
from gpu_ids.data.io.decimals import ambiguous_mark_error
from gpu_ids.data.io.parsers import ParsedBlock
from gpu_ids.data.io.sources import Source, explaining_read_errors
from gpu_ids.data.io.stream import (
    FileStream,
    Stream,
    numbered_table,
    with_unset_fields,
)
from gpu_ids.data.io.text_format import TextFormat, detect_format, without_torn_lines
from gpu_ids.data.io.text_streams import JsonStream, TextStream
from gpu_ids.data.layouts.dialects import Dialect, dialect_of
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError
from gpu_ids.reading_options import ReadingOptions

BLOCK_BYTES = 16 << 20
"""The size of a batch of text."""
BATCH_ROWS = 1 << 16
"""The number of rows in a batch of a Parquet file or a DataFrame."""
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')


def open_sources(
    sources: Sequence[Source], choices: ReadingOptions, beside: Iterable[str] = ()
) -> list[Stream]:
    """Open each source, detecting its format.

    If a file's first lines do not show its decimal mark, it takes the mark of the other files that
    have the same separator. Captures are measured to suit the other files, and to suit the
    extractors named in ``beside``.
    """
    captures = [source for source in sources if source.is_capture]
    opened = {
        source: _open(source, choices.label, choices.columns)
        for source in sources
        if source not in captures
    }
    if captures:
        from gpu_ids.data.io.captures import open_captures  # tables are read without Numba

        extractors = [*beside, *(stream.dialect.extractor for stream in opened.values())]
        opened |= open_captures(captures, extractors, choices.label_rules)
    streams = [opened[source] for source in sources]
    text_formats = [stream.text_format for stream in streams if stream.has_lines]
    for stream in streams:
        own = stream.text_format
        if own.decimal:
            continue
        marks = {other.decimal for other in text_formats if other.separator == own.separator} - {""}
        if len(marks) == 1:
            stream.text_format = replace(own, decimal=marks.pop())
        elif own.doubtful:
            raise ambiguous_mark_error(stream.where, own.doubtful)
    return streams


def check_rules_apply(streams: Iterable[Stream], choices: ReadingOptions) -> None:
    """Refuse ``--label-rules`` if there is no capture for it to label."""
    if choices.label_rules and not any(stream.capture for stream in streams):
        raise InputError("--label-rules labels packet captures, and none was given. Leave it out.")


def _open(source: Source, label: str | None, columns: Sequence[str]) -> Stream:
    with explaining_read_errors(source):
        if source.is_parquet:
            return ParquetStream(source)
        lines = first_lines(source)
        sample = list(islice(filter(str.strip, lines), 5))
        json_objects = [line for line in sample if _JSON_OBJECT.match(line)]
        if len(json_objects) >= len(sample) / 2:
            return JsonStream(source, lines, BLOCK_BYTES)
        if not source.can_be_read_ahead:
            lines = without_torn_lines(lines)
        return TextStream(source, detect_format(str(source), lines, label, columns), BLOCK_BYTES)


class ParquetStream(FileStream):
    """A table in a Parquet file."""

    def __init__(self, source: Source) -> None:
        with _open_parquet(source) as file:
            schema = file.schema_arrow
            self._rows = file.metadata.num_rows
        self._columns = schema.names
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        left_out = {j: "stored index" for j, name in enumerate(schema.names) if name in index}
        stored = [name.strip() for name in self._columns]
        names = with_unset_fields(stored, dialect_of(map(column_key, stored)))
        implied = names[len(stored) :]
        super().__init__(source, TextFormat(names, skip=0, left_out=left_out, implied=implied))

    def batches(
        self, only: Sequence[int] = (), as_text: Sequence[int] = ()
    ) -> Iterator[ParsedBlock]:
        wanted = only or range(len(self.names))
        stored = [self._columns[j] for j in wanted if j < len(self._columns)]
        # This second pass over the file starts only if a caller asks for a batch's other columns.
        full_batches = enumerate(self.batches())

        def all_columns(number: int) -> pa.Table:
            return next(parsed.table for index, parsed in full_batches if index == number)

        rows_before = 0
        with explaining_read_errors(self._source), _open_parquet(self._source) as file:
            batches = file.iter_batches(BATCH_ROWS, columns=stored if only else None)
            for number, batch in enumerate(batches):
                lines = np.arange(len(batch)) + rows_before + 1
                unset = [pa.nulls(len(batch))] * (len(wanted) - len(stored))
                table = numbered_table([*batch.columns, *unset])
                yield ParsedBlock(table, "pyarrow", lines, {}, partial(all_columns, number))
                rows_before += len(batch)

    def likely_rows(self) -> int:
        return self._rows


@contextmanager
def _open_parquet(source: Source) -> Iterator[Any]:
    """Open a Parquet file. Reading one needs seeks, so a compressed one is unpacked first."""
    with source.open() as stream, tempfile.SpooledTemporaryFile(BLOCK_BYTES) as unpacked:
        if not stream.seekable():
            shutil.copyfileobj(stream, unpacked)
        seekable = stream if stream.seekable() else unpacked
        yield pyarrow.parquet.ParquetFile(seekable, buffer_size=1 << 16, pre_buffer=False)


class FrameStream(Stream):
    """A table in a DataFrame.

    Give ``dialect`` if the layout is known, but the frame's remaining columns may not show it.
    """

    def __init__(self, name: str, frame: pd.DataFrame, dialect: Dialect | None = None) -> None:
        frame = _flatten_records(frame)
        given = [str(column).strip() for column in frame.columns]
        dialect = dialect or dialect_of(map(column_key, given))
        names = with_unset_fields(given, dialect)
        implied = names[len(given) :]
        super().__init__(name, TextFormat(names, skip=0, implied=implied))
        self.dialect = dialect
        self._given = frame
        self._frame = frame.assign(**dict.fromkeys(implied, np.nan)) if implied else frame

    def batches(
        self, only: Sequence[int] = (), as_text: Sequence[int] = ()
    ) -> Iterator[ParsedBlock]:
        for first in range(0, len(self._frame), BATCH_ROWS):
            rows = self._frame.iloc[first : first + BATCH_ROWS]
            table = _as_table(rows.iloc[:, list(only)] if only else rows)
            lines = np.arange(len(rows)) + first + 1
            yield ParsedBlock(table, "memory", lines, {}, partial(_as_table, rows))

    def sha256(self) -> str:
        hashes = pd.util.hash_pandas_object(self._given, index=False).to_numpy()
        return hashlib.sha256(hashes).hexdigest()

    def likely_rows(self) -> int:
        return len(self._frame)


def _flatten_records(frame: pd.DataFrame) -> pd.DataFrame:
    """Give each key of a column of dicts its own column, as reading JSON Lines does."""
    for name in frame.columns[(frame.dtypes == "object") & ~frame.columns.duplicated(keep=False)]:
        first = frame[name].iloc[int(frame[name].notna().argmax())] if len(frame) else None
        if isinstance(first, dict):
            records = [cell if isinstance(cell, dict) else {} for cell in frame[name]]
            inner = pd.json_normalize(records).add_prefix(f"{name}.").set_axis(frame.index)
            frame = pd.concat([frame.drop(columns=name), inner], axis=1)
    return frame


def _as_table(frame: pd.DataFrame) -> pa.Table:
    return numbered_table([pa.array(_with_one_type(column)) for _, column in frame.items()])


def _with_one_type(column: pd.Series) -> pd.Series:
    """Convert a column of Python objects, which Arrow refuses if mixed, to booleans or text."""
    if column.dtype != object:
        return column
    is_boolean = pd.api.types.infer_dtype(column, skipna=True) == "boolean"
    return column.astype("boolean" if is_boolean else "string")
