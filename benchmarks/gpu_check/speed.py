"""Stages and whole studies on ``cuda``, beside ``cpu`` on all of the machine's cores."""

import time
from typing import Any

import numpy as np
import pandas as pd

import gpu_ids
from benchmarks import gpu_same
from benchmarks.gpu_check import answers
from benchmarks.gpu_check.measuring import Figures, Settings, timed
from benchmarks.workload import STAGES, Workload, flows, workload
from gpu_ids.backends import BACKENDS
from gpu_ids.backends.probe import card
from gpu_ids.pipeline.cleaning import Cleaning
from gpu_ids.study_options import DEFAULT_SELECT
from gpu_ids.threads import thread_count

ROWS = (126_000, 1_000_000, 2_800_000)
KINDS = ("repetitive", "dense")
SWEEP_ROWS = 400_000
COMPARISONS = {"mdl": "intervals", "forest": "forest", "knn": "neighbours", "kmeans": "sums"}
WARM_UP_ROWS = 6000


def beside_cpu(work: Workload, stage: str, backend: str = "cuda") -> dict[str, Any]:
    """cuML's answers are not the CPU's, so for ``rapids`` only finishing counts."""
    ours, seconds = timed(*work.call(stage, BACKENDS[backend]))
    theirs, cpu_seconds = timed(*work.call(stage, BACKENDS["cpu"]))
    if isinstance(ours, Cleaning):
        ours, theirs = ([column.profile for column in own.columns] for own in (ours, theirs))
    same = np.allclose(card().to_host(ours), theirs, 1e-6, 1e-12)
    figure = {"stage": stage, "backend": backend, "seconds": seconds, "cpu_seconds": cpu_seconds}
    return figure | {"threads": thread_count(), "passed": same or backend == "rapids"}


def stages(kind: str, rows: int, settings: Settings) -> Figures:
    """KNN comes last: on dense flows the CPU's is quadratic, and may meet the deadline."""
    rows = settings.rows(rows)
    work, figure = workload(rows, kind == "repetitive"), {"flows": kind, "rows": rows}
    for stage in sorted(STAGES, key=lambda stage: stage == "knn"):
        yield figure | beside_cpu(work, stage)
    if rows <= ROWS[0] and not BACKENDS["rapids"].obstacle():
        yield from (figure | beside_cpu(work, stage, "rapids") for stage in ("forest", "knn"))


def sweep(stages: tuple[str, ...], settings: Settings) -> Figures:
    """With the sizes that this process was started with."""
    checks = list(answers.kernels(settings, tuple(COMPARISONS[stage] for stage in stages)))
    yield from (check for check in checks if not check["passed"])
    for kind in KINDS:
        work = workload(rows := settings.rows(SWEEP_ROWS), kind == "repetitive")
        yield from ({"flows": kind, "rows": rows} | beside_cpu(work, stage) for stage in stages)


def study(kind: str, rows: int, settings: Settings) -> Figures:
    """The wall time of ``bench``, from loaded flows, once the kernels are compiled.

    On a million dense rows or more, the CPU could not finish in time, so both sides run one fold.
    """
    is_one_fold = kind == "dense" and rows >= 1_000_000
    data, seconds, results = flows(settings.rows(rows), kind == "repetitive"), {}, []
    every_fold = {
        "select": DEFAULT_SELECT,
        "repeats": 1,
    }  # without the search: a fixed amount of work
    one_fold = every_fold | {"holdout": 0.2}
    for name in ("cuda", "cpu"):
        gpu_ids.bench(data, sample=WARM_UP_ROWS, backends=name, **one_fold)
        started = time.perf_counter()
        run = gpu_ids.bench(data, backends=name, **one_fold if is_one_fold else every_fold)
        seconds[name] = time.perf_counter() - started
        results.append(run.results)
    differing = gpu_same.differing_cells(pd.concat(results))
    yield {
        "flows": kind,
        "rows": len(data.y),
        "stage": "study, one fold" if is_one_fold else "study",
        "backend": "cuda",
        "seconds": seconds["cuda"],
        "cpu_seconds": seconds["cpu"],
        "threads": thread_count(),
        "passed": not differing,
        "differing": differing,
    }
