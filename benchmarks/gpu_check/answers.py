"""What the card can do at best, and whether its answers are right."""

from dataclasses import asdict
from itertools import product

import numpy as np

import gpu_ids
from benchmarks import gpu_same
from benchmarks.gpu_check.measuring import Figures, Settings, timed
from gpu_ids.backends import BACKENDS
from gpu_ids.backends.parity import check_backend
from gpu_ids.backends.probe import card
from gpu_ids.errors import describe

CALLS = 200
PARITY_ROWS = 20_000
"""Parity needs only a sample. The timed studies then compare every cell again, at full size."""


def copy_bandwidth(size: int) -> float:
    """Bytes read and written in a second, in copying that many on the card."""
    xp = card().xp
    source, target = xp.zeros((2, min(size, card().memory // 8) // 4), np.float32)
    return 2 * source.nbytes / timed(lambda: xp.copyto(target, source), card())[1]


def ceilings(settings: Settings) -> Figures:
    from gpu_ids.kernels.cuda.launch import block_each
    from gpu_ids.kernels.cuda.probe import number_threads

    device, xp, size = card(), card().xp, settings.rows(1 << 20) << 10
    host, side, shape = np.ones(size // 32, np.uint8), settings.rows(4096), block_each(1, device)
    few = xp.zeros(shape[1], np.int32)

    def microseconds(call):
        return timed(lambda: [call() for _ in range(CALLS)], device)[1] / CALLS * 1e6

    def teraflops(kind):
        matrix = xp.ones((side, side), kind)
        return 2 * side**3 / timed(lambda: matrix @ matrix, device)[1] / 1e12

    found = {
        "copy, GB/s read and written": lambda: copy_bandwidth(size) / 1e9,
        "upload, GB/s": lambda: (
            host.nbytes / timed(lambda: device.to_device(host), device)[1] / 1e9
        ),
        "float32 product, TFLOP/s": lambda: teraflops(np.float32),
        "float64 product, TFLOP/s": lambda: teraflops(np.float64),
        "Numba launch, µs": lambda: microseconds(lambda: number_threads[shape](few)),
        "CuPy call, µs": lambda: microseconds(lambda: few + 1),
        "sync, µs": lambda: microseconds(lambda: device.to_host(few)),
    }
    for name, measure in found.items():
        yield {"ceiling": name, "value": measure(), "passed": True}


def stages(backend: str, settings: Settings) -> Figures:
    """Each stage against scikit-learn or NumPy."""
    if obstacle := BACKENDS[backend].obstacle():
        yield {"passed": None, "detail": obstacle}
        return
    yield from map(asdict, check_backend(BACKENDS[backend]))


def kernels(settings: Settings, comparisons: tuple[str, ...] = (*gpu_same.COMPARISONS,)) -> Figures:
    """Each kernel against the CPU's answer."""
    for what, (shape, streamed) in product(comparisons, gpu_same.CASES):
        figure = {"what": what, "shape": f"{shape}, streamed" if streamed else shape}
        try:
            yield figure | {"passed": gpu_same.is_same(what, shape, streamed, card())}
        except Exception as error:
            yield figure | {"passed": False, "detail": describe(error)}


def kernels_without_a_pool(settings: Settings) -> Figures:
    """For a sanitizer: within CuPy's pool, a small overrun lands in memory that is ours."""
    card().xp.cuda.set_allocator(None)
    yield from kernels(settings)


def real_flows(settings: Settings) -> Figures:
    """The default study, its search included, must give ``cpu``'s figures in every cell."""
    if not settings.flows:
        yield {"passed": None, "detail": "no real flows: give --flows FILE, or set GPU_IDS_SHARED"}
        return
    data = gpu_ids.load(settings.flows, sample=settings.rows(PARITY_ROWS))
    ours, theirs = (gpu_ids.bench(data, backends=name, repeats=1) for name in ("cuda", "cpu"))
    differing, cells = (
        gpu_same.differing_studies(ours, theirs),
        len(ours.results) + len(ours.untimed),
    )
    figure = {"flows": settings.flows.name, "rows": len(data.y), "cells": cells}
    yield figure | {"passed": not differing, "differing": differing}
