"""The default study of NSL-KDD on the compiled CUDA kernels, without a card: make gpu-emulate."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

import gpu_ids
from benchmarks.gpu_same import differing_studies
from benchmarks.workload import STAGES, Workload
from gpu_ids.backends import BACKENDS
from gpu_ids.execution.machine import versions
from gpu_ids.pipeline.table import build_table
from tests.emulator import counting, emulated

COUNTED = ("launches", "syncs", "uploaded_bytes", "downloaded_bytes", "float64_operations")


def count_stage(workload, stage):
    call, _ = workload.call(stage, BACKENDS["cuda"])
    with counting() as counts:
        call()
    return {name: counts[name] for name in COUNTED}


def main():
    shared = Path(os.environ.get("GPU_IDS_SHARED", "../shared"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-emulate"), metavar="DIR")
    parser.add_argument(
        "--flows",
        type=Path,
        default=shared / "data/nsl-kdd",
        metavar="DIR",
        help="the folder of KDDTrain+.txt and KDDTest+.txt; by default, in GPU_IDS_SHARED",
    )
    parser.add_argument("--rows", type=int, default=5000, help="of Train+, for the study")
    parser.add_argument("--repeats", type=int, help="as in bench; 1 spares the extra rounds")
    parser.add_argument("--stage", action="append", choices=STAGES, help="count only these")
    options = parser.parse_args()
    try:
        train, test = (gpu_ids.load(options.flows / f"KDD{own}+.txt") for own in ("Train", "Test"))
    except gpu_ids.InputError as error:
        parser.error(f"{error} Name NSL-KDD's folder with --flows.")
    options.out.mkdir(parents=True, exist_ok=True)

    with emulated():
        workload, stages = Workload(build_table(train, test)), {}
        print(f"One call on all of Train+; models then score Test+\n{'':8}", *COUNTED, sep="  ")
        for stage in options.stage or STAGES:
            stages[stage] = count_stage(workload, stage)
            figures = (f"{count:{len(name)},}" for name, count in stages[stage].items())
            print(f"{stage:8}", *figures, sep="  ", flush=True)
        run, on_cpu = (
            gpu_ids.bench(train, sample=options.rows, repeats=options.repeats, backends=name)
            for name in ("cuda", "cpu")
        )

    differing, rows = differing_studies(run, on_cpu), run.info["data"]["rows"]
    report = {
        "same_as_cpu": not differing,
        "rows": rows,
        "study": f"the default study on {rows:,} rows of KDDTrain+.txt (--sample, seed 0)",
        "cells": len(run.results) + len(run.untimed),
        "search": asdict(run.facts.search) if run.facts.search else None,
        "differing_cells": differing,
        "stages_on": "all of KDDTrain+.txt; a model's call also scores KDDTest+.txt",
        "stages": stages,
        "versions": versions(),
    }
    (file := options.out / "gpu-emulate.json").write_text(json.dumps(report, indent=2) + "\n")
    print(f"\nIn {report['study']}, {len(differing)} of {report['cells']} cells differ from cpu's.")
    print(*differing, f"Counts are in {file}. An emulator's times mean nothing.", sep="\n")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
