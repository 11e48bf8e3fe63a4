"""Write tables to new files, as Parquet or as CSV that is safe in a spreadsheet and on a terminal.

The rows may repeat text from the flows, which an attacker may have chosen.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from gpu_ids.errors import InputError

_FORMULA_START = r"(^|;)(\s*[=+\-@])"
_CONTROL_CHARACTER = r"[\x00-\x1f\x7f-\x{9f}]"


def check_new(file: Path) -> None:
    """Refuse to overwrite a file."""
    if file.exists():
        raise InputError(f"{file}: it exists, and is kept. Choose another --out.")


@contextmanager
def new_file(path: Path, in_place: bool = False) -> Iterator[Any]:
    """Yield a binary file that takes this name once it is complete.

    What cannot be computed again, such as the scores of a live stream, is written ``in_place``.
    """
    check_new(path)
    draft = path if in_place else path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb" if in_place else "wb") as file:
            yield file
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Choose another --out.") from error
    finally:
        if not in_place and draft.exists():
            draft.unlink()


def write_tables(path: Path, tables: Iterator[pa.Table], quote: bool = True) -> None:
    """Write one or more tables as CSV, gzipped CSV or Parquet, by the new file's suffix.

    Without ``quote``, CSV is written as it is, so its text must be the program's own.
    """
    suffix = path.suffix.lower()
    compression = "gzip" if suffix == ".gz" else None
    with new_file(path) as file, pa.output_stream(file, compression=compression) as stream:
        first = next(tables)
        if suffix in (".parquet", ".pq"):
            # Dictionaries and statistics would triple the time, and flows' numbers rarely repeat.
            options = {"use_dictionary": False, "write_statistics": False}
            with pyarrow.parquet.ParquetWriter(stream, first.schema, **options) as writer:
                for table in chain([first], tables):
                    writer.write_table(table)
            return
        stream.write((",".join(first.column_names) + "\n").encode())
        unquoted = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        for table in chain([first], tables):
            if quote:
                write_rows(table, stream, header=False)
            else:
                pyarrow.csv.write_csv(table, stream, unquoted)


def write_rows(table: pa.Table, file: Any, header: bool) -> None:
    """Append a table to the file as CSV, with its text escaped."""
    names = _escaped(pa.array(table.column_names)).to_pylist()
    escaped = pa.table([_escaped(column) for column in table.columns], names)
    pyarrow.csv.write_csv(escaped, file, pyarrow.csv.WriteOptions(include_header=header))
    file.flush()


def _escaped(column: Any) -> Any:
    """Put a quote before anything that a spreadsheet would run, and replace control characters."""
    if not pa.types.is_string(column.type):
        return column
    chunks = getattr(column, "chunks", [column])
    if not any(_may_need_escaping(chunk) for chunk in chunks):
        return column
    column = pc.replace_substring_regex(column, _FORMULA_START, r"\1'\2")
    return pc.replace_substring_regex(column, _CONTROL_CHARACTER, "\ufffd")


def _may_need_escaping(strings: pa.Array) -> bool:
    """Test an array's raw bytes, which is far quicker than matching a pattern in each cell."""
    _, offset_buffer, text_buffer = strings.buffers()
    text = np.frombuffer(text_buffer or b"", np.uint8)
    starts = np.frombuffer(offset_buffer, np.int32)
    first_bytes = text[starts[starts < len(text)].clip(0)].tobytes()
    is_unusual = (text < ord(" ")) | (text > ord("~")) | (text == ord(";"))
    return bool(is_unusual.any()) or any(sign in first_bytes for sign in b" =+-@")
