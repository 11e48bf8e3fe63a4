"""Race the cpu backend against its peers, time every method and command, and rewrite the figures
in docs/performance.md."""

import argparse
import json
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from benchmarks.peers import commands, meter, methods, page, ranking, serving
from benchmarks.peers.contenders import CONTENDERS, SELECTING
from benchmarks.peers.measure import our_peak_bytes, our_seconds, race
from benchmarks.peers.tasks import FILES, flow_task, uniform_task
from benchmarks.real_flows import SHARED
from gpu_ids.execution.machine import hardware
from gpu_ids.threads import limit_threads, thread_count

ROOT = Path(__file__).parents[2]
MODELS = [stage for stage in CONTENDERS if stage not in SELECTING]
PACKAGES = set(
    "faiss-cpu nfstream numba onnxruntime pandas polars pykdtree scikit-learn scikit-learn-intelex "
    "scipy shap xpysom ydf".split()
)
PARTS = "ranking meter commands races serving reading methods sweeps growth".split()
Records = Iterator[dict[str, Any]]


def races(shared: Path, names: list[str], stages: list[str]) -> Records:
    for name in names:
        for features, keep in (("full", None), ("reduced", 10)):
            task = flow_task(name, shared, keep)
            for stage in (s for s in stages if not (keep and s in SELECTING)):
                shape = (task.columns if stage in SELECTING else task.X).shape
                where = {"stage": stage, "data": name, "features": features, "shape": shape}
                yield from ({"kind": "race", **where, **entry} for entry in race(stage, task))
                if not keep and thread_count() > 1:
                    one, two = (our_seconds(stage, task, threads) for threads in (1, 2))
                    yield {"kind": "threads", **where, "speed-up": one / two}
    if "knn" in stages:
        task = uniform_task()
        where = {"stage": "knn", "data": "uniform", "features": "full", "shape": task.X.shape}
        yield from ({"kind": "race", **where, **entry} for entry in race("knn", task))


def sweeps(shared: Path, stages: list[str]) -> Records:
    sizes = [("rows", rows, None) for rows in (6_250, 12_500, 25_000, 50_000)]
    for axis, rows, keep in sizes + [("features", 25_000, keep) for keep in (5, 10, 20, 40, 77)]:
        task = flow_task("synthetic", shared, keep, rows)
        for stage in stages:
            where = {"stage": stage, "axis": axis, "size": keep or len(task.y)}
            yield from ({"kind": "sweep", **where, **entry} for entry in race(stage, task))


def growth(shared: Path, stages: list[str]) -> Records:
    tasks = [flow_task("synthetic", shared, rows=rows) for rows in (62_500, 625_000)]
    for stage in (stage for stage in stages if stage != "knn"):
        times = [our_seconds(stage, task, thread_count()) for task in tasks]
        peaks = [our_peak_bytes(stage, task) for task in tasks]
        yield {"kind": "growth", "stage": stage, "seconds": times, "bytes": peaks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", action="append", choices=[*FILES, "synthetic"])
    parser.add_argument("--stage", action="append", choices=list(CONTENDERS))
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--out", type=Path, default=ROOT / "runs/peers.json")
    options = parser.parse_args()
    shared = SHARED
    names, stages = options.data or [*FILES, "synthetic"], options.stage or list(CONTENDERS)
    if names != ["synthetic"] and not (shared / "data").is_dir():
        sys.exit("Set GPU_IDS_SHARED to the folder with the public flows, or use --data synthetic.")

    models = [stage for stage in stages if stage in MODELS]
    parts = {
        "ranking": ranking.records(shared),
        "meter": meter.records(shared),
        "commands": commands.records(shared),
        "races": races(shared, names, stages),
        "serving": serving.scoring(shared, names),
        "reading": serving.reading(shared),
        "methods": methods.records(shared),
        "sweeps": sweeps(shared, models),
        "growth": growth(shared, models),
    }
    asked = options.part or (["races"] if options.data or options.stage else PARTS)
    installed = {d.name.lower(): d.version for d in metadata.distributions()}
    versions = {name: installed[name] for name in sorted(PACKAGES & installed.keys())}
    report = {
        "cpu": hardware().cpu,
        "threads": thread_count(),
        "versions": versions,
        "records": [],
    }
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with limit_threads(thread_count()):
        for record in (record for part in asked for record in parts[part]):
            report["records"].append(record)
            print(*list(record.values())[1:], flush=True)
            options.out.write_text(json.dumps(report, indent=1))
    if "ranking" in asked:
        page.write_ranking(report, ROOT / "docs")
    if "meter" in asked:
        page.write_meter(report, ROOT / "docs")
    if asked is PARTS:
        page.write(report, ROOT / "docs")


if __name__ == "__main__":
    main()
