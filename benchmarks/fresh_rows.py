"""Is the recommendation safe? ``python -m benchmarks.fresh_rows``

Runs the default study on one half of each real data set, exports its recommendation, and counts
that model's errors on the other half, beside those of the best model on all features.
"""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd

import gpu_ids
from benchmarks.real_flows import REAL_SETS, halves, load_real
from gpu_ids.judge.verdict import WITHIN_MARGINS

FIRST_SEED = 200
"""The rule's constants were chosen on splits with other seeds."""


def one_test(data: gpu_ids.Dataset, seed: int) -> dict[str, Any]:
    studied, fresh = (data.rows(half) for half in halves(data, seed))
    run = gpu_ids.bench(studied, seed=seed)
    advice = run.recommendation

    def errors(**chosen: str) -> tuple[int, int]:
        flagged = gpu_ids.export_model(run, data=studied, **chosen).predict(fresh.X) > 0
        return int(np.sum(flagged & (fresh.y == 0))), int(np.sum(~flagged & (fresh.y > 0)))

    false_alarms, misses = errors()
    false_alarms_full, misses_full = errors(select="all", model=advice.best_model)
    summary = run.summary
    judged = summary[~summary.verdict.isin(["baseline", "skipped"])]
    judged = judged[~judged.selection.str.startswith("random")]
    return {
        "model": advice.model,
        "selection": advice.selection,
        "kept": len(advice.features),
        "features": round(summary.n_features.max()),
        "false_alarms": false_alarms,
        "false_alarms_full": false_alarms_full,
        "errors": false_alarms + misses,
        "errors_full": false_alarms_full + misses_full,
        "verdicts": len(judged),
        "decided": int(judged.verdict.isin([*WITHIN_MARGINS, "worse"]).sum()),
    }


def conclusions(tests: pd.DataFrame) -> str:
    few_errors = tests.errors <= 1.25 * tests.errors_full + 5
    few_alarms = tests.false_alarms <= 2 * tests.false_alarms_full + 5
    return (
        f"Of {len(tests)} tests, {few_errors.sum()} make at most 1.25 times the errors plus 5, and "
        f"{few_alarms.sum()} at most twice the false alarms plus 5.\n"
        f"The median list keeps {(tests.kept / tests.features).median():.0%} of the features.\n"
        f"Random subsets aside, {tests.decided.sum()} of {tests.verdicts.sum()} verdicts are "
        "decided."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3, help="of each data set")
    parser.add_argument("--data", action="append", choices=REAL_SETS, help="by default, all")
    options, tests = parser.parse_args(), []
    with warnings.catch_warnings(action="ignore", category=gpu_ids.AdjustedWarning):
        for name in options.data or REAL_SETS:
            data = load_real(name)
            for seed in range(FIRST_SEED, FIRST_SEED + options.splits):
                tests.append({"data": name, **one_test(data, seed)})
                print(*tests[-1].values(), sep="  ", flush=True)
    print(pd.DataFrame(tests).to_string(index=False), conclusions(pd.DataFrame(tests)), sep="\n\n")


if __name__ == "__main__":
    main()
