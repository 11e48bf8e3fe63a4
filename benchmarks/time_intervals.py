"""Check how often the intervals of the time saved cover a long, careful measurement.

    python -m benchmarks.time_intervals FILE [TEST]

The careful measurement times every call five times in each of ten studies, and takes each cell's
median. The intervals of forty ordinary studies are then compared with it.
"""

import math
import sys
from unittest.mock import patch

import pandas as pd

import gpu_ids
from gpu_ids.execution import stopwatch

SAVINGS = {"time_saved": "total_s", "train_saved": "train_s", "score_saved": "score_s"}
KEYS = ["model", "selection"]


def careful_savings(runs: list[gpu_ids.Run]) -> pd.DataFrame:
    """The savings of each model and selection, from each cell's median time over the runs."""
    cells = pd.concat(run.results for run in runs).eval("total_s = train_s + score_s")
    times = cells.groupby([*KEYS, "fold"])[list(SAVINGS.values())].median().groupby(KEYS).mean()
    saved = 1 - times.drop("all", level="selection") / times.xs("all", level="selection")
    return saved.set_axis(list(SAVINGS), axis=1)


def main(*files: str) -> None:
    data, *test = map(gpu_ids.load, files)
    design = {"test": test[0], "repeats": 5} if test else {"repeats": 1}
    careful, ordinary = [], []

    def study() -> gpu_ids.Run:
        return gpu_ids.bench(data, select=["info-gain:k=10"], backends="cpu", **design)

    study()  # warm up
    for _ in range(10):  # alternate the two kinds, since the machine's speed wanders
        with patch.multiple(stopwatch, SHORT=math.inf, ENOUGH_FITS=math.inf):
            careful.append(study())
        ordinary += [study().summary.set_index(KEYS) for _ in range(4)]
    truth = careful_savings(careful)
    found = pd.concat(summary.loc[truth.index] for summary in ordinary)
    for name in SAVINGS:
        low, high = found[f"{name}_low"], found[f"{name}_high"]
        true = truth[name][found.index]
        covered = pd.Series((low.values <= true.values) & (true.values <= high.values), found.index)
        by_model = covered.groupby("model").mean().round(2).to_dict()
        width = (high - low).median() * 100
        print(f"{name}: {covered.sum()} of {len(covered)} {by_model}, {width:.0f} points wide")


if __name__ == "__main__":
    main(*sys.argv[1:])
