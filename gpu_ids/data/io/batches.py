"""A table of any size, a batch of rows at a time."""

import hashlib
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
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

from gpu_ids.data.cells import names_of
from gpu_ids.data.io import json_lines, sections
from gpu_ids.data.io.blocks import blocks, first_lines
from gpu_ids.data.io.decimals import either_way
from gpu_ids.data.io.parsers import Parsed, parse_delimited
from gpu_ids.data.io.sources import Source
from gpu_ids.data.io.text_format import MAX_LINE, TextFormat, check_width, sniff, without_torn_lines
from gpu_ids.data.layouts.dialects import Dialect, dialect_of
from gpu_ids.data.names import column_key, why_not_a_feature
from gpu_ids.errors import InputError
from gpu_ids.threads import ahead

BLOCK_BYTES = 16 << 20
BATCH_ROWS = 1 << 16
"""For Parquet and DataFrames."""
FIRST_ROWS = 300
_FEW_VALUES = 50


class Stream:
    """A table whose columns are known, and whose rows have not been read."""

    has_lines = False
    """Whether it is text, in which not every line need be a flow."""
    is_live = False
    """Whether its flows are still arriving, so that it can be read only once."""

    def __init__(self, where: str, layout: TextFormat, path: str = "") -> None:
        self.where, self.layout, self.path = where, layout, path
        self.names = _by_key(layout.names)
        """The file's own spelling of each column, by key and in order."""
        self.meanings = dict(zip(self.names, layout.known_as or self.names.values(), strict=True))
        """The same, but the layout's names where the file's only number the columns."""
        self.dialect = dialect_of(map(column_key, self.meanings.values()))
        self._left_out = {list(self.names)[at]: why for at, why in layout.left_out.items()}
        self.partial: dict[str, str] = {}
        """The names, by key, of the columns that a header in mid-file has added or taken away."""

    def left_out_by_layout(self, key: str) -> str | None:
        """Return why the layout, or the file itself, shows a column to be no feature."""
        by_dialect = self.dialect.why_not_a_feature(column_key(self.meanings[key]))
        return by_dialect or self._left_out.get(key)

    def why_not_a_feature(self, key: str) -> str | None:
        """Return what the layout or the name suggests. The values have the last word on a name."""
        return self.left_out_by_layout(key) or why_not_a_feature(self.meanings[key])

    def few_values(self) -> dict[int, list[str]]:
        """Return, by position, the distinct cells of the first batch's columns that have few."""
        first = None if self.is_live else next(self.batches(), None)
        found = {}
        for at, column in enumerate(first.table.columns if first else []):
            if pa.types.is_nested(column.type) or column.null_count == len(column):
                continue
            if len(column[:FIRST_ROWS].unique()) <= _FEW_VALUES:
                names = names_of(column).categories
                if len(names) <= _FEW_VALUES:
                    found[at] = names.tolist()
        return found

    def first_cells(self, position: int) -> list[str]:
        """A column's, as text."""
        first = next(self.batches([position]), None)
        cells = first.table.column(0)[:FIRST_ROWS].to_pylist() if first else []
        return ["" if cell is None else str(cell) for cell in cells]

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        """With ``only``, just the columns at those positions, which must ascend."""
        raise NotImplementedError

    def sha256(self) -> str:
        raise NotImplementedError

    def likely_rows(self) -> int:
        raise NotImplementedError


def open_sources(
    sources: Sequence[Source], label: str | None, columns: Sequence[str] = ()
) -> list[Stream]:
    """A file whose first lines do not show its decimal mark has that of the others like it."""
    streams = [_open(source, label, columns) for source in sources]
    shown = [stream.layout for stream in streams if stream.has_lines and stream.layout.decimal]
    for stream in (stream for stream in streams if not stream.layout.decimal):
        marks = {each.decimal for each in shown if each.separator == stream.layout.separator}
        if len(marks) == 1:
            stream.layout = replace(stream.layout, decimal=marks.pop())
        elif stream.layout.doubtful:
            raise either_way(stream.where, stream.layout.doubtful)
    return streams


def _open(source: Source, label: str | None, columns: Sequence[str]) -> Stream:
    with _reading(source):
        if source.is_parquet:
            return ParquetStream(source)
        lines = first_lines(source)
        first = list(islice(filter(str.strip, lines), 5))
        if 2 * sum(bool(re.match(r'\s*\{\s*"[^"]*"\s*:', line)) for line in first) >= len(first):
            return JsonStream(source, lines)
        if not source.can_be_read_ahead:
            lines = without_torn_lines(lines)
        return TextStream(source, sniff(str(source), lines, label, columns))


class _FileStream(Stream):
    def __init__(self, source: Source, layout: TextFormat) -> None:
        super().__init__(str(source), layout, str(source.path.absolute()))
        self._source, self.is_live = source, not source.can_be_read_ahead

    def sha256(self) -> str:
        with _reading(self._source):
            return self._source.sha256()


