"""Columns to at most 256 ordered bins, for the histogram forest."""

import numpy as np
from numba import cuda

from gpu_ids.device import Array, Device
from gpu_ids.kernels.cuda.launch import thread_each
from gpu_ids.kernels.edges import Bins, empty_bins, set_edges


@cuda.jit(device=True)
def place_among(ascending: Array, value: int) -> int:
    """The first place whose value is not below ``value``, or else the last place."""
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@cuda.jit
def encode(column: Array, high: Array, codes: Array) -> None:
    for row in range(cuda.grid(1), len(column), cuda.gridsize(1)):
        codes[row] = place_among(high, column[row])


def bin_columns(X: Array, device: Device) -> Bins:
    """Bin an (n, d) float32 matrix, a column at a time. Codes that do not fit go to the host."""
    (n, d), xp = X.shape, device.xp
    stays = device.holds(n * d)
    bins = empty_bins((xp if stays else np).empty((d, n), np.uint8))
    for j in range(d):
        column, codes = xp.ascontiguousarray(device.to_device(X[:, j])), xp.empty(n, np.uint8)
        set_edges(bins, j, column, device)
        encode[thread_each(n, device)](
            column, device.to_device(bins.high[j, : bins.used[j]]), codes
        )
        bins.codes[j] = codes if stays else device.to_host(codes)
    return bins
