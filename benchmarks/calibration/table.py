"""The trials, by name."""

import time
import warnings
from functools import partial

from benchmarks.calibration import trials
from benchmarks.calibration.trials import FOREST
from gpu_ids import AdjustedWarning
from gpu_ids.execution import stopwatch
from gpu_ids.study import latency
from gpu_ids.threads import limit_threads

DESIGNS = {
    "5 folds": {"repeats": 1},
    "half held out": {"holdout": 0.5, "repeats": 5},
    "extra rounds": {},
    "budget": {"max_fpr": 0.005, "repeats": 1},
}
SUBSETS = {
    "simulated": "list:x0,x1,x2",
    "nsl-kdd": "info-gain:k=4",
    "cicids2017": "forest:k=6,trees=10",
}
TRIALS = {
    **{
        f"at the margin, {flows}, {design}": partial(
            trials.at_the_margin, flows, select=select, model=FOREST, **options
        )
        for design, options in DESIGNS.items()
        for flows, select in SUBSETS.items()
        if (flows, design) != ("cicids2017", "extra rounds")  # it would take as long as the rest
    },
    "at the margin, nsl-kdd, budget, a fixed list": partial(
        trials.at_the_margin,
        "nsl-kdd",
        select="list:x2,x3,x4,x5",
        model=FOREST,
        **DESIGNS["budget"],
    ),
    "at the margin, nsl-kdd, extra rounds of k-means": partial(
        trials.at_the_margin, "nsl-kdd", select="info-gain:k=3", model="kmeans"
    ),
    **{
        f"no difference, {design}": partial(trials.no_difference, "two views", **options)
        for design, options in DESIGNS.items()
    },
    "search, simulated": partial(trials.search_at_the_margin, "simulated", size=3, repeats=1),
    "search, nsl-kdd": partial(trials.search_at_the_margin, "nsl-kdd", size=3, repeats=1),
    "search, fresh rows of nsl-kdd": partial(trials.on_fresh_rows, "nsl-kdd"),
    "search, fresh rows of cicids2017": partial(trials.on_fresh_rows, "cicids2017"),
    "search, noise": partial(trials.outcomes, "noise"),
}


def run(name: str, runs: int) -> None:
    stopwatch.SHORT = latency.SLOWEST = 0  # no time is looked at
    runs, started = runs // 4 if name.startswith("search") else runs, time.monotonic()
    with limit_threads(1), warnings.catch_warnings(action="ignore", category=AdjustedWarning):
        found = TRIALS[name](runs=runs)
    print(f"{name} ({runs} studies, {time.monotonic() - started:.0f} s): {found}", flush=True)
