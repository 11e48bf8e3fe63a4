"""Gather rows of a table that lies on the card in narrow types, and encode them on the way."""

import math

import numpy as np
from numba import cuda, float64

from gpu_ids.device import Array
from gpu_ids.kernels.cuda.jit import kernel

KIND, SLOT, TARGET, WIDTH, LOOKUP, CODES = range(6)
"""The fields of a row of ``places``, which describes one column: the matrix that holds it, and its
row there; its first column in the result, and how many it fills; where its lookup table starts, and
that table's length, which is 0 for a numeric column."""
FILL, LOW, SPAN = range(3)
"""The fields of a row of ``ranges``: the fill value, what to subtract, and what to divide by."""


@kernel
def gather(
    uint8s: Array,
    int32s: Array,
    float32s: Array,
    float64s: Array,
    rows: Array,
    places: Array,
    ranges: Array,
    lookups: Array,
    takes_log: bool,
    limit: float,
    hot: float,
    result: Array,
) -> None:
    """Fill the (width, rows) ``result``. The grid is rows × columns.

    A number becomes clip((log(x) − low) / span), once filled. A code becomes its level or, if
    ``hot`` is above 0, that value in its level's column.
    """
    for j in range(cuda.blockIdx.y, len(places), cuda.gridDim.y):
        kind, slot, target = places[j, KIND], places[j, SLOT], places[j, TARGET]
        for i in range(cuda.grid(1), len(rows), cuda.gridsize(1)):
            row = np.uint32(rows[i])
            if kind == 0:
                value = float64(uint8s[slot, row])
            elif kind == 1:
                value = float64(int32s[slot, row])
            elif kind == 2:
                value = float64(float32s[slot, row])
            else:
                value = float64s[slot, row]
            if places[j, CODES]:
                level = lookups[places[j, LOOKUP] + min(int(value), places[j, CODES] - 1)]
                for other in range(places[j, WIDTH]):
                    one_hot = hot if other == level else 0
                    result[target + other, i] = level if hot == 0 else one_hot
                continue
            if math.isnan(value):
                value = ranges[j, FILL]
            if takes_log and value != 0:
                value = math.copysign(math.log1p(abs(value)), value)
            value -= ranges[j, LOW]
            if ranges[j, SPAN] != 1:
                value /= ranges[j, SPAN]
            if value > limit:
                value = limit
            elif value < -limit:
                value = -limit
            result[target, i] = value
