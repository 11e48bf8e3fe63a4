"""Write the rows of ``gpu-ids score`` as CSV that is safe in a spreadsheet and on a terminal.

The rows repeat text from the flows, which an attacker may have chosen.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import typer

from gpu_ids.errors import InputError

_FORMULA_START = r"(^|;)(\s*[=+\-@])"
_CONTROL_CHARACTER = r"[\x00-\x1f\x7f-\x{9f}]"


@contextmanager
def open_output(path: Path | None, is_live: bool) -> Iterator[Any]:
    """Yield the binary file to write to, which is standard output if there is no path.

    The scores of a live stream cannot be computed again, so they go straight to ``path``. The
    scores of files go to a temporary file, which takes that name once it is complete.
    """
    draft = path.with_name(f".{path.name}.part") if path and not is_live else None
    try:
        if not path:
            yield sys.stdout.buffer
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") if draft else path.open("xb") as file:
            yield file
        if draft:
            draft.replace(path)
    except BrokenPipeError:
        # The reader, such as head, has seen enough. Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit from None
    except OSError as error:
        raise InputError(
            f"{path or 'standard output'}: {error.strerror or error}. Choose another --out."
        ) from error
    finally:
        if draft and draft.exists():
            draft.unlink()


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