class TextStream(_FileStream):
    has_lines = True

    def first_cells(self, position: int) -> list[str]:
        return [row[position] for row in self.layout.rows]

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        parsed = self._parsed(only, as_text)
        return ahead(parsed) if self._source.can_be_read_ahead else parsed

    def _parsed(self, only: Sequence[int], as_text: Sequence[int]) -> Iterator[Parsed]:
        """Read each part of the file by the header above it."""
        layout = replace(self.layout, unset=self.layout.unset or self.dialect.unset)
        before, numeric = layout.skip, sections.numeric_column(layout)
        with _reading(self._source):
            for block, count in blocks(self._source, before, BLOCK_BYTES):
                parsed, may_hold_header = self._parse(block, count, layout, only, as_text, numeric)
                parts = []
                if may_hold_header:
                    parts = sections.split(block, layout, self.layout.names, self.dialect.remarks)
                if not parts:
                    yield parsed.below(before)
                for part in parts:
                    layout = part.layout
                    parsed = self._parse(part.text, part.lines, layout, only, as_text)[0]
                    yield part.with_header(parsed).below(before + part.start)
                before += count

    def likely_rows(self) -> int:
        with _reading(self._source), self._source.open() as stream:
            head = stream.read(2 * MAX_LINE)
        rows = sum(map(bool, head.splitlines()))
        return int(rows * self._source.size(head) / len(head))

    def _parse(
        self,
        block: bytes,
        count: int,
        layout: TextFormat,
        only: Sequence[int],
        as_text: Sequence[int],
        numeric: int | None = None,
    ) -> tuple[Parsed, bool]:
        """Return the rows, in the first header's columns, and whether a header may be among them.

        The column at ``numeric`` is read only to tell that.
        """
        text = block.decode(errors="replace").encode() if as_text and not block.isascii() else block
        ours, theirs = list(self.names), _by_key(layout.names)
        position = {key: at for at, key in enumerate(theirs)}
        for key, name in (self.names | theirs).items():
            if key not in theirs or key not in self.names:
                self.partial[key] = name

        def places(columns: Iterable[int]) -> list[int]:
            return sorted({position[ours[at]] for at in columns if ours[at] in position})

        def arranged(table: pa.Table, columns: Iterable[int]) -> pa.Table:
            found = dict(zip(table.column_names, table.columns, strict=True))
            blank = pa.chunked_array([pa.nulls(len(table))])
            return _numbered([found.get(str(position.get(ours[at])), blank) for at in columns])

        read = places([*only, *([] if numeric is None else [numeric])]) if only else []
        parsed = parse_delimited(text, count, layout, self.dialect.remarks, read, places(as_text))
        every = range(len(ours))
        in_order = parsed._replace(
            table=arranged(parsed.table, only or every),
            whole=lambda: arranged(parsed.whole(), every),
            lacking=frozenset(ours).difference(theirs),
        )
        return in_order, sections.may_hold_header(parsed)


class JsonStream(TextStream):
    """Any line may bring a new key, so a file is read once just for its columns."""

    def __init__(self, source: Source, lines: list[str]) -> None:
        found: dict[str, str | None] = {}
        head = "\n".join(lines).encode()
        for block, _ in blocks(source, 0, BLOCK_BYTES) if source.can_be_read_ahead else [(head, 0)]:
            for columns in json_lines.columns_in(str(source), block):
                for name, column in columns.items():
                    found[name] = found.get(name) or json_lines.why_not_a_feature(column)
                check_width(str(source), len(found))
        if not found:
            raise InputError(f"{source}: none of its JSON lines is a flow. Give a log of flows.")
        names = _with_unset_fields(list(found), dialect_of(map(column_key, found)))
        left_out = {at: why for at, why in enumerate(found.values()) if why}
        super().__init__(
            source, TextFormat(names, 0, "", left_out=left_out, implied=names[len(found) :])
        )

    def first_cells(self, position: int) -> list[str]:
        return Stream.first_cells(self, position) if self._source.can_be_read_ahead else []

    def _parsed(self, only: Sequence[int], as_text: Sequence[int]) -> Iterator[Parsed]:
        before = 0
        with _reading(self._source):
            for block, count in blocks(self._source, before, BLOCK_BYTES):
                yield self._objects(block, only).below(before)
                before += count

    def _objects(self, block: bytes, only: Sequence[int]) -> Parsed:
        lines, found = json_lines.read_objects(block)
        unset = pa.chunked_array([pa.nulls(len(lines.places))])
        columns = [json_lines.as_cells(found.get(name, unset)) for name in self.layout.names]
        table = _numbered(columns)
        some = table.select(list(only)) if only else table
        return Parsed(some, "pyarrow", lines.places, lines.aside, lambda: table)


