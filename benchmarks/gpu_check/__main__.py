"""Check and time the CUDA code on a real card.

Runs from the source tree, with no install and no network. Each phase needs no other. The default
run checks parity and times the default study, within 9 minutes.
DIR/gpu-check.json is written after every figure.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.gpu_check import running
from benchmarks.gpu_check.measuring import Settings
from benchmarks.gpu_check.phases import CHECKS, DEFAULT_PHASES, PHASES, Check
from gpu_ids.backends import BACKENDS
from gpu_ids.backends.probe import card
from gpu_ids.execution.machine import hardware, versions
from gpu_ids.results.files import replace_file
from gpu_ids.study.record import now
from gpu_ids.threads import thread_count

MARKS = {True: "ok     ", False: "FAILED ", None: "NOT RUN"}


def options() -> argparse.Namespace:
    nsl_kdd = Path(os.environ.get("GPU_IDS_SHARED", "../shared"), "data/nsl-kdd/KDDTrain+.txt")
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-check"), metavar="DIR")
    parser.add_argument(
        "--phase",
        action="append",
        choices=PHASES,
        help=f"by default, {' and '.join(DEFAULT_PHASES)}",
    )
    parser.add_argument(
        "--flows",
        type=Path,
        default=nsl_kdd if nsl_kdd.exists() else None,
        metavar="FILE",
        help="real flows; by default, NSL-KDD from GPU_IDS_SHARED",
    )
    parser.add_argument("--rows", type=int, metavar="N", help="use no more rows than this")
    parser.add_argument(
        "--only", choices=CHECKS, metavar="CHECK", help=f"with no deadline: {', '.join(CHECKS)}"
    )
    return parser.parse_args()


def start_report(file: Path, phases: list[str]) -> dict[str, Any]:
    """Other phases' figures from this card are kept."""
    earlier = json.loads(file.read_text()) if file.exists() else {}
    if earlier.get("device", card().name) != card().name:
        sys.exit(f"{file} has the figures of {earlier['device']}. Choose another --out.")
    machine = vars(hardware()) | {"threads": thread_count(), "device_mib": card().memory >> 20}
    figures = [own for own in earlier.get("figures", ()) if own["phase"] not in phases]
    report = {"date": now(), "device": card().name, **machine, "versions": versions()}
    return report | {"figures": figures}


def main() -> int:
    deadline, given = time.monotonic(), options()
    settings = Settings(given.flows, given.rows)
    if obstacle := BACKENDS["cuda"].obstacle():
        print(f"gpu-check needs a GPU: {obstacle}", file=sys.stderr)
        return 2
    if given.only:
        running.here(given.only, settings)
        return 0

    phases = ["parity"] if card().simulated else list(dict.fromkeys(given.phase or DEFAULT_PHASES))
    given.out.mkdir(parents=True, exist_ok=True)
    report = start_report(file := given.out / "gpu-check.json", phases)
    for phase in phases:
        # The simulator is too slow for the other checks, and its times say nothing about a GPU.
        checks: dict[str, Check] = PHASES[phase].checks
        waiting = ["cuda"] if card().simulated else list(checks)
        deadline += PHASES[phase].seconds  # with any time that the phase before has left
        while waiting:
            left, name = sum(checks[name].share for name in waiting), waiting.pop(0)
            # A check may borrow from those after it, which it spares their compiling.
            seconds = (deadline - time.monotonic()) * min(1, 3 * checks[name].share / left)
            for figure in running.in_a_process(name, settings, max(seconds, 0.1)):
                report["figures"].append({"phase": phase, "check": name, **figure})
                replace_file(file, json.dumps(report, indent=2) + "\n")
                print(MARKS[figure["passed"]], name, _said(figure), flush=True)
    print(f"Figures are in {file}. To put them in the manual: python -m {__package__}.page {file}")
    return int(any(own["passed"] is False for own in report["figures"] if own["phase"] in phases))


def _said(figure: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in figure.items()
        if key != "passed" and value != []
    )


if __name__ == "__main__":
    sys.exit(main())
