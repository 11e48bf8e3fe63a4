"""Columns to at most 256 ordered bins, for the histogram forest."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import cuda

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.distinct import distinct_rows
from gpu_ids.kernels.cuda.jit import kernel
from gpu_ids.kernels.cuda.launch import columns_of, thread_each
from gpu_ids.kernels.cuda.values import BYTES_A_VALUE, distinct_values, even_edges, place_among
from gpu_ids.kernels.edges import BINS


class BinnedRows(NamedTuple):
    """Each distinct pair of a binned row and a class, once."""

    slabs: list[tuple[Array, int]]
    """(rows, some columns) uint8 codes, and the first of those columns. A row's codes lie together,
    as a node's rows are scattered. One slab on the card has all, or several wait on the host."""
    labels: Array
    group: Array
    """For each training row, which of these stands for it. Only ``bootstrap`` needs it."""
    ends: Array
    """(2, d, 256) the least and the greatest training value in each bin."""
    used: Array
    """(d,) how many bins each column has."""


@kernel
def find_bins(columns: Array, high: Array, used: Array, first_column: int, codes: Array) -> None:
    for row in range(cuda.grid(1), len(codes), cuda.gridsize(1)):
        for j in range(len(columns)):
            codes[row, first_column + j] = place_among(high[j, : used[j]], columns[j, row])


def bin_rows(X: Array, y: np.ndarray, device: Device) -> BinnedRows:
    """Bin an (n, d) float32 matrix. Codes that are too many for the card are not searched for
    copies, and go to the host."""
    (n, d), xp = X.shape, device.xp
    width = (d + 5) // 4 * 4  # whole words, with room for the class
    stays = device.holds(n * width)
    codes = xp.zeros((n, width), np.uint8) if stays else np.empty((n, d), np.uint8)
    ends, used = np.full((2, d, BINS), np.inf, np.float32), np.empty(d, np.int64)
    for part in device.parts(d, n * BYTES_A_VALUE):
        columns = columns_of(X[:, part], device)
        _find_ends(columns, ends[:, part], used[part], device)
        part_codes = codes if stays else xp.empty((n, len(columns)), np.uint8)
        high, bins = device.to_device(ends[1, part]), device.to_device(used[part])
        find_bins[thread_each(n, device)](
            columns, high, bins, part.start if stays else 0, part_codes
        )
        if not stays:
            codes[:, part] = device.to_host(part_codes)

    labels, rest = device.to_device(y.astype(np.uint16)), map(device.to_device, (ends, used))
    if not stays:
        slabs = [(codes[:, part].copy(), part.start) for part in device.parts(d, n)]
        return BinnedRows(slabs, labels, xp.arange(n, dtype=np.int32), *rest)
    codes.view(np.uint16)[:, -1] = labels
    first, group, _ = distinct_rows(codes.view(np.uint32).T, device)
    return BinnedRows([(codes[first], 0)], labels[first], group, *rest)


def _find_ends(columns: Array, ends: np.ndarray, used: np.ndarray, device: Device) -> None:
    found = distinct_values(columns, device)
    _, firsts, found_ends = found.edges(even_edges(found, BINS, device), device)
    used[:] = np.diff(firsts)
    for j, (first, stop) in enumerate(pairwise(firsts)):
        ends[:, j, : stop - first] = found_ends[:, first:stop]
