"""How much memory there is, how much a study needs, and how much a unit took."""

import math
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import pandas as pd
import psutil

from gpu_ids.backends import get_backend
from gpu_ids.data.cells import Values
from gpu_ids.data.columns import MAX_NAMES
from gpu_ids.data.load import COMPACT_ROWS
from gpu_ids.device import HOST, Device
from gpu_ids.errors import InputError
from gpu_ids.harness.study import Study
from gpu_ids.models import MODELS
from gpu_ids.prepare.table import Table
from gpu_ids.selection import SELECTORS

PROCESS = 400 << 20
"""The interpreter, its libraries and the compiled kernels."""
ROW = 150
"""Bytes beside a row's values: its label, group, folds, scores and share of the trees."""
CGROUPS = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Shape:
    """The flows of a study, as they are or as their files suggest."""

    rows: int
    test_rows: int
    features: int
    width: int
    """With the nominal features one-hot encoded."""
    row_bytes: float
    classes: int = 2

    @classmethod
    def of(cls, table: Table) -> Self:
        rows, features = table.given_rows, len(table.names)
        width = features + sum(len(levels) - 1 for levels in table.levels.values())
        row_bytes = sum(column.itemsize for column in table.columns)
        return cls(
            rows, len(table.labels) - rows, features, width, row_bytes, len(table.class_names)
        )

    @classmethod
    def like(cls, columns: Sequence[Values], rows: int, test_rows: int) -> Self:
        """Of flows that are yet to be read, from their first rows."""
        levels = [len(own.categories) for own in columns if isinstance(own, pd.Categorical)]
        width = len(columns) + sum(count - 1 for count in levels if count <= MAX_NAMES)
        row_bytes = sum(own.itemsize if isinstance(own, np.ndarray) else 4 for own in columns)
        return cls(rows, test_rows, len(columns), width, row_bytes)


def needed(study: Study, shape: Shape, workers: int) -> int:
    """Bytes at the peak, with that many workers on this machine."""
    rows = shape.rows + shape.test_rows
    share = 1 - (study.holdout or 1 / (study.folds or 4))
    train = shape.rows if study.has_test or study.as_published else shape.rows * share
    steps = (step for spec in study.selection_specs() for step in spec.steps)
    selecting = shape.features * (8 + max(SELECTORS[step.name].bytes_a_value for step in steps))
    kinds = [MODELS[spec.steps[0].name] for spec in study.model_specs()]
    fitting = max(k.bytes_a_value * (shape.width if k.geometric else shape.features) for k in kinds)
    scores = 24 * (shape.classes if study.multiclass else 2)
    work = max(train * max(selecting, fitting), (rows - train) * (fitting + scores))
    flows = rows * (shape.row_bytes if shape.rows > COMPACT_ROWS else 8 * shape.features)
    if not workers:
        return int(PROCESS + 2 * flows + rows * ROW)
    # The flows are held twice while they are handed over, before any work starts.
    pinned = max(get_backend(name).stage("clean").device().staging for name in study.backends)
    each = PROCESS + pinned + max(work, flows) + (flows if workers > 1 else 0)
    return int(PROCESS + flows + rows * ROW + workers * each)


def check_fits(study: Study, shape: Shape, workers: int, room: int, where: str) -> None:
    if (need := needed(study, shape, workers)) <= room:
        return
    fixed = needed(study, replace(shape, rows=0), workers)
    target, rows = room - 0.15 * (room - fixed), float(shape.rows)  # with some to spare
    while rows >= 1000 and needed(study, replace(shape, rows=int(rows)), workers) > target:
        rows *= 0.97
    step = 10 ** (int(math.log10(max(rows, 1000))) - 1)
    remedy = (
        f"--sample {int(rows // step * step)} would fit"
        if rows >= 1000
        else "No --sample would fit"
    )
    raise InputError(
        f"{where}: this study needs about {need / 2**30:.1f} GiB of memory for some "
        f"{shape.rows + shape.test_rows:,} rows, and {room / 2**30:.1f} GiB is available. {remedy}."
    )


def available() -> int:
    """Bytes that this process and its workers may hold, what it holds now included."""
    if (text := os.environ.get("GPU_IDS_MEMORY_MIB")) is not None:
        if not text.isdecimal():
            raise InputError(f"GPU_IDS_MEMORY_MIB must be a whole number of MiB, not '{text}'.")
        return int(text) << 20
    process = psutil.Process()
    own, free = process.memory_info(), [psutil.virtual_memory().available, *_container_room()]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - own.vms)
    return min(free) + own.rss


def _container_room() -> list[int]:
    """Under each control group that this process is in, of either version. Cache can be freed."""
    folders = {CGROUPS, CGROUPS / "memory"}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller in ("", "memory"):
                own = Path(group.lstrip("/"))
                folders |= {CGROUPS / controller / part for part in (own, *own.parents)}
    room = []
    for folder in folders:
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # no such controller, or "max"
                limit, used = int((folder / name).read_text()), {}
                with suppress(OSError):
                    used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                held = ("anon", "shmem") if "anon" in used else ("total_rss", "total_shmem")
                room.append(limit - sum(int(used.get(kind, 0)) for kind in held))
    return room


class Peak:
    """The most that this process held during a block, on the host and on a card.

    It is sampled every 10 ms. On a card, blocks that earlier work left cached are freed first, and
    those of this work then stay cached, so no peak is missed. What others held is left out.
    """

    def __init__(self, device: Device = HOST) -> None:
        self._device, self._process, self._ended = device, psutil.Process(), threading.Event()
        self._sampler = threading.Thread(target=self._watch, daemon=True)
        self.host_mib, self.device_mib = 0.0, math.nan

    def __enter__(self) -> Self:
        ours = self._device.release_cached()
        self._of_others = self._device.memory_used() - ours
        self._sample()
        self._sampler.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._ended.set()
        self._sampler.join()
        self._sample()

    def _watch(self) -> None:
        while not self._ended.wait(0.01):
            self._sample()

    def _sample(self) -> None:
        self.host_mib = max(self.host_mib, round(self._process.memory_info().rss / 2**20, 1))
        if used := self._device.memory_used():
            self.device_mib = max(round(max(used - self._of_others, 0) / 2**20, 1), self.device_mib)
