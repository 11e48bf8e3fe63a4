"""Convert a batch's cells to numbers that mean the same in every file, and find its time column."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_ids.data.cells import Cells, DoubtfulComma, MixedDecimals, read_cells
from gpu_ids.data.columns import shapes
from gpu_ids.data.columns.clock import is_start_time
from gpu_ids.data.io.decimals import ambiguous_mark_error
from gpu_ids.data.io.stream import Stream
from gpu_ids.data.layouts.dialects import METER, PYTHON_PORT, Dialect
from gpu_ids.data.names import is_duration, is_measure, is_timing
from gpu_ids.errors import InputError

UNIT_COLUMNS = ("flow_duration", "flow_pkts_s", "tot_fwd_pkts", "tot_bwd_pkts")
"""The columns that together show the unit of CICFlowMeter's times."""
ColumnsByKey = Mapping[str, pa.ChunkedArray]


@dataclass
class ConvertedColumn:
    """A column's cells, with the counts of infinite and of corrupt values that became missing."""

    cells: Cells
    infinite: int
    corrupt: int


class UnitConverter:
    """Reads the columns of one batch, correcting the known quirks of its layout.

    Infinities become missing, and so do the durations and rates of flows that CICFlowMeter dated
    1970. Durations that its Python port wrote in seconds become microseconds.
    """

    def __init__(self, stream: Stream, columns: ColumnsByKey, clock_keys: Sequence[str]) -> None:
        self._stream = stream
        self._columns = columns
        self.clock = _joined_clock([columns[key] for key in clock_keys])
        is_cic = self.clock is not None and has_faulty_clock(stream)
        self._is_dated_1970 = _dated_1970(self.clock) if is_cic else None
        self._to_microseconds = stream.dialect.extractor == PYTHON_PORT and self.in_seconds()

    def read(self, key: str, as_numbers: bool = False) -> ConvertedColumn:
        """Read a column. With ``as_numbers``, true and false stay 1 and 0 in every layout."""
        cells = self._cells(key, as_numbers)
        numbers = cells.numbers
        is_infinite = np.isinf(numbers)
        corrupt = 0
        if infinite := np.count_nonzero(is_infinite):
            numbers = np.where(is_infinite, np.nan, numbers)
        if self._is_dated_1970 is not None and is_timing(key):
            corrupt = int(np.count_nonzero(self._is_dated_1970 & ~np.isnan(numbers)))
            numbers = np.where(self._is_dated_1970, np.nan, numbers)
        if self._to_microseconds and is_duration(key):
            numbers = numbers * 1e6
        return ConvertedColumn(cells._replace(numbers=numbers), int(infinite), corrupt)

    def in_seconds(self) -> bool:
        """Whether durations are in seconds: in most flows, duration × packet rate = packets."""
        if not all(key in self._columns for key in UNIT_COLUMNS):
            return False
        duration, rate, forward, backward = (self._cells(key).numbers for key in UNIT_COLUMNS)
        with np.errstate(all="ignore"):
            ratios = duration * rate / (forward + backward)
        ratios = ratios[(ratios > 0) & np.isfinite(ratios)]
        return 2 * int((np.abs(ratios - 1) < 0.05).sum()) > len(ratios)

    def _cells(self, key: str, as_numbers: bool = True) -> Cells:
        column = self._columns[key]
        decimal = self._stream.text_format.decimal
        if pa.types.is_timestamp(column.type):  # kept on request: seconds since 1970
            column = column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
        dialect = self._stream.dialect
        if dialect.unset and _is_text(column.type):
            column = column.cast(pa.string())
            column = pc.if_else(pc.is_in(column, pa.array(dialect.unset)), None, column)
        elif dialect.booleans and not as_numbers and _is_boolean(key, column.type, dialect):
            column = pc.if_else(column.cast(pa.bool_()), "T", "F")
        is_strict = True
        # One odd cell must not end a live stream, unless the decimal mark is still unknown.
        if self._stream.is_live:
            if not decimal and self._stream.text_format.separator in (",", ""):
                decimal = "."
            is_strict = not decimal
        try:
            return read_cells(column, decimal, is_measure(self._stream.names[key]), is_strict)
        except DoubtfulComma as cell:
            raise ambiguous_mark_error(self._stream.where, str(cell)) from None
        except MixedDecimals as cell:
            raise InputError(
                f"{self._stream.where}: column '{self._stream.names[key]}' holds '{cell}', but the "
                f"file's decimal mark is '{decimal or '.'}'. Save it with one decimal mark "
                "throughout."
            ) from None


def has_faulty_clock(stream: Stream) -> bool:
    """Whether the times are from a CICFlowMeter that can misdate flows.

    A capture can really be dated 1970, as those from simulators and sandboxes are.
    """
    return stream.dialect.extractor not in ("", METER) and not stream.capture


def clock_keys(stream: Stream, columns: ColumnsByKey, cleared: Collection[str] = ()) -> list[str]:
    """Return the key of the column that says when each flow began, in a list.

    The list has two keys if the date and the time are separate columns, and none if no column's
    name, type or text shows a time. The ``cleared`` columns are already known not to be clocks.
    """
    time_keys = [
        key
        for key, column in columns.items()
        if is_dated(column.type) or (stream.why_not_a_feature(key) == "time" and key not in cleared)
    ]
    time_keys = time_keys or [
        key
        for key, column in columns.items()
        if _is_text(column.type)
        and not is_measure(stream.names[key])
        and shapes.nearly_all(shapes.TIME, column[:50].drop_null().to_pylist())
    ]
    if {"date", "time"} <= set(time_keys):
        return ["date", "time"]
    return sorted(time_keys, key=lambda key: not is_start_time(key))[:1]


def is_dated(kind: pa.DataType) -> bool:
    """Whether a type holds points in time, and not lengths of time."""
    return bool(pa.types.is_temporal(kind) and not pa.types.is_duration(kind))


def _is_boolean(key: str, kind: pa.DataType, dialect: Dialect) -> bool:
    """Whether a column is boolean, even if pandas saved it as 1.0 and 0.0 for having gaps."""
    is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind)
    return bool(pa.types.is_boolean(kind) or (is_number and key in dialect.booleans.split()))


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _joined_clock(parts: list[pa.ChunkedArray]) -> pa.ChunkedArray | None:
    """Return the time column, joining the date and the time of day if they are separate."""
    if len(parts) > 1:
        return pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), " ")
    return parts[0] if parts else None


def _dated_1970(clock: pa.ChunkedArray) -> np.ndarray | None:
    """Return a mask of the rows dated 1970, or None if there are none.

    CICFlowMeter's clock was reset in those rows, so their durations and rates mean nothing.
    """
    if pa.types.is_timestamp(clock.type):
        is_reset = pc.equal(pc.year(clock), 1970)
    else:
        text = clock if pa.types.is_binary(clock.type) else clock.cast(pa.string())
        is_reset = pc.match_substring_regex(text, r"[/.-]1970( |$)|^ *1970[/-]")
    return is_reset.fill_null(False).to_numpy() if pc.any(is_reset).as_py() else None
