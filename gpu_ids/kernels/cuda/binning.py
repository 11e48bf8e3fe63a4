"""Cut each column into at most 256 ordered bins on the GPU, for the histogram forest."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import cuda

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.distinct import distinct_rows
from gpu_ids.kernels.cuda.jit import kernel
from gpu_ids.kernels.cuda.launch import columns_of, thread_each
from gpu_ids.kernels.cuda.values import BYTES_PER_VALUE, distinct_values, even_edges, place_among
from gpu_ids.kernels.edges import BINS


class BinnedRows(NamedTuple):
    """Each distinct pair of a binned row and a class, once."""

    slabs: list[tuple[Array, int]]
    """The uint8 codes in *slabs* of (rows, some columns), each with its first column's number.
    Slabs are row-major, as a node's rows are scattered. One slab on the GPU holds all columns, or
    else several wait on the host."""
    labels: Array
    group: Array
    """For each training row, its position among the distinct rows. Only ``bootstrap`` needs it."""
    ends: Array
    """(2, d, 256) the least and the greatest training value in each bin."""
    used: Array
    """(d,) how many bins each column has."""


@kernel
def find_bins(columns: Array, high: Array, used: Array, first_column: int, codes: Array) -> None:
    """Write each value's bin number to ``codes``, with one thread for each row."""
    for row in range(cuda.grid(1), len(codes), cuda.gridsize(1)):
        for j in range(len(columns)):
            codes[row, first_column + j] = place_among(high[j, : used[j]], columns[j, row])


def bin_rows(X: Array, y: np.ndarray, device: Device) -> BinnedRows:
    """Bin an (n, d) float32 matrix, and merge identical rows.

    Codes that do not fit on the GPU are kept on the host, and their rows are not merged.
    """
    n, d = X.shape
    xp = device.xp
    width = (d + 5) // 4 * 4  # whole words, with room for the class
    fits_on_gpu = device.holds(n * width)
    codes = xp.zeros((n, width), np.uint8) if fits_on_gpu else np.empty((n, d), np.uint8)
    ends = np.full((2, d, BINS), np.inf, np.float32)
    used = np.empty(d, np.int64)
    for part in device.parts(d, n * BYTES_PER_VALUE):
        columns = columns_of(X[:, part], device)
        _find_ends(columns, ends[:, part], used[part], device)
        part_codes = codes if fits_on_gpu else xp.empty((n, len(columns)), np.uint8)
        high, bins = device.to_device(ends[1, part]), device.to_device(used[part])
        find_bins[thread_each(n, device)](
            columns, high, bins, part.start if fits_on_gpu else 0, part_codes
        )
        if not fits_on_gpu:
            codes[:, part] = device.to_host(part_codes)

    labels = device.to_device(y.astype(np.uint16))
    ends, used = device.to_device(ends), device.to_device(used)
    if not fits_on_gpu:
        slabs = [(codes[:, part].copy(), part.start) for part in device.parts(d, n)]
        return BinnedRows(slabs, labels, xp.arange(n, dtype=np.int32), ends, used)
    codes.view(np.uint16)[:, -1] = labels
    first, group, _ = distinct_rows(codes.view(np.uint32).T, device)
    return BinnedRows([(codes[first], 0)], labels[first], group, ends, used)


def _find_ends(columns: Array, ends: np.ndarray, used: np.ndarray, device: Device) -> None:
    """Choose each column's bins, and write their ends and their number to the host's arrays."""
    found = distinct_values(columns, device)
    _, firsts, found_ends = found.edges(even_edges(found, BINS, device), device)
    used[:] = np.diff(firsts)
    for j, (first, stop) in enumerate(pairwise(firsts)):
        ends[:, j, : stop - first] = found_ends[:, first:stop]
