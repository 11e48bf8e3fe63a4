"""Parity checks and timings on a real card: ``make gpu-check``.

Runs from the source tree with no install, no network and no outside data. Each check has a process
and a deadline of its own, so one that crashes or hangs costs only itself. The figures are written
after every check.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.workload import STAGES, workload
from gpu_ids.backends import BACKENDS
from gpu_ids.backends.probe import card
from gpu_ids.harness.parity import check_backend
from gpu_ids.harness.record import hardware, now, versions
from gpu_ids.harness.stopwatch import Stopwatch
from gpu_ids.harness.units import describe

BUDGET_S = 450
Figures = Iterator[dict[str, Any]]


def parity(backend: str, rows: int) -> Figures:
    yield from map(asdict, check_backend(BACKENDS[backend]))


def timings(backend: str, rows: int) -> Figures:
    for stage in STAGES:
        for features in ("full", "reduced"):
            figure = {"stage": stage, "features": features, "rows": rows}
            try:
                call, device = workload(rows).call(stage, BACKENDS[backend], features)
                call()
                seconds = Stopwatch().time(call, device)[1]
                yield figure | {"device": device.name, "seconds": seconds, "passed": True}
            except Exception as error:
                yield figure | {"passed": False, "detail": describe(error)}


CHECKS = {"parity": parity, "timings": timings}


def in_a_process(check: str, backend: str, rows: int, seconds: float) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", __spec__.name, f"--rows={rows}", "--only", check, backend]
    try:
        done = subprocess.run(command, capture_output=True, timeout=seconds, check=False)
        printed, problem = done.stdout, done.returncode and done.stderr.decode()[-2000:] + " "
    except subprocess.TimeoutExpired as stop:
        printed, problem = stop.stdout or b"", f"stopped after {seconds:.0f} s"
    figures = [json.loads(line) for line in printed.splitlines() if line.startswith(b"{")]
    return figures + ([{"passed": False, "detail": problem}] if problem else [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--rows", type=int, default=200_000, help="synthetic flows to time")
    parser.add_argument("--only", nargs=2, metavar=("CHECK", "BACKEND"), help="run one check here")
    options = parser.parse_args()
    if options.only:
        for figure in CHECKS[options.only[0]](options.only[1], options.rows):
            print(json.dumps(figure), flush=True)
        return 0

    deadline = time.monotonic() + BUDGET_S
    if obstacle := BACKENDS["cuda"].obstacle():
        print(f"gpu-check needs a GPU: {obstacle}", file=sys.stderr)
        return 2
    absent = {name: backend.obstacle() for name, backend in BACKENDS.items() if backend.obstacle()}
    cards = [name for name in ("cuda", "rapids") if name not in absent]
    plan = [("parity", name) for name in cards]
    if not card().simulated:  # its times say nothing about a GPU
        plan += [("timings", name) for name in (*cards, "cpu")]
    report = {"date": now(), "device": card().name, **hardware(), "versions": versions()}
    report |= {"not_available": absent, "figures": []}
    for position, (check, backend) in enumerate(plan):
        share = (deadline - time.monotonic()) / (len(plan) - position)
        for figure in in_a_process(check, backend, options.rows, share):
            report["figures"].append({"check": check, "backend": backend, **figure})
            said = ", ".join(str(value) for key, value in figure.items() if key != "passed")
            print("ok    " if figure["passed"] else "FAILED", check, backend, said, flush=True)
        options.out.write_text(json.dumps(report, indent=2) + "\n")
    print(f"Figures are in {options.out}")
    return int(not all(figure["passed"] for figure in report["figures"]))


if __name__ == "__main__":
    sys.exit(main())
