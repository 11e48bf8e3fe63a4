"""Stored figures to the tables and the plot of docs/performance.md."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.peers import ranking
from benchmarks.peers.contenders import OURS
from gpu_ids.report.text.formats import seconds

TITLES = {
    "knn": "KNN, k=5",
    "forest": "Forest, 100 trees",
    "kmeans": "k-means, 32 clusters, 20 iterations",
    "som": "SOM, 10×10, 10 epochs",
    "mutual-info": "Mutual information",
    "shap": "Selection by SHAP values",
    "wrapper": "Naive Bayes wrapper, 8 features",
    "batch": "A ten-feature forest scores a batch",
    "one-flow": "A ten-feature forest scores one flow",
    "reading": "Reading a CSV file",
}
# Okabe and Ito's colours, with a marker each.
LOOKS = {
    OURS: ("#0072B2", "o"),
    "scikit-learn": ("#E69F00", "s"),
    "intelex": ("#009E73", "^"),
    "FAISS": ("#CC79A7", "D"),
    "XPySom": ("#D55E00", "v"),
    "pykdtree": ("#56B4E9", "P"),
    "SciPy": ("#000000", "x"),
    "YDF": ("#999999", "*"),
}


def write(report: dict[str, Any], docs: Path) -> None:
    records = dict(list(pd.DataFrame(report["records"]).groupby("kind")))
    versions = ", ".join(f"{name} {version}" for name, version in report["versions"].items())
    sections = [f"Measured on {report['threads']} threads of an {report['cpu']}, with {versions}."]
    sections += [_strongest(records["race"]), _commands(records["command"])]
    sections += [_race(stage, rows) for stage, rows in records["race"].groupby("stage", sort=False)]
    sections += [_methods(*group) for group in records["method"].groupby("stage", sort=False)]
    sections += [_threads(records["threads"])] if "threads" in records else []
    sections.append(_growth(records["growth"]))
    _replace_marked(docs / "performance.md", "bench-peers", sections)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpu-ids", "font.size": 9}):
        plot(records["sweep"]).savefig(docs / "performance.svg", metadata={"Date": None})


def write_ranking(report: dict[str, Any], docs: Path) -> None:
    """Rewrite the section on the errors of each selector's list, and the time of a ranking."""
    records = dict(list(pd.DataFrame(report["records"]).groupby("kind")))
    tests = records["ranking"]
    # One is added to both counts, so that a test with no error has a ratio too.
    tests = tests.assign(log_ratio=np.log((tests.errors + 1) / (tests.errors_with_all + 1)))
    ratios = np.exp(tests.pivot_table("log_ratio", "selector", "size", sort=False))
    by_size = _table(
        ["Selector", *(f"{size:.0f} features" for size in ratios)],
        ([name, *(f"{ratio:.2f}×" for ratio in row)] for name, row in ratios.iterrows()),
    )
    shown = tests[tests["size"] == np.where(tests.selector == ranking.OURS, 6, 12)]
    means = shown.pivot_table("errors", "data", "selector", sort=False)
    means.columns = [f"{name}, {6 if name == ranking.OURS else 12}" for name in means]
    means.insert(0, "All features", shown.groupby("data").errors_with_all.mean())
    by_data = _table(
        ["Mean errors", *means],
        ([name, *(f"{errors:,.1f}" for errors in row)] for name, row in means.iterrows()),
    )
    times = _table(
        ["One ranking of KDDTrain+", "`stepwise`", "`SequentialFeatureSelector`", "Ratio"],
        (
            [
                "{:,} × {}".format(*row.shape),
                seconds(row.seconds),
                seconds(row.peer_seconds),
                _lead(row.peer_seconds / row.seconds),
            ]
            for row in records["ranking-time"].itertuples()
        ),
    )
    _replace_marked(docs / "performance.md", "ranking", [by_size, by_data, times])


def write_meter(report: dict[str, Any], docs: Path) -> None:
    """Rewrite the section on the flow meter, if it was measured."""
    mixes = [record for record in report["records"] if record["kind"] == "meter"]
    cells = {
        "Flows; file": lambda mix: f"{mix['flows']:,}; {mix['megabytes']:,.0f} MB",
        "NFStream, to CSV": lambda mix: seconds(mix["peer_seconds"]),
        "`extract`, to Parquet": lambda mix: against_peer(mix, "parquet_s"),
        "`extract`, to CSV": lambda mix: against_peer(mix, "csv_s"),
        "Million packets a second on one core, 83 features": lambda mix: f"{mix['rate'] / 1e6:.1f}",
        "The same, five features": lambda mix: f"{mix['rate_of_five'] / 1e6:.1f}",
    }

    def against_peer(mix: dict[str, Any], key: str) -> str:
        return f"{seconds(mix[key])} = {_lead(mix['peer_seconds'] / mix[key])}"

    if mixes:
        header = ["Three million packets, copied from", *(mix["mix"] for mix in mixes)]
        table = _table(header, ([name, *map(cell, mixes)] for name, cell in cells.items()))
        _replace_marked(docs / "performance.md", "meter", [table])


def _replace_marked(page: Path, mark: str, sections: list[str]) -> None:
    figures = "\n" + "\n\n".join(sections) + "\n"
    between_marks = rf"(?s)(?<=<!-- {mark} -->).*(?=<!-- /{mark} -->)"
    page.write_text(re.sub(between_marks, lambda _: figures, page.read_text()))


