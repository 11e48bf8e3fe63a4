"""Parity, the sanitizers, the speed targets and timings on a real card: ``make gpu-check``.

Runs from the source tree with no install, no network and no outside data. Each check has a process
and a deadline of its own, so one that crashes or hangs costs only itself. The figures are written
after every check.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import gpu_same, gpu_targets
from benchmarks.gpu_targets import Figures
from benchmarks.workload import STAGES, workload
from gpu_ids.backends import BACKENDS
from gpu_ids.backends.probe import card
from gpu_ids.harness.parity import check_backend
from gpu_ids.harness.record import hardware, now, versions
from gpu_ids.harness.stopwatch import Stopwatch
from gpu_ids.harness.units import describe

BUDGET_S = 450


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


def same(backend: str, rows: int) -> Figures:
    for what, (shape, streamed) in product(gpu_same.COMPARISONS, gpu_same.CASES):
        figure = {"what": what, "shape": shape + ", streamed" * streamed}
        try:
            scale = 1 if card().simulated else max(1, rows // 139)
            yield figure | {"passed": gpu_same.is_same(what, shape, streamed, card(), scale)}
        except Exception as error:
            yield figure | {"passed": False, "detail": describe(error)}


class Check(NamedTuple):
    run: Callable[[str, int], Figures]
    rows: int
    share: int
    """Of the time that is left when it starts."""
    sanitizer: str = ""


CHECKS = {
    "parity": Check(parity, 4000, 5),
    "same": Check(same, 5000, 4),
    "memcheck": Check(same, 500, 4, "memcheck"),
    "racecheck": Check(same, 500, 5, "racecheck"),
    "kmeans": Check(gpu_targets.kmeans, 10_000_000, 3),
    "som": Check(gpu_targets.som, 10_000_000, 3),
    "knn": Check(gpu_targets.knn, 1_000_000, 5),
    # At the targets' 1,000,000 rows, scikit-learn would outlast the budget in these two.
    "forest": Check(gpu_targets.forest, 500_000, 7),
    "study": Check(gpu_targets.study, 40_000, 11),
    "timings": Check(timings, 100_000, 3),
}


def in_a_process(name: str, backend: str, seconds: float) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", __spec__.name, "--only", name, backend]
    if tool := CHECKS[name].sanitizer:
        if not (sanitizer := shutil.which("compute-sanitizer")):
            return [{"passed": None, "detail": "compute-sanitizer is not on the PATH"}]
        command = [sanitizer, "--tool", tool, "--error-exitcode", "9", *command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, start_new_session=True, text=True, **pipes) as process:
        try:
            printed, problem = process.communicate(timeout=seconds)[0], ""
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # the sanitizer's child too
            printed, problem = process.communicate()[0], f"stopped after {seconds:.0f} s"
    lines = printed.splitlines()
    if process.returncode and not problem:
        problem = (
            f"status {process.returncode}: " + "\n".join(x for x in lines if x[:2] != '{"')[-2000:]
        )
    figures = [json.loads(line) for line in lines if line.startswith('{"')]
    return figures + ([{"passed": False, "detail": problem}] if problem else [])


def plan(absent: dict[str, Any]) -> list[tuple[str, str]]:
    if card().simulated:  # its times say nothing about a GPU
        return [("parity", "cuda")]
    rapids = [] if "rapids" in absent else [("parity", "rapids"), ("timings", "rapids")]
    return rapids[:1] + [(name, "cuda") for name in CHECKS] + rapids[1:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    parser.add_argument(
        "--only", nargs=2, metavar=("CHECK", "BACKEND"), help="one check, no deadline"
    )
    parser.add_argument("--rows", type=int, help="with --only: another size")
    options = parser.parse_args()
    if options.only:
        check = CHECKS[options.only[0]]
        for figure in check.run(options.only[1], options.rows or check.rows):
            print(json.dumps(figure, default=lambda value: value.item()), flush=True)
        return 0

    deadline = time.monotonic() + BUDGET_S
    if obstacle := BACKENDS["cuda"].obstacle():
        print(f"gpu-check needs a GPU: {obstacle}", file=sys.stderr)
        return 2
    absent = {name: backend.obstacle() for name, backend in BACKENDS.items() if backend.obstacle()}
    report = {"date": now(), "device": card().name, **hardware(), "versions": versions()}
    report |= {"not_available": absent, "figures": []}
    waiting = plan(absent)
    while waiting:
        left = sum(CHECKS[name].share for name, _ in waiting)
        name, backend = waiting.pop(0)
        # A check may borrow half again from those after it, most of which finish early.
        seconds = (deadline - time.monotonic()) * min(1, 1.5 * CHECKS[name].share / left)
        for figure in in_a_process(name, backend, max(seconds, 0.1)):
            report["figures"].append({"check": name, "backend": backend, **figure})
            said = ", ".join(f"{key} {value}" for key, value in figure.items() if key != "passed")
            mark = {True: "ok     ", False: "FAILED ", None: "NOT RUN"}[figure["passed"]]
            print(mark, name, backend, said, flush=True)
        options.out.write_text(json.dumps(report, indent=2) + "\n")
    print(f"Figures are in {options.out}")
    return int(any(figure["passed"] is False for figure in report["figures"]))


if __name__ == "__main__":
    sys.exit(main())
