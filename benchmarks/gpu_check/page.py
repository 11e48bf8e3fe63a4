"""Rewrite the figures in docs/gpu.md from gpu-check.json files; with none, as not measured."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.gpu_check.phases import PHASES
from gpu_ids.report.text.formats import seconds

PAGE = Path(__file__).parents[2] / "docs/gpu.md"
START, END = "<!-- gpu-check figures -->\n", "<!-- end of gpu-check figures -->\n"
Figure = dict[str, Any]


class Target(NamedTuple):
    check: str
    what: str
    goal: float
    rows: int


TARGETS = [
    Target("search", "the search's ranking against `cpu`", 10, 126_000),
    Target("study-repetitive-2800000", "the whole default study against `cpu`", 5, 2_800_000),
    Target("study-real-126000", "the whole default study against `cpu`", 2, 126_000),
    Target("forest-target", "the forest against scikit-learn", 30, 500_000),
    Target("knn-target", "KNN against PyTorch's `cdist` and `topk`", 2, 1_000_000),
    Target("kmeans-target", "a k-means iteration, 8 clusters, against copy bandwidth", 0.6, 10**7),
]


def section(reports: list[dict[str, Any]]) -> str:
    if len(devices := {report["device"] for report in reports}) > 1:
        raise ValueError(f"the files are of different cards: {sorted(devices)}")
    if any(word in device.lower() for device in devices for word in ("simulator", "emulated")):
        raise ValueError(f"{devices.pop()} is not a card, and its times mean nothing")
    figures = [figure for report in reports for figure in report["figures"]]
    targets = [
        [own.what, f"{own.rows:,}", f"{own.goal:g}×", _result(own, figures)] for own in TARGETS
    ]
    parts = [_table(["Target on an H100, with 16 cores", "Rows", "Goal", "Result"], targets)]
    if reports:
        last = reports[-1]
        machine = f"{last['device']}, beside {last['threads']} threads of {last['cpu']}"
        parts = [f"Measured on {last['date'][:10]} on {machine}.\n", *parts, *_details(figures)]
    return "\n".join(filter(None, parts))


def _result(target: Target, figures: list[Figure]) -> str:
    compared = [own for own in figures if own.keys() & {"ratio", "cpu_seconds"}]
    found = [own for own in compared if own["check"] == target.check]
    if not found or round(found[-1]["rows"], -3) != target.rows:
        return "not measured"
    if not found[-1]["passed"]:
        return "wrong answer"
    ratio = found[-1].get("ratio") or found[-1]["cpu_seconds"] / found[-1]["seconds"]
    return f"{ratio:.2f}×, {'met' if ratio >= target.goal else 'missed'}"


def _details(figures: list[Figure]) -> list[str]:
    outcomes = [
        [phase, *(str(marks.count(mark)) for mark in (True, False, None))]
        for phase in PHASES
        if (marks := [own["passed"] for own in figures if own["phase"] == phase])
    ]
    ceilings = [[own["ceiling"], f"{own['value']:.4g}"] for own in figures if "ceiling" in own]
    timed = [own for own in figures if "cpu_seconds" in own and own["passed"]]
    times = [
        [
            own["stage"] + (" on `rapids`" if own["backend"] == "rapids" else ""),
            f"{own['rows']:,} {own['flows']}",
            seconds(own["seconds"]),
            seconds(own["cpu_seconds"]),
            f"{own['cpu_seconds'] / own['seconds']:.1f}×",
        ]
        for own in timed
        if own["phase"] != "sweep"
    ]
    default = {
        (own["stage"], own["flows"]): own["seconds"]
        for own in timed
        if own["check"] == "default-sizes"
    }
    faster = [
        [f"`{own['check']}`", own["stage"], own["flows"], f"{ratio:.2f}×"]
        for own in timed
        if own["phase"] == "sweep"
        and (ratio := default.get((own["stage"], own["flows"]), 0) / own["seconds"]) >= 1.05
    ]
    return [
        _table(["Phase", "Passed", "Failed", "Not run"], outcomes),
        _table(["Ceiling", "Measured"], ceilings),
        _table(["Stage", "Flows", "GPU", "`cpu`", "Speed-up"], times),
        _table(["Size that beat the default", "Stage", "Flows", "Speed-up"], faster),
    ]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else ""


def main() -> None:
    try:
        figures = section([json.loads(Path(file).read_text()) for file in sys.argv[1:]])
    except (OSError, ValueError) as error:
        sys.exit(f"{PAGE.name} is unchanged: {error}")
    before, rest = PAGE.read_text("utf-8").split(START)
    PAGE.write_text(before + START + figures + END + rest.split(END)[1], "utf-8")


if __name__ == "__main__":
    main()