def plot(sweep: pd.DataFrame) -> Figure:
    figure, legend = Figure((11, 5.5), layout="constrained"), {}
    stages = sweep.stage.unique()
    grid = figure.subplots(2, len(stages), squeeze=False)
    for row, axis in zip(grid, ("rows", "features"), strict=True):
        for axes, stage in zip(row, stages, strict=True):
            points = sweep[(sweep.stage == stage) & (sweep.axis == axis) & sweep.seconds.notna()]
            for library, own in points.groupby("library", sort=False):
                colour, marker = LOOKS[library]
                (legend[library],) = axes.loglog(
                    own["size"], own.seconds, color=colour, marker=marker
                )
            ticks = points["size"].unique()
            axes.set_xticks(ticks, [f"{t / 1000:.0f}k" if t > 999 else f"{t:.0f}" for t in ticks])
            axes.set_xticks([], minor=True)
            axes.set_xlabel(
                "training rows, all features" if axis == "rows" else "features, 20k rows"
            )
            axes.set_title(TITLES[stage] if axis == "rows" else "", fontsize=9)
            axes.grid(alpha=0.25)
        row[0].set_ylabel("seconds, fit and predict")
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=8, frameon=False)
    return figure


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), *rows))


def _times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}×"


def _lead(ratio: float) -> str:
    return _times(ratio) if ratio >= 1 else f"**{_times(ratio)}, a loss**"


def _against_strongest(race: pd.DataFrame) -> tuple[float, str]:
    """The quickest peer's time over ours, and its name."""
    times = race.set_index("library").seconds
    peer = times.drop(OURS).idxmin()
    return times[peer] / times[OURS], peer


def _flows(data: str, features: str) -> str:
    return data if features == "full" else f"{data}, reduced"


def _strongest(records: pd.DataFrame) -> str:
    rows = []
    for stage, own in records.groupby("stage", sort=False):
        leads = sorted(
            (*_against_strongest(race), _flows(*flows))
            for flows, race in own.groupby(["data", "features"])
        )
        least, most = (f"{_lead(lead)} ({peer}; {on})" for lead, peer, on in (leads[0], leads[-1]))
        rows.append([TITLES[stage], _lead(median(lead for lead, _, _ in leads)), least, most])
    table = _table(["Work", "Median", "Least", "Most"], rows)
    return f"### Against the strongest peer\n\nOver the inputs of each table below.\n\n{table}"


def _race(stage: str, records: pd.DataFrame) -> str:
    def cell(entry: Any) -> str:
        if pd.isna(entry.seconds):
            return entry.unfinished
        quality = ", ".join(f"{value:.4g}" for value in entry.quality.values())
        return f"{seconds(entry.seconds)} ({quality})" if quality else seconds(entry.seconds)

    rows, libraries = [], records.library.unique()
    for flows, race in records.groupby(["data", "features"], sort=False):
        (n, d), cells = race["shape"].iloc[0], {e.library: cell(e) for e in race.itertuples()}
        lead = _lead(_against_strongest(race)[0])
        rows.append([_flows(*flows), f"{n:,} × {d}", lead, *(cells[name] for name in libraries)])
    judged = ", ".join(max(records.quality.dropna(), key=len))
    table = _table(["Flows", "Rows × columns", "Against the strongest", *libraries], rows)
    return "\n\n".join(
        filter(None, [f"### {TITLES[stage]}", judged and f"In brackets: {judged}.", table])
    )


def _commands(records: pd.DataFrame) -> str:
    rows = ([f"`{row.command}`", seconds(row.seconds), row.note] for row in records.itertuples())
    return f"### Whole commands\n\n{_table(['`gpu-ids …`', 'Time', 'Notes'], rows)}"


def _methods(kind: str, records: pd.DataFrame) -> str:
    def cell(runs: pd.DataFrame) -> str:
        ours, *theirs = (f"{seconds(e.seconds)} ({e.accuracy:.4f})" for e in runs.itertuples())
        if not theirs:
            return ours
        return (
            f"{ours}; `sklearn` {theirs[0]} = {_lead(runs.seconds.iloc[1] / runs.seconds.iloc[0])}"
        )

    rows = (
        [f"`{spec}`", *(cell(runs) for _, runs in own.groupby("data", sort=False))]
        for spec, own in records.groupby("spec", sort=False)
    )
    return f"### Every {kind}\n\n{_table([kind.capitalize(), *records.data.unique()], rows)}"


def _threads(records: pd.DataFrame) -> str:
    rows = (
        [stage, *(f"{value:.2f}×" for value in own["speed-up"])]
        for stage, own in records.groupby("stage", sort=False)
    )
    return f"### Two threads against one\n\n{_table(['Stage', *records.data.unique()], rows)}"


def _growth(records: pd.DataFrame) -> str:
    rows = (
        [
            row.stage,
            f"{' → '.join(map(seconds, row.seconds))} = {row.seconds[1] / row.seconds[0]:.1f}×",
            f"{row.bytes[0] >> 20} → {row.bytes[1] >> 20} MiB = {row.bytes[1] / row.bytes[0]:.1f}×",
        ]
        for row in records.itertuples()
    )
    table = _table(["Stage", "Time", "Peak allocation"], rows)
    return f"### Ten times the rows\n\nFrom 50,000 to 500,000 synthetic training rows.\n\n{table}"
