"""A table of any size, a batch of rows at a time."""

import hashlib
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gpu_ids.data import json_lines
from gpu_ids.data.blocks import blocks, first_lines
from gpu_ids.data.decimals import either_way
from gpu_ids.data.dialects import dialect_of
from gpu_ids.data.layout import MAX_LINE, Layout, check_width, sniff
from gpu_ids.data.names import column_key, why_not_a_feature
from gpu_ids.data.parsers import Parsed, parse_delimited
from gpu_ids.data.sources import Source
from gpu_ids.errors import InputError
from gpu_ids.threads import ahead

BLOCK_BYTES = 16 << 20
BATCH_ROWS = 1 << 16
"""For Parquet and DataFrames."""
FIRST_ROWS = 300


class Stream:
    """A table whose columns are known, and whose rows have not been read."""

    has_lines = False
    """Whether it is text, in which not every line need be a flow."""

    def __init__(self, where: str, layout: Layout, path: str = "") -> None:
        self.where, self.layout, self.path = where, layout, path
        self.names = _by_key(layout.names)
        """The file's own spelling of each column, by key and in order."""
        self.meanings = dict(zip(self.names, layout.known_as or self.names.values(), strict=True))
        """The same, but the layout's names where the file's only number the columns."""
        self.dialect = dialect_of(map(column_key, self.meanings.values()))
        self._left_out = {list(self.names)[at]: why for at, why in layout.left_out.items()}

    def why_not_a_feature(self, key: str) -> str | None:
        """By its name and the layout. Its values may yet give a reason."""
        name = self.meanings[key]
        by_layout = self.dialect.why_not_a_feature(column_key(name))
        return by_layout or why_not_a_feature(name) or self._left_out.get(key)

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
        return TextStream(source, sniff(str(source), lines, label, columns))


class _FileStream(Stream):
    def __init__(self, source: Source, layout: Layout) -> None:
        super().__init__(str(source), layout, str(source.path.absolute()))
        self._source = source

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
        before = self.layout.skip
        with _reading(self._source):
            for block, count in blocks(self._source, before, BLOCK_BYTES):
                yield self._parse(block, count, only, as_text).below(before)
                before += count

    def likely_rows(self) -> int:
        with _reading(self._source), self._source.open() as stream:
            head = stream.read(2 * MAX_LINE)
        rows = sum(map(bool, head.splitlines()))
        return int(rows * self._source.size(head) / len(head))

    def _parse(
        self, block: bytes, count: int, only: Sequence[int], as_text: Sequence[int]
    ) -> Parsed:
        text = block.decode(errors="replace").encode() if as_text and not block.isascii() else block
        return parse_delimited(text, count, self.layout, self.dialect.remarks, only, as_text)


class JsonStream(TextStream):
    """Any line may bring a new key, so a file is read once just for its columns."""

    def __init__(self, source: Source, lines: list[str]) -> None:
        found: dict[str, str | None] = {}
        head = "\n".join(lines).encode()
        for block, _ in blocks(source, 0, BLOCK_BYTES) if source.can_be_read_ahead else [(head, 0)]:
            for name, column in json_lines.read_objects(block)[1].items():
                found[name] = found.get(name) or json_lines.why_not_a_feature(column)
            check_width(str(source), len(found))
        if not found:
            raise InputError(f"{source}: none of its JSON lines is a flow. Give a log of flows.")
        self._is_zeek = "id.orig_h" in found
        # A sensor leaves out what is unset, so a key that it can write is a column all the same.
        names = tuple(dict.fromkeys([*found, *dialect_of(map(column_key, found)).header]))
        left_out = {at: why for at, why in enumerate(found.values()) if why}
        super().__init__(
            source, Layout(names, 0, "", left_out=left_out, implied=names[len(found) :])
        )

    def first_cells(self, position: int) -> list[str]:
        return Stream.first_cells(self, position) if self._source.can_be_read_ahead else []

    def _parse(
        self, block: bytes, count: int, only: Sequence[int], as_text: Sequence[int]
    ) -> Parsed:
        lines, found = json_lines.read_objects(block)
        unset = pa.chunked_array([pa.nulls(len(lines.places))])
        columns = [json_lines.as_cells(found.get(name, unset)) for name in self.layout.names]
        table = _numbered(
            list(map(json_lines.as_zeek_writes, columns)) if self._is_zeek else columns
        )
        some = table.select(list(only)) if only else table
        return Parsed(some, "pyarrow", lines.places, lines.aside, lambda: table)


class ParquetStream(_FileStream):
    def __init__(self, source: Source) -> None:
        with _parquet(source) as file:
            schema, self._rows = file.schema_arrow, file.metadata.num_rows
        self._columns, index = schema.names, (schema.pandas_metadata or {}).get("index_columns", ())
        left_out = {at: "stored index" for at, name in enumerate(schema.names) if name in index}
        names = tuple(name.strip() for name in self._columns)
        super().__init__(source, Layout(names, 0, left_out=left_out))

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        before, columns, wholes = (
            0,
            [self._columns[i] for i in only] or None,
            enumerate(self.batches()),
        )

        def whole(number: int) -> pa.Table:
            return next(parsed.table for at, parsed in wholes if at == number)

        with _reading(self._source), _parquet(self._source) as file:
            for number, batch in enumerate(file.iter_batches(BATCH_ROWS, columns=columns)):
                lines = np.arange(len(batch)) + before + 1
                yield Parsed(pa.table(batch), "pyarrow", lines, {}, partial(whole, number))
                before += len(batch)

    def likely_rows(self) -> int:
        return self._rows


class FrameStream(Stream):
    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        super().__init__(name, Layout(tuple(str(column).strip() for column in frame.columns), 0))
        self._frame = frame

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        for first in range(0, len(self._frame), BATCH_ROWS):
            rows = self._frame.iloc[first : first + BATCH_ROWS]
            table, lines = (
                _as_table(rows.iloc[:, list(only)] if only else rows),
                np.arange(len(rows)),
            )
            yield Parsed(table, "memory", lines + first + 1, {}, partial(_as_table, rows))

    def sha256(self) -> str:
        hashes = pd.util.hash_pandas_object(self._frame, index=False).to_numpy()
        return hashlib.sha256(hashes).hexdigest()

    def likely_rows(self) -> int:
        return len(self._frame)


def _as_table(frame: pd.DataFrame) -> pa.Table:
    columns = (column for _, column in frame.items())
    return _numbered([pa.array(c.astype("string") if c.dtype == object else c) for c in columns])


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
