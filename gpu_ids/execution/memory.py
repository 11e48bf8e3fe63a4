"""How much memory there is, and how much a unit took."""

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
    """Bytes that this process and its workers may hold, what it holds now included."""
    if (text := os.environ.get("GPU_IDS_MEMORY_MIB")) is not None:
        if not text.isdecimal():
            raise InputError(f"GPU_IDS_MEMORY_MIB must be a whole number of MiB, not '{text}'.")
        return int(text) << 20
    process = psutil.Process()
    held, free = process.memory_info(), [psutil.virtual_memory().available, *_container_room()]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - held.vms)
    return min(free) + held.rss


def _container_room() -> list[int]:
    """Under each control group that this process is in, of either version. Cache can be freed."""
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