class ParquetStream(_FileStream):
    def __init__(self, source: Source) -> None:
        with _parquet(source) as file:
            schema, self._rows = file.schema_arrow, file.metadata.num_rows
        self._columns, index = schema.names, (schema.pandas_metadata or {}).get("index_columns", ())
        left_out = {at: "stored index" for at, name in enumerate(schema.names) if name in index}
        names = tuple(name.strip() for name in self._columns)
        every = _with_unset_fields(list(names), dialect_of(map(column_key, names)))
        super().__init__(
            source, TextFormat(every, 0, left_out=left_out, implied=every[len(names) :])
        )

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        wanted = only or range(len(self.names))
        stored = [self._columns[at] for at in wanted if at < len(self._columns)]
        before, wholes = 0, enumerate(self.batches())

        def whole(number: int) -> pa.Table:
            return next(parsed.table for at, parsed in wholes if at == number)

        with _reading(self._source), _parquet(self._source) as file:
            for number, batch in enumerate(
                file.iter_batches(BATCH_ROWS, columns=stored if only else None)
            ):
                lines = np.arange(len(batch)) + before + 1
                unset = [pa.nulls(len(batch))] * (len(wanted) - len(stored))
                table = _numbered([*batch.columns, *unset])
                yield Parsed(table, "pyarrow", lines, {}, partial(whole, number))
                before += len(batch)

    def likely_rows(self) -> int:
        return self._rows


class FrameStream(Stream):
    def __init__(self, name: str, frame: pd.DataFrame, dialect: Dialect | None = None) -> None:
        """``dialect`` is the frame's layout, where its columns may no longer tell it."""
        frame = _flattened(frame)
        given = [str(column).strip() for column in frame.columns]
        dialect = dialect or dialect_of(map(column_key, given))
        names = _with_unset_fields(given, dialect)
        super().__init__(name, TextFormat(names, 0, implied=names[len(given) :]))
        self.dialect, self._given = dialect, frame
        self._frame = (
            frame.assign(**dict.fromkeys(self.layout.implied, np.nan))
            if self.layout.implied
            else frame
        )

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        for first in range(0, len(self._frame), BATCH_ROWS):
            rows = self._frame.iloc[first : first + BATCH_ROWS]
            table, lines = (
                _as_table(rows.iloc[:, list(only)] if only else rows),
                np.arange(len(rows)),
            )
            yield Parsed(table, "memory", lines + first + 1, {}, partial(_as_table, rows))

    def sha256(self) -> str:
        hashes = pd.util.hash_pandas_object(self._given, index=False).to_numpy()
        return hashlib.sha256(hashes).hexdigest()

    def likely_rows(self) -> int:
        return len(self._frame)


def _with_unset_fields(names: list[str], dialect: Dialect) -> tuple[str, ...]:
    """A sensor leaves out what is unset, so a field that it can write is a column all the same."""
    keys = set(map(column_key, names))
    fields = dialect.header if dialect.is_sparse else ()
    unset = (name for name in fields if column_key(name) not in keys)
    return (*names, *(name for name in unset if not why_not_a_feature(name)))


def _flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """Give each key of a column of records its own column, as reading JSON Lines does."""
    for name in frame.columns[(frame.dtypes == "object") & ~frame.columns.duplicated(keep=False)]:
        first = frame[name].iloc[int(frame[name].notna().argmax())] if len(frame) else None
        if isinstance(first, dict):
            records = [cell if isinstance(cell, dict) else {} for cell in frame[name]]
            inner = pd.json_normalize(records).add_prefix(f"{name}.").set_axis(frame.index)
            frame = pd.concat([frame.drop(columns=name), inner], axis=1)
    return frame


def _as_table(frame: pd.DataFrame) -> pa.Table:
    return _numbered([pa.array(_typed(column)) for _, column in frame.items()])


def _typed(column: pd.Series) -> pd.Series:
    if column.dtype != object:
        return column
    is_boolean = pd.api.types.infer_dtype(column, skipna=True) == "boolean"
    return column.astype("boolean" if is_boolean else "string")


def _numbered(columns: list[Any]) -> pa.Table:
    return pa.table(columns, [str(i) for i in range(len(columns))])


@contextmanager
def _parquet(source: Source) -> Iterator[Any]:
    with source.open() as stream, tempfile.SpooledTemporaryFile(BLOCK_BYTES) as unpacked:
        if not stream.seekable():
            shutil.copyfileobj(stream, unpacked)
        whole = stream if stream.seekable() else unpacked
        yield pyarrow.parquet.ParquetFile(whole, buffer_size=1 << 16, pre_buffer=False)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        pa.ArrowException,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        EOFError,
    ) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{source}: cannot be read ({cause}). Check the file.") from error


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
