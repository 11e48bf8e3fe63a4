"""Keep a study's table on the GPU. It is uploaded once, and each fit then sends row numbers."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu_ids.data.columns.growing import holds_exactly
from gpu_ids.device import HOST, Array, Device
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import HOT, Encoding
from gpu_ids.pipeline.table import Table
from gpu_ids.threads import in_parallel

TYPES = (np.uint8, np.int32, np.float32, np.float64)
"""The storage types, narrowest first. Each column takes the first that holds it exactly."""


@dataclass(frozen=True)
class ResidentBlock:
    """Some rows and columns of a table on the card. Nothing is copied until they are encoded."""

    matrices: list[Array]
    """One (columns, rows) matrix for each of ``TYPES``."""
    places: np.ndarray
    """(columns, 2) for each column, the matrix that holds it and its row in that matrix."""
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)


_uploaded: weakref.WeakKeyDictionary[Table, dict[Device, ResidentBlock | None]] = (
    weakref.WeakKeyDictionary()
)


class ResidentTable:
    """A table on the GPU, with the same reading methods as ``Table``.

    A result that would not fit on the GPU is taken from the host's table instead.
    """

    def __init__(self, table: Table, block: ResidentBlock, device: Device) -> None:
        self._table, self._block, self._device = table, block, device

    def take(self, rows: np.ndarray, columns: Sequence[int]) -> Array:
        if not self._device.holds(8 * len(rows) * len(columns)):
            return self._table.take(rows, columns)
        return _gather(self.to_encode(rows, columns), None, np.float64, self._device)

    def filled(self, rows: np.ndarray, columns: Sequence[int], learned: Sequence[Column]) -> Array:
        if not self._device.holds(8 * len(rows) * len(columns)):
            return self._table.filled(rows, columns, learned)
        encoding = Encoding(learned, None, one_hot=False)
        return _gather(self.to_encode(rows, columns), encoding, np.float64, self._device)

    def to_encode(self, rows: np.ndarray, columns: Sequence[int]) -> ResidentBlock:
        on_card = self._device.to_device(rows.astype(np.int32))
        return replace(self._block, places=self._block.places[list(columns)], rows=on_card)


def table_on(device: Device, table: Table) -> Table | ResidentTable:
    """The table as work on ``device`` should read it. The first call uploads it, if it fits."""
    if is_uploaded(device, table):
        block = _uploaded.get(table, {}).get(device)
    else:
        block = _uploaded.setdefault(table, {}).setdefault(device, _upload(table, device))
    return table if block is None else ResidentTable(table, block, device)


def is_uploaded(device: Device, table: Table) -> bool:
    """Whether ``table_on`` has nothing left to upload for this device."""
    return device is HOST or device in _uploaded.get(table, ())


def encode_on_card(X: ResidentBlock | np.ndarray, encoding: Encoding, device: Device) -> Array:
    """Gather, fill, encode and scale rows in one GPU kernel.

    ``X`` is a block of a resident table, or (n, d) float64 rows on the host. A result that is too
    large for the GPU is computed in parts and kept on the host.
    """
    width = int(encoding.places[-1])
    xp = device.xp

    def encode(part: slice) -> Array:
        if isinstance(X, ResidentBlock):
            return _gather(replace(X, rows=X.rows[part]), encoding, np.float32, device)
        columns = xp.ascontiguousarray(device.to_device(X[part]).T)
        places = np.column_stack([np.full(len(columns), len(TYPES) - 1), np.arange(len(columns))])
        unused = [xp.empty((1, 1), kind) for kind in TYPES[:-1]]
        block = ResidentBlock(
            [*unused, columns], places, xp.arange(columns.shape[1], dtype=np.int32)
        )
        return _gather(block, encoding, np.float32, device)

    raw_bytes = 0 if isinstance(X, ResidentBlock) else 8 * len(encoding.columns)
    parts = device.parts(len(X), 4 * width + raw_bytes)
    if len(parts) == 1:
        return encode(parts[0])
    fits_on_gpu = device.holds(4 * width * len(X))
    result = (xp if fits_on_gpu else np).empty((len(X), width), np.float32, order="F")
    for part in parts:
        result[part] = encode(part) if fits_on_gpu else device.to_host(encode(part))
    return result


def _upload(table: Table, device: Device) -> ResidentBlock | None:
    """Copy each column to the GPU in its narrowest exact type. Returns None if they do not fit."""

    def narrowest(column: np.ndarray) -> int:
        likely = (i for i, kind in enumerate(TYPES) if holds_exactly(kind, column[:1024]))
        return next(
            i for i in likely if column.dtype == TYPES[i] or holds_exactly(TYPES[i], column)
        )

    kinds = np.array(in_parallel(narrowest, table.columns))
    rows = len(table.labels)
    if not device.holds(rows * sum(np.dtype(TYPES[i]).itemsize for i in kinds)):
        return None
    matrices = []
    places = np.column_stack([kinds, kinds])
    for i, kind in enumerate(TYPES):
        of_kind = np.flatnonzero(kinds == i)
        matrices.append(device.xp.empty((len(of_kind), rows) if len(of_kind) else (1, 1), kind))
        places[of_kind, 1] = np.arange(len(of_kind))
        for slot, j in enumerate(of_kind):
            matrices[i][slot] = device.to_device(table.columns[j].astype(kind, copy=False))
    return ResidentBlock(matrices, places, None)


def _gather(block: ResidentBlock, encoding: Encoding | None, dtype: type, device: Device) -> Array:
    """Copy a block into a column-major (rows, width) matrix, encoding it if ``encoding`` is given.

    Only float32 results are clipped.
    """
    from gpu_ids.kernels.cuda import gather
    from gpu_ids.kernels.cuda.launch import thread_each_in_groups

    d = len(block.places)
    starts = encoding.places if encoding else np.arange(d + 1)
    ranges = np.tile([np.nan, 0, 1], (d, 1))
    sizes = np.zeros(d, int)
    lookups = [np.zeros(1, int)]
    if encoding:
        ranges[encoding.numeric] = encoding.ranges.T
        for j, lookup in encoding.lookups.items():
            sizes[j] = len(lookup)
            lookups.append(lookup)
    places = np.column_stack(
        [block.places, starts[:-1], np.diff(starts), sizes.cumsum() - sizes + 1, sizes]
    )
    result = device.xp.empty((int(starts[-1]), len(block)), dtype)
    gather.gather[thread_each_in_groups(len(block), d, device)](
        *block.matrices,
        block.rows,
        *map(device.to_device, (places, ranges, np.concatenate(lookups))),
        bool(encoding and encoding.scaling == "log"),
        encoding.limit if encoding and dtype is np.float32 else np.inf,
        HOT if encoding and encoding.one_hot else 0.0,
        result,
    )
    return result.T
