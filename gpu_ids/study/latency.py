"""Measure how a fitted model would serve: its latency for each batch size, and its size."""

import io
import math
from functools import partial
from itertools import cycle
from typing import Any

import cloudpickle
import numpy as np

from gpu_ids.execution.stopwatch import time_repeatedly
from gpu_ids.models import Model
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.table import Table

BATCHES = (1, 256, 65_536)
"""The batch sizes that are timed, in rows."""
SECONDS = 0.008
"""The time spent on each batch size, in at most ``MOST_CALLS`` calls."""
MOST_CALLS = 100
SLOWEST = 0.25
"""A batch that would take more seconds than this is not tried."""
MOST_VALUES = 1 << 24
"""A batch with more values than this, once they are encoded, is not tried."""


def latency_and_size(
    detector: Detector, table: Table, test: np.ndarray, kept: list[int], test_seconds: float
) -> dict[str, Any]:
    """Time batches drawn from the ``test`` rows, and measure the model's size in bytes.

    ``test_seconds`` is what scoring all those rows took. It predicts which batches are too slow.
    """
    encoded_width = int(detector.encoding.places[-1])
    # A batch far larger than the data would take longer than the study's own tests.
    most_rows = max(1, min(BATCHES[-1], MOST_VALUES // encoded_width, 2 * len(table.labels)))
    rows = table.take(test[:: max(1, len(test) // most_rows)][:most_rows], kept)
    seconds_per_row = test_seconds / len(test)
    batches: list[dict[str, Any]] = []
    for size in BATCHES:
        if len(batches) == 2:
            # On a small test set, a call's fixed cost inflates the first estimate.
            one, many = batches
            marginal = (many["median_s"] - one["median_s"]) / many["rows"]
            seconds_per_row = min(seconds_per_row, marginal)
        if size > most_rows or size * seconds_per_row >= SLOWEST:
            break
        pool = _at_least(rows, size, detector.nominal)
        starts = range(0, min(len(pool) - size + 1, size * MOST_CALLS), size)
        calls = cycle([partial(detector.score, pool[start : start + size]) for start in starts])
        fewest = 1 if size == BATCHES[-1] or size * seconds_per_row > SECONDS else 3
        times = time_repeatedly(calls, detector.model.device(), SECONDS, fewest, MOST_CALLS)
        batches.append(
            {
                "rows": size,
                "calls": len(times),
                "median_s": np.median(times),
                "p99_s": np.quantile(times, 0.99, method="higher"),
            }
        )
    return {"batches": batches, "bytes": _size(detector.model)}


def _size(model: Model) -> int:
    """The bytes of the model's pickle. Arrays are counted, not written, so none leaves a GPU."""
    device = model.device()
    arrays: dict[int, Any] = {}
    rest = io.BytesIO()

    class ArrayCounter(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if (isinstance(value, np.ndarray) or device.has(value)) and value.dtype != object:
                return arrays.setdefault(id(value), value).nbytes
            return None

    ArrayCounter(rest, 5).dump(model)
    return rest.tell() + sum(array.nbytes for array in arrays.values())


def _at_least(rows: np.ndarray, size: int, nominal: np.ndarray) -> np.ndarray:
    """Return at least ``size`` rows, repeating the given ones if they are too few.

    Each repeat scales the numbers up slightly, since our kernels would score exact copies only
    once.
    """
    if len(rows) >= size:
        return rows
    factors = 1 + 1e-4 * np.outer(~nominal, np.arange(math.ceil(size / len(rows))))
    return (rows.T[:, None, :] * factors[:, :, None]).reshape(len(nominal), -1).T
