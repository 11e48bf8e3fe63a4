"""Measure the memory that is available, and the most that a unit of work takes."""

import math
import os
import threading
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import psutil

from gpu_ids.device import HOST, Device
from gpu_ids.errors import InputError

CGROUPS = Path("/sys/fs/cgroup")


def available() -> int:
    """The bytes that this process and its workers may hold, including what it holds now."""
    if (text := os.environ.get("GPU_IDS_MEMORY_MIB")) is not None:
        if not text.isdecimal():
            raise InputError(f"GPU_IDS_MEMORY_MIB must be a whole number of MiB, not '{text}'.")
        return int(text) << 20
    process = psutil.Process()
    held = process.memory_info()
    free = [psutil.virtual_memory().available, *_container_room()]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - held.vms)
    return min(free) + held.rss


def _container_room() -> list[int]:
    """The bytes left under each control group (cgroup v1 or v2) that limits this process."""
    folders = {CGROUPS, CGROUPS / "memory"}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller in ("", "memory"):
                inner = Path(group.lstrip("/"))
                folders |= {CGROUPS / controller / part for part in (inner, *inner.parents)}
    room = []
    for folder in folders:
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # no such controller, or "max"
                room.append(int((folder / name).read_text()) - _held_by_cgroup(folder))
    return room


def _held_by_cgroup(folder: Path) -> int:
    """The bytes that a control group holds, apart from the file cache, which can be freed."""
    used = {}
    with suppress(OSError):
        used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    kinds = ("anon", "shmem") if "anon" in used else ("total_rss", "total_shmem")
    return sum(int(used.get(kind, 0)) for kind in kinds)


class PeakMemory:
    """A context manager that records the most memory held during its block, on host and GPU.

    It samples every 10 ms. On a GPU, cached blocks from earlier work are freed first. Those of this
    work then stay cached, so no peak is missed. What other processes held at the start is left out.
    """

    def __init__(self, device: Device = HOST) -> None:
        self._device = device
        self._process = psutil.Process()
        self._ended = threading.Event()
        self._sampler = threading.Thread(target=self._watch, daemon=True)
        self.host_mib = 0.0
        self.device_mib = math.nan

    def __enter__(self) -> Self:
        ours = self._device.release_cached()
        self._held_by_others = self._device.memory_used() - ours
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
            ours_mib = round(max(used - self._held_by_others, 0) / 2**20, 1)
            self.device_mib = max(ours_mib, self.device_mib)  # in this order, NaN is replaced
