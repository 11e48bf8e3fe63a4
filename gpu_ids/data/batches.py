"""A table of any size, a batch of rows at a time."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from gpu_ids.data.dialects import dialect_of
from gpu_ids.data.layout import MAX_LINE, Layout, sniff
from gpu_ids.data.names import column_key
from gpu_ids.data.parsers import Parsed, parse_with_arrow
from gpu_ids.data.sources import Source
from gpu_ids.errors import InputError

BLOCK_BYTES = 16 << 20
BATCH_ROWS = 1 << 16
"""For Parquet and DataFrames."""


class Stream:
    """A table whose columns are known, and whose rows have not been read."""

    def __init__(self, where: str, layout: Layout, path: str = "") -> None:
        self.where, self.layout, self.path = where, layout, path
        self.names = _by_key(layout.names)
        """The file's own spelling of each column, by key and in order."""
        self.dialect = dialect_of(self.names)

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        """With ``only``, just the columns at those positions, which must ascend."""
        raise NotImplementedError

    def sha256(self) -> str:
        raise NotImplementedError

    def likely_rows(self) -> int:
        raise NotImplementedError


def open_source(source: Source, label: str | None) -> Stream:
    with _reading(source):
        return ParquetStream(source) if source.is_parquet else TextStream(source, label)


class _FileStream(Stream):
    def __init__(self, source: Source, layout: Layout) -> None:
        super().__init__(str(source), layout, str(source.path.absolute()))
        self._source = source

    def sha256(self) -> str:
        with _reading(self._source):
            return self._source.sha256()


class TextStream(_FileStream):
    def __init__(self, source: Source, label: str | None) -> None:
        super().__init__(source, sniff(source, label))

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        before = self.layout.skip
        with _reading(self._source):
            for block in self._blocks():
                text = block.decode(errors="replace").encode() if as_text else block
                parsed = parse_with_arrow(text, self.layout, only, as_text)
                yield parsed._replace(lines_before=before)
                before += len(parsed.table) + len(parsed.ragged)

    def _blocks(self) -> Iterator[bytes]:
        """Whole lines, from below the header."""
        rest, skip = b"", self.layout.skip
        with self._source.open() as stream:
            while True:
                more = stream.read(BLOCK_BYTES)
                # A last \r may be half of \r\n.
                end = more.rfind(b"\n") + 1 or more.rfind(b"\r", 0, -1) + 1
                if more and not end:
                    rest += more
                    if len(rest) > 2 * MAX_LINE:
                        raise InputError(
                            f"{self.where}: a line is longer than 1 MiB, the limit. "
                            "Put one flow a line."
                        )
                    continue
                block, rest, start = rest + memoryview(more)[:end], more[end:], 0
                while skip and start < len(block):
                    line_end = _LINE_END.search(block, start)
                    start, skip = line_end.end() if line_end else len(block), skip - 1
                if start < len(block):
                    yield block[start:]
                if not more:
                    return

    def likely_rows(self) -> int:
        with _reading(self._source), self._source.open() as stream:
            head = stream.read(2 * MAX_LINE)
        rows = sum(map(bool, head.splitlines()))
        return int(rows * self._source.size(head) / len(head))


class ParquetStream(_FileStream):
    def __init__(self, source: Source) -> None:
        with _parquet(source) as file:
            self._columns, self._rows = file.schema_arrow.names, file.metadata.num_rows
        super().__init__(source, Layout(tuple(name.strip() for name in self._columns), 0))

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        before, columns = 0, [self._columns[i] for i in only] or None
        with _reading(self._source), _parquet(self._source) as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=columns):
                yield Parsed(pa.table(batch), "pyarrow", (), before)
                before += len(batch)

    def likely_rows(self) -> int:
        return self._rows


class FrameStream(Stream):
    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        super().__init__(name, Layout(tuple(str(column).strip() for column in frame.columns), 0))
        self._frame = frame

    def batches(self, only: Sequence[int] = (), as_text: Sequence[int] = ()) -> Iterator[Parsed]:
        frame = self._frame.iloc[:, list(only)] if only else self._frame
        for first in range(0, len(frame), BATCH_ROWS):
            columns = (column for _, column in frame.iloc[first : first + BATCH_ROWS].items())
            arrays = [pa.array(c.astype("string") if c.dtype == object else c) for c in columns]
            yield Parsed(
                pa.table(arrays, [str(i) for i in range(len(arrays))]), "memory", (), first
            )

    def sha256(self) -> str:
        hashes = pd.util.hash_pandas_object(self._frame, index=False).to_numpy()
        return hashlib.sha256(hashes).hexdigest()

    def likely_rows(self) -> int:
        return len(self._frame)


_LINE_END = re.compile(rb"\r\n?|\n")


@contextmanager
def _parquet(source: Source) -> Iterator[Any]:
    with source.open() as stream:
        whole = stream if stream.seekable() else pa.py_buffer(stream.read())
        yield pyarrow.parquet.ParquetFile(whole, buffer_size=1 << 16, pre_buffer=False)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, zlib.error, zipfile.BadZipFile, EOFError) as error:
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
