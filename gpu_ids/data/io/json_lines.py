"""Read JSON Lines as a table. A nested key becomes a column named by its path, as ``flow.age``."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from gpu_ids.data.io.parsers import EMPTY, NO_FLOW, NOT_JSON, Lines
from gpu_ids.data.io.text_format import LISTS, MAX_LINE, check_width

_EVENT = r'"event_type"\s*:\s*'
_KEY = re.compile(rb'[{,]\s*"([^"\\]*)"\s*:')
_FEW_KEYS = 150
_CELLS_AT_ONCE = 1 << 22


def read_objects(block: bytes) -> tuple[Lines, dict[str, pa.ChunkedArray]]:
    """Return the lines of a block that are flows, and a column for each of their keys."""
    return _parse(_flow_lines(block))


def columns_in(where: str, block: bytes) -> Iterator[dict[str, pa.ChunkedArray]]:
    """Yield a block's columns, in parts if they are many.

    Each key takes memory for every line, so too many keys are refused before any is parsed.
    """
    lines = _flow_lines(block)
    text = lines.joined()
    sampled_keys = (_KEY.findall(text, at, at + 1024) for at in range(0, len(text), 1 << 15))
    if len(text) > 1 << 20 and len(set().union(*sampled_keys)) <= _FEW_KEYS:
        yield _parse(lines)[1]
        return
    width = len({match[1] for match in _KEY.finditer(text)})
    check_width(where, width)
    step = _CELLS_AT_ONCE // max(width, 1)
    for start in range(0, len(lines.text), step):
        yield read_objects(lines.joined(start, min(start + step, len(lines.text))))[1]


def _flow_lines(block: bytes) -> Lines:
    """Split a block into lines, and set aside the empty ones and the events that are not flows."""
    lines = Lines(block.decode(errors="replace").encode())
    lines.set_aside(EMPTY, lines.matching(r"^\s*$"))
    # Suricata writes its alerts, statistics and the rest among its flows.
    is_event = lines.matching(_EVENT) & lines.matching(r'"(flow_id|stats)"\s*:')
    lines.set_aside(NO_FLOW, is_event & ~lines.matching(f'{_EVENT}"flow"'))
    return lines


def _parse(lines: Lines) -> tuple[Lines, dict[str, pa.ChunkedArray]]:
    """Parse the lines with Arrow if it can, and otherwise one by one, setting aside broken ones."""
    if not len(lines.line_numbers):
        return lines, {}
    # Arrow ignores line ends, so it is only trusted if each line looks like one object. It also
    # refuses a key that holds a number in one object and text in another.
    if lines.matching(r"^\s*\{.*\}\s*$").all():
        with suppress(pa.ArrowException):
            options = pyarrow.json.ReadOptions(block_size=2 * MAX_LINE)
            table = pyarrow.json.read_json(pa.BufferReader(lines.joined()), options)
            while any(pa.types.is_struct(kind) for kind in table.schema.types):
                table = table.flatten()
            if len(table) == len(lines.line_numbers):
                return lines, dict(zip(table.column_names, table.columns, strict=True))
    objects = list(map(_flat_object, lines.text.to_pylist()))
    lines.set_aside(NOT_JSON, np.array([found is None for found in objects]))
    rows = [found for found in objects if found is not None]
    names = dict.fromkeys(name for row in rows for name in row)
    return lines, {name: _as_column([row.get(name) for row in rows]) for name in names}


def why_not_a_feature(column: pa.ChunkedArray) -> str | None:
    """Return a reason to leave a column out if its type shows one, as that of lists does."""
    return LISTS if pa.types.is_nested(column.type) else None


def as_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column with any lists in it converted to text."""
    if not pa.types.is_nested(column.type):
        return column
    return pa.chunked_array(
        [[str(cell) if cell else None for cell in column.to_pylist()]], pa.string()
    )


def _flat_object(line: bytes) -> dict[str, Any] | None:
    """Parse one line to a flat dict, or return None if it is not a JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict):
            return dict(_flattened(found, ""))
    return None


def _flattened(found: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in found.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".encode(errors="replace").decode(), value


def _as_column(values: list[Any]) -> pa.ChunkedArray:
    """Return the values in the type that they share, or else as text."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.chunked_array([pa.array(values)])
    texts = (None if value is None else str(value).encode(errors="replace") for value in values)
    return pa.chunked_array([list(texts)], pa.string())
