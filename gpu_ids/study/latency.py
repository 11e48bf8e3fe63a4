"""How a fitted model would serve: its latency by the size of a batch, and its size."""

import io
from functools import partial
from itertools import cycle
from typing import Any

import cloudpickle
import numpy as np

from gpu_ids.execution.stopwatch import repeated
from gpu_ids.models import Model
from gpu_ids.pipeline.detector import Detector
from gpu_ids.pipeline.table import Table

BATCHES = (1, 256, 65_536)
SECONDS = 0.008
"""Spent on each size, in at most ``MOST_CALLS`` calls."""
MOST_CALLS = 100
SLOWEST = 10.0
"""A batch that would take more seconds than this is not tried."""
MOST_VALUES = 1 << 24
"""Nor is one with more values than this, once they are encoded."""


def latency_and_size(
    detector: Detector, table: Table, test: np.ndarray, kept: list[int], test_seconds: float
) -> dict[str, Any]:
    """On some of the ``test`` rows, all of which took ``test_seconds`` to encode and score."""
    most = max(1, min(BATCHES[-1], MOST_VALUES // int(detector.encoding.places[-1])))
    rows = table.take(test[:: max(1, len(test) // most)][:most], kept)
    model, score, seconds_a_row = detector.model, detector.score, test_seconds / len(test)
    batches: list[dict[str, Any]] = []
    for size in BATCHES:
        if len(batches) == 2:  # a small test set makes a call's fixed cost look like the rows'
            one, many = batches
            seconds_a_row = min(seconds_a_row, (many["median_s"] - one["median_s"]) / many["rows"])
        if size > most or size * seconds_a_row >= SLOWEST:
            break
        pool = _enough(rows, size, detector.nominal)
        starts = range(0, min(len(pool) - size + 1, size * MOST_CALLS), size)
        calls = cycle([partial(score, pool[at : at + size]) for at in starts])
        fewest = 1 if size == BATCHES[-1] or size * seconds_a_row > SECONDS else 3
        times = repeated(calls, model.device(), SECONDS, fewest, MOST_CALLS)
        median, slow = np.median(times), np.quantile(times, 0.99, method="higher")
        batches.append({"rows": size, "calls": len(times), "median_s": median, "p99_s": slow})
    return {"batches": batches, "bytes": _size(model)}


def _size(model: Model) -> int:
    """Of its pickle. Arrays are only weighed, so those on a card are not fetched."""
    device, arrays, rest = model.device(), dict[int, Any](), io.BytesIO()

    class Weighing(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if (isinstance(value, np.ndarray) or device.has(value)) and value.dtype != object:
                return arrays.setdefault(id(value), value).nbytes
            return None

    Weighing(rest, 5).dump(model)
    return rest.tell() + sum(array.nbytes for array in arrays.values())


def _enough(rows: np.ndarray, size: int, nominal: np.ndarray) -> np.ndarray:
    """Too few rows are repeated, each time a little larger: our kernels score copies only once."""
    if len(rows) >= size:
        return rows
    factors = 1 + 1e-4 * np.outer(~nominal, np.arange(-(-size // len(rows))))
    return (rows.T[:, None, :] * factors[:, :, None]).reshape(len(nominal), -1).T
