"""Stages and whole studies on ``cuda``, beside ``cpu`` on all of the machine's cores."""

import time
from typing import Any

import numpy as np

import gpu_ids
from benchmarks import gpu_same
from benchmarks.gpu_check import answers
from benchmarks.gpu_check.measuring import Figures, Settings, timed
from benchmarks.workload import STAGES, Workload, flows, workload
from gpu_ids.backends import BACKENDS
from gpu_ids.backends.probe import card
from gpu_ids.pipeline.cleaning import Cleaning
from gpu_ids.pipeline.table import build_table
from gpu_ids.threads import thread_count

ROWS = (126_000, 1_000_000, 2_800_000)
KINDS = ("repetitive", "dense")
SWEEP_ROWS = 400_000
COMPARISONS = {"mdl": "intervals", "forest": "forest", "knn": "neighbours", "kmeans": "sums"}
WARM_UP_ROWS = 2000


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
    """The wall time of the whole default study, from loaded flows, once the kernels are compiled.

    The card's time is reported first, so that it is kept if ``cpu`` meets the deadline.
    """
    data, kind = _study_flows(kind, rows, settings)
    figure = {"flows": kind, "rows": len(data.y), "stage": "study", "backend": "cuda"}

    def timed_study(backend: str) -> tuple[gpu_ids.Run, float]:
        gpu_ids.bench(data, sample=WARM_UP_ROWS, backends=backend, holdout=0.2, repeats=1)
        started = time.perf_counter()
        return gpu_ids.bench(data, backends=backend), time.perf_counter() - started

    ours, figure["seconds"] = timed_study("cuda")
    yield figure | {"passed": set(ours.results.status) == {"ok"}, "phases": ours.facts.phases}
    theirs, cpu_seconds = timed_study("cpu")
    differing = gpu_same.differing_studies(ours, theirs)
    figure |= {"cpu_seconds": cpu_seconds, "threads": thread_count()}
    yield figure | {"passed": not differing, "differing": differing}


def search(settings: Settings) -> Figures:
    """One ranking by ``stepwise``, from the table where the backend keeps it."""
    data, kind = _study_flows("real", ROWS[0], settings)
    work = Workload(build_table(data, None))
    yield {"flows": kind, "rows": len(data.y)} | beside_cpu(work, "search")


def _study_flows(kind: str, rows: int, settings: Settings) -> tuple[gpu_ids.Dataset, str]:
    """The flows, and their kind. Dense synthetic flows stand in for real ones that are lacking."""
    if kind == "real" and settings.flows:
        data = gpu_ids.load(settings.flows)
        return data.rows(np.arange(min(len(data.y), settings.rows(rows)))), kind
    kind = "dense" if kind == "real" else kind
    return flows(settings.rows(rows), kind == "repetitive"), kind
